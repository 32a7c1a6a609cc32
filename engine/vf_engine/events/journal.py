"""The journal's lines: one durable event each, split on the LF byte only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from vf_engine import jsonio
from vf_engine.events.folder import RunReplacedError
from vf_engine.events.types import Event

READ_BYTES = 1 << 17
_SAMPLE_BYTES = 1 << 10

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def encode_events(events: list[Event]) -> bytes:
    return b"\n".join([*map(jsonio.dumps, events), b""])


def decode_event(line: bytes) -> Event:
    """Raises ValueError on a line that is not an event."""
    return jsonio.decode(line, _decoder)


class JournalFile:
    """One run's journal. A journal only grows, so once the path leads to other bytes than were
    read from it, offsets mean nothing there. An inode would not tell: they are reused."""

    def __init__(self, path: Path, first_line: bytes) -> None:
        self.path = path
        self._head = first_line[:_SAMPLE_BYTES]
        self._tail = b""
        self._end = 0
        """How far it has been read. `_tail` ends there."""

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Raises RunReplacedError, or another OSError."""
        try:
            file = self.path.open("rb")
        except (FileNotFoundError, NotADirectoryError):
            raise RunReplacedError from None
        with file:
            for offset, sample in ((0, self._head), (self._end - len(self._tail), self._tail)):
                if os.pread(file.fileno(), len(sample), offset) != sample:
                    raise RunReplacedError
            yield file

    def reader(self, offset: int = 0) -> "JournalReader":
        return JournalReader(self.path, offset, self)

    def note_read(self, block: bytes, end: int) -> None:
        if end > self._end:
            self._tail, self._end = block[-_SAMPLE_BYTES:], end

    def note_read_to(self, descriptor: int, end: int) -> None:
        size = min(end, _SAMPLE_BYTES)
        self.note_read(os.pread(descriptor, size, end - size), end)


class JournalReader:
    """Follows a journal from an offset, a block of whole lines at a time."""

    def __init__(self, path: Path, offset: int = 0, file: JournalFile | None = None) -> None:
        """Without `file`, it reads whatever is at the path, as suits a log."""
        self.path = path
        self._file = file
        self.offset = offset
        """Where the next whole line starts."""

    def blocks(self, end: int | None = None) -> Iterator[bytes]:
        """What has been written, up to `end`. A last line with no LF is left for later."""
        if end is not None and self.offset >= end:
            return
        with self._file.open() if self._file else self.path.open("rb") as journal:
            size = os.fstat(journal.fileno()).st_size
            end = size if end is None else min(end, size)
            journal.seek(self.offset)
            while self.offset < end:
                block = journal.read(min(READ_BYTES, end - self.offset))
                if not block.endswith(b"\n"):
                    block += journal.readline()
                if whole := block[: block.rfind(b"\n") + 1]:
                    self.offset += len(whole)
                    if self._file:
                        self._file.note_read(whole, self.offset)
                    yield whole
                if not block.endswith(b"\n"):
                    return


def episode_lines(block: bytes, episode: int) -> Iterator[bytes]:
    """The lines of one episode, found without parsing the others."""
    marker = b'","episode":%d,"time":' % episode
    found = block.find(marker)
    while found >= 0:
        start = block.rfind(b"\n", 0, found) + 1
        end = block.index(b"\n", found)
        # A task's own data could hold the marker, but never before the line's first comma.
        if block.find(b",", start) == found + 1:
            yield block[start:end]
        found = block.find(marker, end)
