"""The reader of any run that another program wrote, or is writing."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import platformdirs

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Format, Formats, by_content, names_in, run_in_folder
from vf_engine.read.formats.jsonl.files import Replaced
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, check_nesting, why_unreadable
from vf_engine.read.formats.saved.intake import Intake
from vf_engine.read.formats.saved.source import (
    NO_LONGER_THERE,
    QUIET_SECONDS,
    EpisodeSource,
    SavedRecord,
)
from vf_engine.read.reader import EpisodeReader, RunReader, Sieve, run_for
from vf_engine.read.row_passes import pass_over
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.measurements import Measurements, MeasurementSheet
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.thread_inference import load_episode
from vf_engine.read.store.transcripts import Transcript
from vf_engine.read.training import TrainerFiles
from vf_engine.redaction.redactor import Redactor

T = TypeVar("T")
_POLLING_SHARE = 0.005
"""Of a core. A run of thousands of files is looked at less often."""
_FREE_POLL_SECONDS = 0.002
_LONGEST_WAIT_SECONDS = 5.0
_LONGEST_LIVE_WAIT_SECONDS = 0.5


class SavedFormat(Format):
    """Another program's format. It provides a source of episodes, and `SavedRun` reads that."""

    @abstractmethod
    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        """With nothing read. It teaches `redactor` the secrets that it meets.
        Raises InputError."""

    def open(self, formats: Formats) -> RunReader:
        return SavedRun(self, formats)


