"""Joining a rollout's failed attempts, which have a file of their own, to its last one."""

from collections.abc import Hashable, Iterator
from dataclasses import replace as with_fields
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Format, Formats
from vf_engine.read.formats.nemo_gym.records import episode_of
from vf_engine.read.formats.saved.episode_events import events_of
from vf_engine.read.formats.saved.intake import EpisodeSummary, Intake
from vf_engine.read.formats.saved.results import ResultsSource
from vf_engine.read.formats.saved.results_file import PlacedFile
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor


class NemoGymSource(ResultsSource):
    def __init__(self, run: Format, failures: Path, formats: Formats, redactor: Redactor) -> None:
        self._rollouts, self._failures = run.file or run.path, failures
        self._failed: dict[tuple[Hashable, int], Row] = {}
        self._earlier: dict[Row, list[Row]] = {}
        super().__init__(run, formats, redactor, files=self._places)

    def _places(self) -> Iterator[PlacedFile]:
        """Failures first, since an attempt that succeeds is the last."""
        if self._failures.is_file() and self._failures.stat().st_size:
            yield PlacedFile(self._failures)
        yield PlacedFile(self._rollouts)

    def read(self, intake: Intake) -> Iterator[None]:
        store, before = intake.store, intake.added
        yield from self.read_files(intake, partial(self._add, intake))
        if intake.added > before:
            intake.settle()
        if self._failures.exists():
            store.capabilities = with_fields(store.capabilities, records_retries=True)
        intake.describe(self.started, self.planned)

    def _add(self, intake: Intake, summary: EpisodeSummary) -> Row:
        if summary.rollout is None:
            return intake.add(summary)
        key = summary.task, summary.rollout
        if row := self._failed.pop(key, None):
            self._earlier.setdefault(row, []).append(replace(row))
            summary.row.tally.retries = len(self._earlier[row])
            intake.replace(row, summary.row)
        else:
            row = intake.add(summary)
        if row.status == "failed":
            self._failed[key] = row
        return row

    def events(self, row: Row, record: Json) -> Iterator[Event]:
        episode = episode_of(record)
        earlier = (each for each in self.records(self._earlier.get(row, [])) if type(each) is dict)
        episode.failed_attempts = [episode_of(each).traces[0] for each in earlier]
        return events_of(episode, row.number)
