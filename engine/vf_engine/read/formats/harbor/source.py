"""A job's trials, followed while they grow."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from math import isclose
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events.types import RunStarted
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import last_modified, names_in
from vf_engine.read.formats.harbor import trials
from vf_engine.read.formats.harbor.layout import (
    CONFIG,
    RESULT,
    TRAJECTORY,
    is_trial,
)
from vf_engine.read.formats.harbor.linking import PROBLEMS, Linker
from vf_engine.read.formats.jsonl.files import Replaced
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, load, why_unreadable
from vf_engine.read.formats.saved.documents import (
    DocumentSource,
    Stamp,
    is_inside,
    read_inside,
    stamp_of,
)
from vf_engine.read.formats.saved.episode_events import show_running, summary_of
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.intake import EpisodeSummary, Intake
from vf_engine.read.formats.saved.source import QUIET_SECONDS, SAVED_CAPABILITIES
from vf_engine.read.reader import Damage
from vf_engine.read.store.rows import Row
from vf_engine.read.store.totals import Totals
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import masked, secrets_in

_LOGS = (
    "trial.log",
    "exception.txt",
    "agent/*.txt",
    "verifier/test-stderr.txt",
    "verifier/test-stdout.txt",
)
"""The last is shown first."""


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
        self._is_job = not is_trial(folder)
        self._trials: dict[Path, _Trial] = {}
        self._touched = 0.0
        """When a trial in flight last wrote anything."""
        self._was_live = False
        self._caveat: str | None = None
        self._config = self._optional(folder / CONFIG)
        name = folder.absolute().name
        self.started = RunStarted(0, 0.0, "", name, name, {}, None, engine="Harbor")
        for trial in islice(self._folders(), 1):
            self._describe(
                self._optional(trial / RESULT) or {"config": self._optional(trial / CONFIG)}
            )

    def _describe(self, result: Json) -> None:
        spec, started = trials.agent_spec(result), self.started
        if spec not in started.agents.values():
            name = f"agent {len(started.agents) + 1}" if started.agents else "agent"
            env = started.env if started.agents else trials.dataset_of(result) or started.env
            self.started = structs.replace(started, env=env, agents=started.agents | {name: spec})

    def _json(self, path: Path) -> Json:
        """Less any secret. Raises OSError, or what a damaged record does."""
        saved = load(read_inside(path, self._folder))
        config = saved if path.name == CONFIG else saved.get("config")
        self._redactor.learn(secrets_in(config))
        shown: Json = self._redactor.values(
            masked(saved) if config is saved else saved | {"config": masked(config)}
        )
        return shown

    def _optional(self, path: Path) -> Json:
        with suppress(OSError, *UNREADABLE):
            return self._json(path)
        return {}

    def _folders(self) -> Iterator[Path]:
        if not self._is_job:
            yield self._folder
            return
        for name in sorted(names_in(self._folder)):
            if (folder := self._folder / name) in self._trials or is_trial(folder):
                yield folder

    def _record(self, folder: Path) -> Json:
        has_ended = (folder / RESULT).exists()
        if has_ended:
            result = self._json(folder / RESULT)
        else:
            began = datetime.fromtimestamp(last_modified([folder / CONFIG]), UTC).isoformat()
            result = {
                "config": self._json(folder / CONFIG),
                "trial_name": folder.name,
                "started_at": began,
            }
        linker, trajectories = Linker(self._folder, self._redactor), list[Json]()
        for agent in _agent_folders(folder, result):
            if (agent / TRAJECTORY).is_symlink() or (agent / TRAJECTORY).exists():
                trajectories += filter(None, [linker.follow(agent, TRAJECTORY)])
        return {
            "result": result,
            "has_ended": has_ended,
            "trajectories": trajectories,
            PROBLEMS: linker.problems,
        }

    def read(self, intake: Intake) -> Iterator[None]:
        folders, has_changed = [], False
        for folder in self._folders():
            folders.append(folder)
            has_changed |= self._look_at(folder)
            yield
        for folder in self._trials.keys() - set(folders):
            has_changed = True
            if self._trials.pop(folder).is_in_store:
                raise Replaced
        job = self._optional(self._folder / RESULT) if self._is_job else {}
        self.planned = as_int(job.get("n_total_trials")) if self._is_job else 1
        if has_changed:
            self._place(intake)
        intake.describe(self.started, self.planned)
        note = None if intake.store.cohorts else _headline_note(job, intake.store.totals)
        intake.store.caveat = "; ".join(filter(None, (self._caveat, note))) or None

    def _look_at(self, folder: Path) -> bool:
        """Returns whether it has changed."""
        trial, stamps = self._trials.get(folder), [stamp_of(folder / RESULT)]
        if stamps == [None]:
            files = [folder / "trial.log", folder / CONFIG]
            files += [
                agent / name for agent in _agent_folders(folder, {}) for name in names_in(agent)
            ]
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
            record = self._record(folder)
            episode = trials.episode_of(record)
        except (OSError, *UNREADABLE) as error:
            # One that is in flight may be caught writing its result.
            trial.damage = [] if trial.summary else [Damage(folder, 0, why_unreadable(error))]
            return True
        self._describe(record["result"])
        summary = summary_of(episode)
        if not record["has_ended"]:
            show_running(summary.row, episode)
        summary.row.locator = _Locator(folder, stamps)
        if trial.summary:
            trial.summary.row.overwrite(
                structs.replace(summary.row, number=trial.summary.row.number)
            )
            summary.row = trial.summary.row
        trial.summary, self._caveat = summary, summary.caveat or self._caveat
        return True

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
        return self._record(_folder_of(row))

    def episode(self, record: Json) -> SavedEpisode:
        return trials.episode_of(record)

    def task_data(self, row: Row, record: Json) -> Json:
        return trials.task_of(record["result"])

    def saved_id(self, row: Row, record: Json) -> str | None:
        return _folder_of(row).absolute().name

    def stored_bytes(self, row: Row) -> int:
        stamp = stamp_of(_folder_of(row) / "agent" / TRAJECTORY)
        return stamp[1] if stamp else 0

    def settings(self) -> Json:
        return self._config

    def logs(self) -> list[Path]:
        return (
            self._readable([self._folder / "job.log"])
            if self._is_job
            else self._logs_in(self._folder)
        )

    def episode_logs(self, row: Row) -> list[Path]:
        return self._logs_in(_folder_of(row))

    def _logs_in(self, trial: Path) -> list[Path]:
        patterns = [each for name in _LOGS for each in (name, f"steps/*/{name}")]
        return self._readable(
            [path for pattern in patterns for path in sorted(trial.glob(pattern))]
        )

    def _readable(self, paths: list[Path]) -> list[Path]:
        return [
            path
            for path in paths
            if is_inside(path, self._folder) and path.is_file() and path.stat().st_size
        ]


def _folder_of(row: Row) -> Path:
    assert isinstance(row.locator, _Locator)
    return row.locator.folder


def _agent_folders(trial: Path, result: Json) -> list[Path]:
    """A trial of several steps has one for each, in the order that its result lists them."""
    order = [as_text(step.get("step_name")) for step in as_dicts(result.get("step_results"))]
    names = sorted(names_in(trial / "steps"), key=lambda name: ([*order, name].index(name), name))
    return [*(trial / "steps" / name / "agent" for name in names), trial / "agent"]


def _headline_note(job: Json, totals: Totals) -> str | None:
    for stats in as_dict(as_dict(job.get("stats")).get("evals")).values():
        means = (as_float(metric.get("mean")) for metric in as_dicts(as_dict(stats).get("metrics")))
        mean, ours = next(means, None), totals.reward
        if (
            job.get("finished_at")
            and mean is not None
            and ours is not None
            and not isclose(mean, ours)
        ):
            total = sum(
                value * times for value, times in (totals.rewards + totals.failed_rewards).items()
            )
            counts_all = isclose(mean, total / totals.episodes)
            why = (
                "it counts every trial, at 0 if it has no reward"
                if counts_all
                else "it wasn't computed from just these trials"
            )
            return f"Harbor's mean is {mean:.3f}: {why}"
    return None
