"""Keeping a store up with one of our own runs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.events import live
from vf_engine.events.folder import RunFolder, RunReplacedError
from vf_engine.events.journal import JournalFile, decode_event
from vf_engine.events.logprobs import fetched, with_logprobs
from vf_engine.events.types import FORMAT_VERSION, AttemptStarted, RunStarted
from vf_engine.jsonio import Json
from vf_engine.read.disk_cache import file_version
from vf_engine.read.formats.journal.episodes import (
    JournalEpisode,
    LostEpisode,
    detail_of,
    lines_of,
)
from vf_engine.read.formats.journal.loading import JournalLoader
from vf_engine.read.formats.journal.scans import (
    Measuring,
    episodes_kept,
    measurements_in,
    transcript_events,
)
from vf_engine.read.formats.journal.socket import RunSocket
from vf_engine.read.formats.journal.unplayed import is_unplayed
from vf_engine.read.reader import EpisodeReader, RunReader, Sieve, run_for
from vf_engine.read.row_passes import is_large, pass_over
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.measurements import Measurements
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.thread_inference import DAMAGE
from vf_engine.read.store.transcripts import Transcript, traces_from_events
from vf_engine.redaction.settings import masked

_DELETED = "the run was deleted; one that takes its place will be shown here"
_TAP_AGAIN = "run its program under `vf-tui tap` again"
_SIFTED_AT_ONCE = 1024


class JournalRun(RunReader):
    """Durable events always come from the journal, so a viewer sees each exactly once."""

    def __init__(self, folder: RunFolder) -> None:
        started, journal = _opened(folder.journal)
        super().__init__(folder.opened_as, RunStore(started, Capabilities.of(started)))
        self.folder = folder
        self._socket = RunSocket(self.store)
        self._is_deleted = False
        self._follow(journal)

    def _follow(self, journal: JournalFile) -> None:
        self._loader = JournalLoader(journal, self.store, self.damage, self.redactor)
        self._measuring = Measuring(journal, self.store)
        self._measuring_steps: Iterator[None] | None = None
        self._measured_to = 0
        self._journal = journal

    def catch_up(self, seconds: float = math.inf) -> bool:
        before = self._progress
        if not self._is_deleted:
            self._read_on(seconds)
        if self._is_deleted and self._follow_successor():
            self._read_on(seconds)
        if self.reward_choice and self.is_caught_up:
            self.is_caught_up = run_for(seconds, self.taking_rewards())
        return before != self._progress

    @property
    def _progress(self) -> tuple[object, ...]:
        return self.restarts, self._loader.offset, self.store.is_alive, self.is_caught_up

    def _read_on(self, seconds: float) -> None:
        store = self.store
        try:
            # A skim keeps the file open, and would not notice by itself that it is gone.
            with self._journal.open():
                # Asked on both sides of the read: a writer may end, or a resume begin, during it.
                had_writer = self.folder.has_writer()
                self.is_caught_up = run_for(seconds, self._loader.steps())
                is_dead = self.is_caught_up and not had_writer and not self.folder.has_writer()
        except (RunReplacedError, FileNotFoundError):
            self._loader.close()
            self._start_over(store.started)
            store.last_words = _DELETED
            self._is_deleted = self.is_caught_up = is_dead = True
        except OSError as error:
            store.last_words = f"its journal can't be read: {error.strerror}"
            self.is_caught_up = is_dead = True
        if is_dead and store.is_alive:
            store.mark_dead()

    def _follow_successor(self) -> bool:
        """Returns whether a run has begun where the deleted one was."""
        try:
            started, journal = _opened(self.folder.journal)
            self._follow(journal)
        except (InputError, OSError):
            return False
        self._start_over(started)
        self._is_deleted = False
        return True

    def _start_over(self, started: RunStarted) -> None:
        self.store.start_over(started, Capabilities.of(started))
        self.damage.clear()
        self._socket.close()
        self.measured, self._measuring_steps = 0.0, None
        self.restarts += 1

    def _journal_of(self, rows: Sequence[Row]) -> JournalFile:
        """Raises RunReplacedError for rows of a run that was here before."""
        if not all(map(self.store.holds, rows)):
            raise RunReplacedError
        return self._journal

    def measure(self, seconds: float = math.inf) -> bool:
        self._measuring_steps = self._measuring_steps or self._measure()
        if is_done := run_for(seconds, self._measuring_steps):
            self._measuring_steps = None
        return is_done

    def _measure(self) -> Iterator[None]:
        store = self.store
        with suppress(OSError):
            while (end := self._loader.offset) > self._measured_to:
                if not (self._measured_to or store.is_live) and is_large(self, store.rows):
                    yield from self._measure_ended_run()
                else:
                    for _ in self._measuring.steps(end):
                        self.measured = self._measuring.offset / end
                        yield
                self._measured_to = end

    def _measure_ended_run(self) -> Iterator[None]:
        rows, count = list(self.store.rows), 0
        for values in pass_over(
            self, rows, self._measurements, Measurements | None, "measurements"
        ):
            for place, measurements in enumerate(values, count):
                rows[place].measurements = measurements
            count += len(values)
            self.measured = count / len(rows)
            yield

    def _measurements(self, rows: Sequence[Row]) -> Iterator[Measurements | None]:
        is_tapped = self.store.started.is_tapped
        return (measurements_in(lines, is_tapped) for _, lines in self._lines(rows))

    def measurements_of(self, row: Row) -> Measurements | None:
        with suppress(OSError):
            return next(self._measurements([row]))
        return None

    @property
    def shared_bytes(self) -> int:
        return self._loader.offset

    def version(self) -> str | None:
        is_at_rest = self._loader.is_at_end and not self.store.is_live
        version = self._loader.version
        return version if is_at_rest and version == file_version(self._journal.path) else None

    def episode(self, row: Row) -> EpisodeReader:
        try:
            journal = self._journal_of([row])
        except RunReplacedError:
            return LostEpisode(row)
        observed = self.store.capabilities.is_observed
        return JournalEpisode(journal, self._loader.spans, row, observed=observed)

    def details(self, rows: Sequence[Row]) -> Iterator[tuple[Row, EpisodeDetail]]:
        return ((row, detail_of(row, lines)) for row, lines in self._lines(rows))

    def lines(self, rows: Sequence[Row]) -> Iterator[tuple[Row, list[bytes]]]:
        """Each episode's own, of the journal, with all that they refer to."""
        path = self.folder.logprobs
        for row, lines in self._lines(rows):
            yield row, [with_logprobs(line, path) for line in lines]

    def logprobs(self, stored: str) -> str | None:
        return fetched(stored, self.folder.logprobs)

    def _lines(self, rows: Sequence[Row]) -> Iterator[tuple[Row, list[bytes]]]:
        return lines_of(self._journal_of(rows), self._loader.spans, rows, self._loader.offset)

    def transcripts(self, rows: Sequence[Row], sieve: Sieve | None = None) -> Iterator[Transcript]:
        if sieve is None:
            yield from (_transcript(row, lines) for row, lines in self._lines(rows))
            return
        spans = self._loader.spans
        for _, neighbours in groupby(rows, key=lambda row: row.number // _SIFTED_AT_ONCE):
            some = list(neighbours)
            journal, end = self._journal_of(some), max(spans.ends[row.number] for row in some)
            start = min(spans.starts[row.number] or end for row in some)
            kept = episodes_kept(journal, start, end, sieve)
            found = self.transcripts([row for row in some if row.number in kept])
            yield from (next(found) if row.number in kept else Transcript(row, []) for row in some)

    def tasks(self, rows: Sequence[Row]) -> Iterator[Json | None]:
        with self._journal_of(rows).open() as journal:
            for row in rows:
                journal.seek(self._loader.spans.starts[row.number])
                first = None
                with suppress(*DAMAGE):
                    first = decode_event(journal.readline())
                yield first.task if isinstance(first, AttemptStarted) else None

    def stored_bytes(self, row: Row) -> int:
        spans = self._loader.spans
        return spans.ends[row.number] - spans.starts[row.number] if self.store.holds(row) else 0

    @property
    def notes_file(self) -> Path:
        return self.folder.journal.with_suffix(".notes")

    def raw(self, row: Row) -> object:
        ((_, lines),) = self._lines([row])
        return [jsonio.loads(line) for line in lines]

    def settings(self) -> Json:
        with suppress(OSError, *DAMAGE):
            if isinstance(settings := masked(jsonio.loads(self.folder.config.read_bytes())), dict):
                return settings
        return {}

    def logs(self) -> list[Path]:
        return [self.folder.log]

    def take_tokens(self) -> bool:
        return self.is_caught_up and self._socket.take_tokens()

    def command(self, command: live.Command) -> live.Answer:
        if self.store.is_live:
            return self._socket.command(command)
        if self._is_deleted:
            return live.Answer(False, _DELETED)
        hint = f"`vf-tui run --resume {self.shown}` runs what is missing or failed"
        if self.store.started.is_tapped:
            hint = _TAP_AGAIN
        return live.Answer(False, f"the run is {self.store.status}; {hint}")

    def require_env(self) -> None:
        """For whatever plays its episodes again. Raises InputError."""
        if self.store.started.is_tapped:
            raise InputError(
                f"{self.shown} was recorded by a tap, which saw only the model calls, so there is "
                f"no env to resume, re-run, rescore, replay or fork; {_TAP_AGAIN}"
            )

    def close(self) -> None:
        self._socket.close()
        self._loader.close()
        self._measuring_steps = None


def _transcript(row: Row, lines: list[bytes]) -> Transcript:
    try:
        return Transcript(row, traces_from_events(transcript_events(lines)))
    except (*DAMAGE, TypeError):
        return Transcript(row, [])


def _opened(journal: Path) -> tuple[RunStarted, JournalFile]:
    try:
        with journal.open("rb") as file:
            line = file.readline(1 << 26)
        version = jsonio.loads(line)["format"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{journal} has format {version}, and this vf-tui reads up to "
                f"{FORMAT_VERSION}; upgrade vf-tui to open it"
            )
        started = decode_event(line)
    except OSError as error:
        raise InputError(f"can't read {journal}: {error.strerror}") from None
    except (*DAMAGE, TypeError):
        started = None
    if not isinstance(started, RunStarted):
        problem = f"{journal} does not begin with the start of a vf-tui run"
        if is_unplayed(RunFolder(journal.parent, journal.name)):
            problem += ": it is starting, or it stopped at launch and can be run again"
        raise InputError(problem)
    return started, JournalFile(journal, line)