class SavedRun(RunReader):
    def __init__(self, run: SavedFormat, formats: Formats) -> None:
        """Raises InputError."""
        redactor = Redactor()
        source = run.source(formats, redactor)
        super().__init__(run.path, RunStore(source.started, source.capabilities))
        self.redactor = redactor
        self.store.describe(source.started, source.planned)
        self._run, self._source, self._formats = run, source, formats
        self._intake = Intake(self.store)
        self._poll: Iterator[None] | None = None
        self._measuring: Iterator[None] | None = None
        self._has_all_rows = False
        """They may yet have to be given their rewards."""
        self._next_poll = 0.0
        self._grew_at = -math.inf

    def catch_up(self, seconds: float = math.inf) -> bool:
        before, began = self._progress, time.monotonic()
        if self._poll is None and (began >= self._next_poll or seconds == math.inf):
            self._poll = self._read_what_is_new()
        if self._poll is not None and run_for(seconds, self._poll):
            self._poll, self.is_caught_up = None, True
            self._next_poll = time.monotonic() + self._wait_after(time.monotonic() - began)
        has_grown_lately = time.monotonic() - self._grew_at < QUIET_SECONDS
        self.store.is_growing = has_grown_lately or self._source.is_being_written
        return before != self._progress

    @property
    def _progress(self) -> tuple[object, ...]:
        return self.store.order_version, self.store.status, self.is_caught_up, len(self.damage)

    def _wait_after(self, poll_seconds: float) -> float:
        if poll_seconds <= _FREE_POLL_SECONDS:
            return 0.0
        longest = _LONGEST_LIVE_WAIT_SECONDS if self.store.is_live else _LONGEST_WAIT_SECONDS
        return min(longest, poll_seconds / _POLLING_SHARE)

    def note_growth(self) -> None:
        self._grew_at = time.monotonic()

    def _read_what_is_new(self) -> Iterator[None]:
        try:
            if successor := self._successor():
                self._start_over(successor)
            try:
                yield from self._read_source()
                yield from self.taking_rewards()
            except Replaced:
                self._start_over(self._run)
                yield from self._read_what_is_new()
        except InputError as error:
            self._intake.is_lost = True
            self.store.last_words = str(error)

    def _read_source(self) -> Iterator[None]:
        intake, store = self._intake, self.store
        added_before = intake.added
        yield from self._source.read(intake)
        self._has_all_rows = True
        if intake.added > added_before and self.is_caught_up:
            self.note_growth()
        self.damage = intake.damage + intake.side_damage
        store.last_words = None
        if intake.is_lost or not self.path.exists():
            store.last_words = f"{(self._run.file or self.path).name} is gone"
            self._grew_at = -math.inf
        elif intake.damage and not store.rows:
            store.last_words = f"{intake.damage[0].file}: {intake.damage[0].why}"

    def _successor(self) -> SavedFormat | None:
        """The run that is here now, if this one was deleted or had not begun."""
        old, is_lost = self._run, self._intake.is_lost
        if self._source.has_files and not is_lost:
            return None
        if old.path == old.file:
            return old if is_lost and old.path.exists() else None
        saved_formats = [format for format in self._formats if issubclass(format, SavedFormat)]
        new = run_in_folder(old.path, names_in(old.path), saved_formats)
        if not isinstance(new, SavedFormat):
            return None
        is_same = new.file == old.file if old.file else new == old
        return new if is_lost or not is_same else None

    def _start_over(self, run: SavedFormat) -> None:
        """Raises InputError."""
        self.store.start_over(self.store.started, self._source.capabilities)
        self._intake = Intake(self.store)
        self.damage.clear()
        self.restarts += 1
        self.is_caught_up = self._has_all_rows = False
        self._measuring = None
        actual = by_content(run, self._formats)
        self._run = actual if isinstance(actual, SavedFormat) else run
        self._source = self._run.source(self._formats, self.redactor)
        self.store.capabilities = self._source.capabilities
        self.note_growth()

    def _of_held(
        self, rows: Sequence[Row], read: Callable[[list[Row]], Iterator[T]], if_lost: T
    ) -> Iterator[T]:
        """The source knows nothing of the rows of a run that was here before."""
        for is_held, group in groupby(rows, key=self.store.holds):
            some = list(group)
            yield from read(some) if is_held else (if_lost for _ in some)

    def _records(
        self, rows: Sequence[Row], *, as_saved: bool = False
    ) -> Iterator[tuple[Row, SavedRecord]]:
        read = partial(self._source.records, as_saved=as_saved)
        records: Iterator[SavedRecord] = self._of_held(rows, read, NO_LONGER_THERE)
        for row, record in zip(rows, records, strict=True):
            self.read_errors += type(record) is str
            yield row, record

    def details(self, rows: Sequence[Row]) -> Iterator[tuple[Row, EpisodeDetail]]:
        for row, record in self._records(rows):
            detail = EpisodeDetail(row.number)
            try:
                if isinstance(record, str):
                    detail.problem = record
                else:
                    check_nesting(record)
                    detail = load_episode(row.number, list(self._source.events(row, record)))
                    if self.reward_choice and (main := detail.main_trace) and main.outcome:
                        main.outcome.total, main.outcome.has_weights = row.reward, False
            except UNREADABLE as error:
                detail.problem = f"It can't be opened: {why_unreadable(error)}."
            yield row, detail

    def episode(self, row: Row) -> EpisodeReader:
        return _SavedEpisode(self, row)

    def measure(self, seconds: float = math.inf) -> bool:
        self._measuring = self._measuring or self._measure_new_rows()
        if is_done := run_for(seconds, self._measuring):
            self._measuring = None
        return is_done

    def _measure_new_rows(self) -> Iterator[None]:
        store, intake = self.store, self._intake
        while (start := intake.first_unmeasured) < (end := len(store.done)):
            intake.first_unmeasured = end
            for count in self._measure_rows(store.rows[start:end]):
                self.measured = (start + count) / end
                yield
        for _ in self._measure_rows(list(store.running.values())):
            yield

    def measuring(self, rows: Sequence[Row]) -> Iterator[None]:
        if len(rows) > len(self.store.rows) / 2:
            return super().measuring(rows)
        return (None for _ in self._measure_rows(rows))

    def _measure_rows(self, rows: Sequence[Row]) -> Iterator[int]:
        """Yields how many it has done."""
        rows = [row for row in rows if row.measurements is None]
        # Taken first, since an episode may be played again between two steps.
        plays, count = [row.plays for row in rows], 0
        for values in pass_over(self, rows, self._measurements, Measurements, "measurements"):
            for place, measurements in enumerate(values, count):
                if rows[place].plays == plays[place]:
                    rows[place].measurements = measurements
            count += len(values)
            yield count

    def measurements_of(self, row: Row) -> Measurements | None:
        return next(self._measurements([row]))

    def _sheets(self, rows: Sequence[Row]) -> Iterator[MeasurementSheet]:
        for sheet in self._of_held(rows, self._source.sheets, None):
            self.read_errors += sheet is None
            yield sheet or MeasurementSheet()

    def _measurements(self, rows: Sequence[Row]) -> Iterator[Measurements]:
        return (sheet.measurements() for sheet in self._sheets(rows))

    def transcripts(self, rows: Sequence[Row], sieve: Sieve | None = None) -> Iterator[Transcript]:
        source = self._source
        read = partial(source.sifted, sieve=sieve) if sieve else source.records
        records: Iterator[SavedRecord | None] = self._of_held(rows, read, NO_LONGER_THERE)
        for row, record in zip(rows, records, strict=True):
            self.read_errors += type(record) is str
            try:
                traces = source.traces(row, record) if isinstance(record, dict) else []
            except UNREADABLE:
                traces = []
            yield Transcript(row, traces)

    @property
    def shared_bytes(self) -> int:
        return self._source.shared_bytes

    def version(self) -> str | None:
        return self._source.version() if self._has_all_rows and not self.store.running else None

    def infos(self, rows: Sequence[Row]) -> Iterator[list[Json]]:
        return (sheet.infos for sheet in self._sheets(rows))

    def tasks(self, rows: Sequence[Row]) -> Iterator[Json | None]:
        for row, record in self._records(rows):
            try:
                yield None if isinstance(record, str) else self._source.task_data(row, record)
            except UNREADABLE:
                yield None

    def stored_bytes(self, row: Row) -> int:
        return self._source.stored_bytes(row) if self.store.holds(row) else 0

    @property
    def notes_file(self) -> Path:
        """Among the user's own data, since nothing is written into another program's run."""
        name = blake2b(bytes(self._run.folder.resolve()), digest_size=12).hexdigest()
        return platformdirs.user_data_path("vf-tui") / "notes" / f"{name}.notes"

    def fingerprints(self, rows: Sequence[Row]) -> Iterator[str]:
        """By content, since a resume that rewrites the file numbers its rollouts anew."""
        for row, record in self._records(rows):
            saved_id = None if isinstance(record, str) else self._source.saved_id(row, record)
            yield saved_id or row.id + blake2b(jsonio.dumps(record), digest_size=12).hexdigest()

    def raw(self, row: Row) -> object:
        ((_, record),) = self._records([row], as_saved=True)
        return record

    @property
    def trainer(self) -> TrainerFiles:
        return self._source.trainer

    def settings(self) -> Json:
        return self._source.settings()

    def logs(self) -> list[Path]:
        return self._source.logs()

    def episode_logs(self, row: Row) -> list[Path]:
        return self._source.episode_logs(row) if self.store.holds(row) else []

    def close(self) -> None:
        self._poll = self._measuring = None


class _SavedEpisode(EpisodeReader):
    def __init__(self, run: SavedRun, row: Row) -> None:
        super().__init__(row)
        self._run = run
        self._loaded: tuple[int, object] | None = None

    @property
    def is_caught_up(self) -> bool:
        return self._loaded == (self.row.plays, self.row.locator)

    def catch_up(self, seconds: float = math.inf) -> None:
        if not self.is_caught_up:
            self._loaded = self.row.plays, self.row.locator
            ((_, self.detail),) = self._run.details([self.row])
