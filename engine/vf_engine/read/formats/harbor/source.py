"""A job's trials, followed while they grow."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from vf_engine.coerce import as_int
from vf_engine.events.types import RunStarted
from vf_engine.jsonio import Json
from vf_engine.read import parallel
from vf_engine.read.formats.base import last_modified, names_in
from vf_engine.read.formats.harbor import trials
from vf_engine.read.formats.harbor.files import JobFiles, agent_files
from vf_engine.read.formats.harbor.headline import headline_note
from vf_engine.read.formats.harbor.large import ended_trials, job_bytes, trajectory_bytes
from vf_engine.read.formats.harbor.layout import CONFIG, RESULT, is_trial
from vf_engine.read.formats.jsonl.files import Replaced
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, why_unreadable
from vf_engine.read.formats.saved.documents import DocumentSource, Stamp, stamp_of
from vf_engine.read.formats.saved.episode_events import show_running, summary_of
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.intake import EpisodeSummary, Intake
from vf_engine.read.formats.saved.source import QUIET_SECONDS, SAVED_CAPABILITIES
from vf_engine.read.reader import Damage
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor


@dataclass(eq=False)
class _Trial:
    folder: Path
    stamps: list[Stamp | None]
    summary: EpisodeSummary | None = None
    """None for one that can't be read."""
    damage: list[Damage] = field(default_factory=list)
    is_in_store: bool = False


class _Locator(NamedTuple):
    folder: Path
    stamps: list[Stamp | None]
    """They change as it runs, which tells whoever has it open to load it again."""


