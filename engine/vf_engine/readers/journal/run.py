"""Keeping a store up with one of our own runs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from vf_engine import jsonio
from vf_engine.config.hiding import masked
from vf_engine.errors import InputError
from vf_engine.events import live
from vf_engine.events.folder import RunFolder
from vf_engine.events.journal import decode_event
from vf_engine.events.types import FORMAT_VERSION, AttemptStarted, RunStarted
from vf_engine.jsonio import Json
from vf_engine.readers.base import EpisodeReader, RunReader, Said, Sieve, run_for
from vf_engine.readers.journal.episodes import JournalEpisode, details_of, lines_of
from vf_engine.readers.journal.folding import JournalFold
from vf_engine.readers.journal.scans import Measuring, journal_messages
from vf_engine.readers.journal.socket import RunSocket
from vf_engine.store.episode import EpisodeDetail
from vf_engine.store.rows import Row
from vf_engine.store.run import RunStore
from vf_engine.store.weaving import DAMAGE


class JournalRun(RunReader):
    """Durable events always come from the journal, so a viewer sees each exactly once."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder.opened_as, RunStore(_first_event(folder.journal)))
        self.folder = folder
        self._fold = JournalFold(folder.journal, self.store, self.damage)
        self._measuring = Measuring(folder.journal, self.store)
        self._socket = RunSocket(self.store)

    def catch_up(self, seconds: float = math.inf) -> bool:
        store = self.store
        before = self._fold.offset, store.is_alive, self.is_caught_up
        try:
            # Asked on both sides of the read: a writer may end, or a resume begin, during it.
            had_writer = self.folder.has_writer()
            self.is_caught_up = run_for(seconds, self._fold.steps())
            is_dead = self.is_caught_up and not had_writer and not self.folder.has_writer()
        except OSError as error:
            store.last_words = f"its journal can't be read: {error.strerror}"
            self.is_caught_up = is_dead = True
        if is_dead and store.is_alive:
            store.mark_dead()
        return before != (self._fold.offset, store.is_alive, self.is_caught_up)

    def measure(self, seconds: float = math.inf) -> bool:
        is_done = True
        with suppress(OSError):
            is_done = run_for(seconds, self._measuring.steps(self._fold.offset))
        self.measured = self._measuring.offset / max(1, self._fold.offset)
        return is_done

    def episode(self, row: Row) -> EpisodeReader:
        return JournalEpisode(self.folder.journal, row, observed=bool(self.store.started.engine))

    def details(self, rows: Sequence[Row]) -> Iterator[tuple[Row, EpisodeDetail]]:
        return details_of(self.folder.journal, rows, self._fold.offset)

    def messages(self, sieve: Sieve) -> Iterator[Said | None]:
        return journal_messages(self.folder.journal, self.store, self._fold.offset, sieve)

    def tasks(self, rows: Sequence[Row]) -> Iterator[Json | None]:
        with self.folder.journal.open("rb") as journal:
            for row in rows:
                journal.seek(row.first_byte)
                first = None
                with suppress(*DAMAGE):
                    first = decode_event(journal.readline())
                yield first.task if isinstance(first, AttemptStarted) else None

    @property
    def notes_file(self) -> Path:
        return self.folder.journal.with_suffix(".notes")

    def raw(self, row: Row) -> object:
        ((_, lines),) = lines_of(self.folder.journal, [row], self._fold.offset)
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
        hint = f"`vf-tui run --resume {self.shown}` runs what is missing or failed"
        return live.Answer(False, f"the run is {self.store.status}; {hint}")

    def close(self) -> None:
        self._socket.close()


def _first_event(journal: Path) -> RunStarted:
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
        raise InputError(f"{journal} does not begin with the start of a vf-tui run")
    return started
