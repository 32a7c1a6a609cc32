"""Recognising prime-rl's runs, and reading their saved episodes and those in flight."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Self, TypeVar

from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Format, Formats
from vf_engine.read.formats.prime_rl.layout import INDEX, Layout, folder_layout, listed_episodes
from vf_engine.read.formats.prime_rl.live import LiveRollouts
from vf_engine.read.formats.prime_rl.shipping import Shipping
from vf_engine.read.formats.prime_rl.trainer import PrimeRlFiles
from vf_engine.read.formats.saved.intake import EpisodeSummary, Intake
from vf_engine.read.formats.saved.results import ResultsSource, without_secrets
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import QUIET_SECONDS, EpisodeSource, SavedRecord
from vf_engine.read.formats.verifiers_v1 import records as v1
from vf_engine.read.formats.verifiers_v1.format import VerifiersV1Format
from vf_engine.read.reader import Damage, Sieve
from vf_engine.read.store.measurements import MeasurementSheet
from vf_engine.read.store.rows import Row
from vf_engine.read.store.transcripts import TraceMessages
from vf_engine.redaction.redactor import Redactor

T = TypeVar("T")


@dataclass(frozen=True)
class PrimeRlFormat(SavedFormat):
    """A folder of steps, a stream, or one file of deltas from a rollout in flight."""

    layout: Layout = field(default_factory=Layout)

    LAYOUT = "prime-rl steps or stream"

    @classmethod
    def in_folder(cls, folder: Path, names: list[str]) -> Self | None:
        layout = folder_layout(folder, names)
        return cls(folder, layout=layout) if layout else None

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        is_delta = "open" in record or VerifiersV1Format.recognises_record(record)
        return "trace" in record and is_delta

    @classmethod
    def why_not_a_run(cls, record: Json) -> str | None:
        if "trace_id" in record or "trace_ids" in record:
            return "is a prime-rl index or annotation, with no episodes; open the run's folder"
        return None

    def modified(self) -> float:
        return super().modified() if self.file else self.layout.modified()

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        return TrainingSource(self, self.layout, formats, redactor)


class TrainingSource(EpisodeSource):
    def __init__(self, run: Format, layout: Layout, formats: Formats, redactor: Redactor) -> None:
        self._saved = ResultsSource(run, formats, redactor, files=layout.files, writer="prime-rl")
        self._stream = layout.stream
        self._redactor = redactor
        self._shipping = Shipping(layout)
        self.trainer = PrimeRlFiles(layout)
        if run.file:
            self._live = LiveRollouts(run.path)
        else:
            self._live = LiveRollouts(layout.stream / "live" if layout.stream else None)
        self.started, self.planned = self._saved.started, self._saved.planned

    @property
    def has_files(self) -> bool:
        return self._saved.has_files

    @property
    def is_being_written(self) -> bool:
        return time.time() - self._live.touched < QUIET_SECONDS

    def read(self, intake: Intake) -> Iterator[None]:
        def add(summary: EpisodeSummary) -> Row:
            if in_flight := self._live.land(summary.trace_ids):
                in_flight.overwrite(summary.row)
                summary.row = in_flight
            row = intake.add(summary)
            self._shipping.note(summary, row)
            return row

        # Before the stream is read, so that a run that is writing can't seem to lack any.
        listed = listed_episodes(self._stream) if self._stream else 0
        added_before = intake.added
        for _ in self._saved.read_files(intake, add):
            if self._live.flights and not intake.store.running:
                # They made way for the saved rows, and must be back before the screen is drawn.
                intake.settle(self._live.summaries())
            yield
        if self._live.catch_up(self._shipping.landed) or intake.added > added_before:
            intake.settle(self._live.summaries())
        yield from self._shipping.read(intake.store)
        intake.describe(self._saved.started, self._saved.planned)
        if self._stream and not intake.damage and (read := len(intake.store.done)) < listed:
            why = f"it lists {listed:,} episodes, and the stream holds only {read:,}"
            intake.damage = [Damage(self._stream / INDEX, read + 1, why)]
        intake.side_damage = self._shipping.damage

    def _by_flight(
        self,
        rows: Sequence[Row],
        saved: Callable[[list[Row]], Iterator[T]],
        live: Callable[[Json], T],
    ) -> Iterator[T]:
        flights = {flight.row: flight for flight in self._live.flights.values()}
        for is_in_flight, some in groupby(rows, key=flights.__contains__):
            if is_in_flight:
                yield from (live(self._redactor.values(flights[row].record)) for row in some)
            else:
                yield from saved(list(some))

    def records(self, rows: Sequence[Row], *, as_saved: bool = False) -> Iterator[SavedRecord]:
        saved = partial(self._saved.records, as_saved=as_saved)
        return self._by_flight(rows, saved, without_secrets if as_saved else dict)

    def sifted(self, rows: Sequence[Row], sieve: Sieve) -> Iterator[SavedRecord | None]:
        return self._by_flight(rows, partial(self._saved.sifted, sieve=sieve), dict)

    def sheets(self, rows: Sequence[Row]) -> Iterator[MeasurementSheet | None]:
        return self._by_flight(rows, self._saved.sheets, v1.measure)

    @property
    def shared_bytes(self) -> int:
        return self._saved.shared_bytes

    def version(self) -> str | None:
        return self._saved.version()

    def events(self, row: Row, record: Json) -> Iterator[Event]:
        if row.plays:
            return self._saved.events(row, record)
        return v1.events(record, row.number, self._saved.config)

    def task_data(self, row: Row, record: Json) -> Json:
        return self._saved.task_data(row, record) if row.plays else v1.task_data(record)

    def saved_id(self, row: Row, record: Json) -> str | None:
        return self._saved.saved_id(row, record) if row.plays else v1.saved_id(record)

    def traces(self, row: Row, record: Json) -> list[TraceMessages]:
        return self._saved.traces(row, record) if row.plays else v1.trace_messages(record)

    def stored_bytes(self, row: Row) -> int:
        return self._saved.stored_bytes(row) if row.plays else 0

    def settings(self) -> Json:
        return self._saved.settings()

    def logs(self) -> list[Path]:
        return self._saved.logs()