class HarborSource(DocumentSource):
    # A retry deletes the trial that failed.
    capabilities = replace(SAVED_CAPABILITIES, records_retries=False)

    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._folder, self._redactor = folder, redactor
        self._files = JobFiles(folder, redactor)
        self._is_job = not is_trial(folder)
        self._trials: dict[Path, _Trial] = {}
        self._touched = 0.0
        """When a trial in flight last wrote anything."""
        self._was_live = False
        self._caveat: str | None = None
        self._config = self._files.optional(folder / CONFIG)
        name = folder.absolute().name
        self.started = RunStarted(0, 0.0, "", name, name, {}, None, engine="Harbor")
        for trial in islice(self._folders(), 1):
            result = self._files.optional(trial / RESULT)
            self._describe(result or {"config": self._files.optional(trial / CONFIG)})

    def _describe(self, result: Json) -> None:
        spec, started = trials.agent_spec(result), self.started
        if spec not in started.agents.values():
            name = f"agent {len(started.agents) + 1}" if started.agents else "agent"
            env = started.env if started.agents else trials.dataset_of(result) or started.env
            self.started = structs.replace(started, env=env, agents=started.agents | {name: spec})

    def _folders(self) -> Iterator[Path]:
        if not self._is_job:
            yield self._folder
            return
        for name in sorted(names_in(self._folder)):
            if (folder := self._folder / name) in self._trials or is_trial(folder):
                yield folder

    def read(self, intake: Intake) -> Iterator[None]:
        folders, has_changed = [], False
        for folder in self._folders():
            folders.append(folder)
            yield
        if not self._trials and job_bytes(folders) >= parallel.WORTH_BYTES:
            yield from self._read_large(folders)
            has_changed = True
        for folder in folders:
            has_changed |= self._look_at(folder)
            yield
        for folder in self._trials.keys() - set(folders):
            has_changed = True
            if self._trials.pop(folder).is_in_store:
                raise Replaced
        job = self._files.optional(self._folder / RESULT) if self._is_job else {}
        self.planned = as_int(job.get("n_total_trials")) if self._is_job else 1
        if has_changed:
            self._place(intake)
        intake.describe(self.started, self.planned)
        note = None if intake.store.cohorts else headline_note(job, intake.store.totals)
        intake.store.caveat = "; ".join(filter(None, (self._caveat, note))) or None

    def _read_large(self, folders: list[Path]) -> Iterator[None]:
        unread = iter(folders)
        for some in ended_trials(self._folder, folders, self._redactor):
            for ended, folder in zip(some, unread, strict=False):
                if ended:
                    trial = self._trials[folder] = _Trial(folder, [ended.stamp])
                    self._take(trial, ended.summary)
                else:
                    self._look_at(folder)
                    yield
            yield

    def _look_at(self, folder: Path) -> bool:
        """Returns whether it has changed."""
        trial, stamps = self._trials.get(folder), [stamp_of(folder / RESULT)]
        if stamps == [None]:
            files = [folder / "trial.log", folder / CONFIG, *agent_files(folder)]
            stamps += map(stamp_of, files)
            self._touched = max(self._touched, last_modified(files))
        if trial and trial.stamps == stamps:
            return False
        if trial and trial.is_in_store:
            # It was retried, or graded again.
            raise Replaced
        trial = self._trials.setdefault(folder, _Trial(folder, stamps))
        trial.stamps = stamps
        try:
            record = self._files.record(folder)
            episode = trials.episode_of(record)
        except (OSError, *UNREADABLE) as error:
            # One that is in flight may be caught writing its result.
            trial.damage = [] if trial.summary else [Damage(folder, 0, why_unreadable(error))]
            return True
        self._describe(record["result"])
        summary = summary_of(episode)
        if not record["has_ended"]:
            show_running(summary.row, episode)
        self._take(trial, summary)
        return True

    def _take(self, trial: _Trial, summary: EpisodeSummary) -> None:
        summary.row.locator = _Locator(trial.folder, trial.stamps)
        if trial.summary:
            trial.summary.row.overwrite(
                structs.replace(summary.row, number=trial.summary.row.number)
            )
            summary.row = trial.summary.row
        trial.summary, self._caveat = summary, summary.caveat or self._caveat

    def _place(self, intake: Intake) -> None:
        """Harbor doesn't number a task's trials, so they are numbered as they began."""
        found = [(trial, trial.summary) for trial in self._trials.values() if trial.summary]
        found.sort(key=lambda each: (each[1].row.started or 0.0, each[0].folder))
        intake.store.clear_running()
        for trial, summary in found:
            row = summary.row
            if row.status == "running" and not (self._was_live or self.is_being_written):
                row.status, row.progress, row.plays = "cancelled", None, 1
            if row.status != "running" and not trial.is_in_store:
                intake.add(summary)
                trial.is_in_store = True
        self._was_live |= self.is_being_written
        intake.renumber(summary.row for trial, summary in found if trial.is_in_store)
        intake.settle([summary for trial, summary in found if not trial.is_in_store])
        intake.damage = [each for trial in self._trials.values() for each in trial.damage]

    @property
    def is_being_written(self) -> bool:
        return time.time() - self._touched < QUIET_SECONDS

    def load(self, row: Row) -> Json:
        return self._files.record(_folder_of(row))

    def episode(self, record: Json) -> SavedEpisode:
        return trials.episode_of(record)

    def task_data(self, row: Row, record: Json) -> Json:
        return trials.task_of(record["result"])

    def saved_id(self, row: Row, record: Json) -> str | None:
        return _folder_of(row).absolute().name

    def stored_bytes(self, row: Row) -> int:
        return trajectory_bytes(_folder_of(row))

    @property
    def shared_bytes(self) -> int:
        return job_bytes(list(self._trials))

    def settings(self) -> Json:
        return self._config

    def logs(self) -> list[Path]:
        return self._files.job_logs() if self._is_job else self._files.logs_in(self._folder)

    def episode_logs(self, row: Row) -> list[Path]:
        return self._files.logs_in(_folder_of(row))


def _folder_of(row: Row) -> Path:
    assert isinstance(row.locator, _Locator)
    return row.locator.folder
