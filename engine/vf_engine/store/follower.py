"""Keeping a store up with a run's folder, and with its socket while it is live."""

import math
import socket
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.events import live
from vf_engine.events.folder import RunFolder
from vf_engine.events.journal import JournalReader, decode_event, episode_lines
from vf_engine.events.types import FORMAT_VERSION, RunStarted
from vf_engine.store.episode import EpisodeDetail
from vf_engine.store.folding import DAMAGE, EPISODE_LINE, JournalFold
from vf_engine.store.rows import Row
from vf_engine.store.run import RunStore

_ANSWER_SECONDS = 10


def find_run(path: Path) -> RunFolder:
    """The run whose folder, or one of whose files, is at `path`."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    folder = RunFolder(path if path.is_dir() else path.parent)
    if not folder.journal.is_file():
        raise InputError(f"{path} is not a vf-tui run: there is no {folder.journal.name} there")
    return folder


def resume_hint(folder: RunFolder) -> str:
    return f"`vf-tui run --resume {folder.shown}` runs what is missing or failed"


class RunFollower:
    """Durable events always come from the journal, so a viewer sees each exactly once."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.store = RunStore(self._first_event())
        self.is_caught_up = False
        self._fold = JournalFold(folder.journal, self.store)
        self.damaged_lines = self._fold.damaged_lines
        self._socket: socket.socket | None = None
        self._watched: str | None = None
        self._received = b""

    def _first_event(self) -> RunStarted:
        journal = self.folder.journal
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

    def catch_up(self, seconds: float = math.inf) -> bool:
        """Fold new events for about that long at most. Returns whether anything changed."""
        store = self.store
        before = self._fold.offset, store.is_alive, self.is_caught_up
        try:
            # Asked on both sides of the read: a writer may end, or a resume begin, during it.
            had_writer = self.folder.has_writer()
            give_up = time.monotonic() + seconds
            self.is_caught_up = all(time.monotonic() < give_up for _ in self._fold.steps())
            is_dead = self.is_caught_up and not had_writer and not self.folder.has_writer()
        except OSError as error:
            store.last_words = f"its journal can't be read: {error.strerror}"
            self.is_caught_up = is_dead = True
        if is_dead and store.is_alive:
            store.mark_dead()
        return before != (self._fold.offset, store.is_alive, self.is_caught_up)

    def take_tokens(self) -> bool:
        """Fold the tokens that have arrived, without waiting. Returns whether there were any."""
        path = self.store.started.socket
        if path and path != self._watched and self.store.is_live and self.is_caught_up:
            self.close()
            self._watched = path
            try:
                self._socket = self._connect(live.Command("watch"), 0.05)
                self._socket.setblocking(False)
            except OSError:
                # A run on another machine's disk has everything but its live tokens.
                return False
        if self._socket is None:
            return False
        pieces = [self._received]
        try:
            while data := self._socket.recv(1 << 20):
                pieces.append(data)
            self.close()
        except BlockingIOError:
            pass
        except OSError:
            self.close()
        *lines, self._received = b"".join(pieces).split(b"\n")
        for line in lines:
            news = jsonio.decode(line, live.news)
            if isinstance(news, str):
                self.store.last_words = news
            else:
                for delta in news:
                    self.store.stream(delta)
        return bool(lines)

    def _connect(self, command: live.Command, timeout: float) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(timeout)
            connection.connect(self.store.started.socket or "")
            connection.sendall(jsonio.dumps(command) + b"\n")
        except OSError:
            connection.close()
            raise
        return connection

    def command(self, command: live.Command) -> live.Answer:
        """Waits for the run's answer."""
        if not self.store.is_live:
            return live.Answer(False, f"the run is {self.store.status}; {resume_hint(self.folder)}")
        try:
            with (
                self._connect(command, _ANSWER_SECONDS) as connection,
                connection.makefile("rb") as file,
            ):
                return jsonio.decode(file.readline(), live.answers)
        except TimeoutError:
            return live.Answer(False, "the run is busy; it will obey once its env stops blocking")
        except (OSError, ValueError) as error:
            return live.Answer(
                False, f"can't reach the run, which may be on another machine: {error}"
            )

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._received = None, b""

    def details(self, rows: list[Row]) -> Iterator[tuple[Row, EpisodeDetail]]:
        """Many episodes in full, in one pass over the journal."""
        wanted = {row.number for row in rows}
        lines: dict[int, list[bytes]] = defaultdict(list)
        start = min((row.first_byte for row in rows if row.last_byte), default=0)
        reader = JournalReader(self.folder.journal, start)
        blocks = reader.blocks(self._fold.offset)
        for row in rows:
            while reader.offset < row.last_byte and (block := next(blocks, None)):
                for line in block.split(b"\n"):
                    if (match := EPISODE_LINE.match(line)) and (number := int(match[1])) in wanted:
                        lines[number].append(line)
            detail = EpisodeDetail(row.number)
            for line in lines.pop(row.number, ()):
                _apply(detail, line)
            if row.status != "running":
                detail.cut_off()
            yield row, detail


class EpisodeFollower:
    """Loads one episode's events, and keeps level with its row."""

    def __init__(self, folder: RunFolder, row: Row) -> None:
        self.row = row
        self.detail = EpisodeDetail(row.number)
        self._reader = JournalReader(folder.journal)

    @property
    def is_caught_up(self) -> bool:
        return self._reader.offset >= self.row.last_byte

    def catch_up(self, seconds: float = math.inf) -> None:
        give_up, reader, row = time.monotonic() + seconds, self._reader, self.row
        if not self.is_caught_up:
            reader.offset = max(reader.offset, row.first_byte)
            try:
                for block in reader.blocks(row.last_byte):
                    for line in episode_lines(block, row.number):
                        _apply(self.detail, line)
                    if time.monotonic() > give_up:
                        return
            except OSError:
                # The run's follower reports that the journal is gone.
                reader.offset = row.last_byte
        if row.status != "running":
            self.detail.cut_off()


def _apply(detail: EpisodeDetail, line: bytes) -> None:
    try:
        detail.apply(decode_event(line))
    except DAMAGE:
        detail.damaged_lines += 1
