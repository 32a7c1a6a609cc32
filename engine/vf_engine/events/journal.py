"""The journal's lines: one durable event each, split on the LF byte only."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from vf_engine import jsonio
from vf_engine.events.types import Event

READ_BYTES = 1 << 17

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def encode_events(events: list[Event]) -> bytes:
    return b"\n".join([*map(jsonio.dumps, events), b""])


def decode_event(line: bytes) -> Event:
    """Raises ValueError on a line that is not an event."""
    return jsonio.decode(line, _decoder)


class JournalReader:
    """Follows a journal from an offset, a block of whole lines at a time."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self.offset = offset
        """Where the next whole line starts."""

    def blocks(self, end: int | None = None) -> Iterator[bytes]:
        """What has been written, up to `end`. A last line with no LF is left for later."""
        size = os.path.getsize(self.path)
        end = size if end is None else min(end, size)
        if self.offset >= end:
            return
        with self.path.open("rb") as journal:
            journal.seek(self.offset)
            while self.offset < end:
                block = journal.read(min(READ_BYTES, end - self.offset))
                if not block.endswith(b"\n"):
                    block += journal.readline()
                whole = block.rfind(b"\n") + 1
                if whole:
                    self.offset += whole
                    yield block[:whole]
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
