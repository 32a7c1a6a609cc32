"""One file of results, read a block of rows at a time."""

from collections.abc import Iterator
from typing import Protocol

from vf_engine.config.scrubber import Scrubber
from vf_engine.errors import InputError
from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.readers.base import Damage
from vf_engine.readers.saved import v0, v1, v1_rows
from vf_engine.readers.saved.config import SavedConfig
from vf_engine.readers.saved.files import TOO_LONG, RecordFile, blocks, opened
from vf_engine.readers.saved.layout import Part
from vf_engine.readers.saved.records import TOO_DEEP
from vf_engine.readers.saved.sniffing import sniff
from vf_engine.readers.saved.summary import Summary
from vf_engine.readers.saved.v0_ids import task_period
from vf_engine.store.rows import Row

UNREADABLE = (ValueError, LookupError, OverflowError, RecursionError)


class Format(Protocol):
    NAME: str

    def parse(self, line: bytes) -> Json: ...

    def task_data(self, record: Json) -> Json: ...

    def messages(self, record: Json) -> Iterator[tuple[str, int, Json]]:
        """Each with its agent, and with the number that it has among the events."""

    def events(
        self, record: Json, episode: int, config: SavedConfig, *, with_messages: bool = True
    ) -> Iterator[Event]: ...


def why_unreadable(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    said = (getattr(error, "strerror", None) or str(error))[:120]
    if said.startswith("it"):
        return said
    return f"it is not valid JSON ({said})" if hasattr(error, "pos") else f"it is damaged ({said})"


class Results:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.file = RecordFile(part.path)
        self.rows: list[Row] = []
        self.format: Format = v1
        self.summarise = v1_rows.summarise
        self.period: int | None = None
        """How many tasks it cycles through, where its ids are wrong."""
        self._is_identified = False

    def identify(self) -> bytes | None:
        """Its first record, once it has one. Raises InputError or OSError."""
        if (found := sniff(self.file.current)) is None:
            return None
        if found[0] == "v0":
            self.format, self.summarise = v0, v0.summarise
            self.period = task_period(self.file.current)
        elif found[0] != "v1":
            raise InputError(f"{self.file.current} holds no finished episodes")
        self._is_identified = True
        return found[1]

    def new_rows(self, damage: list[Damage], scrubber: Scrubber) -> Iterator[list[Summary]]:
        """Raises InputError, OSError or Replaced."""
        place = self.file
        if not (place.has_changed() and (self._is_identified or self.identify())):
            return
        with opened(place.current) as file:
            file.seek(place.offset)
            for block in blocks(file):
                if isinstance(block, int):
                    place.skipped(block)
                    damage.append(Damage(place.path, place.lines, TOO_LONG))
                    continue
                yield self._rows_in(block, damage, scrubber)
                if block and not block.endswith(b"\n"):
                    return

    def _rows_in(self, block: bytes, damage: list[Damage], scrubber: Scrubber) -> list[Summary]:
        """A last line with no LF counts if it is whole, and is waited for if it isn't."""
        place, summarise, view = self.file, self.summarise, memoryview(block)
        summaries: list[Summary] = []
        start, offset, size = 0, place.offset, len(block)
        while start < size:
            end = block.find(b"\n", start) + 1
            try:
                summary = summarise(view[start : end or size])
                if summary.row.error and scrubber.is_in(line := block[start : end or size]):
                    summary = summarise(scrubber.lines(line))
            except UNREADABLE as error:
                if not end:
                    break
                if block[start:end].removeprefix(b"\xef\xbb\xbf").strip():
                    damage.append(Damage(place.path, place.lines + 1, why_unreadable(error)))
            else:
                summary.row.first_byte = offset + start
                summary.row.last_byte = offset + (end or size)
                if self.period:
                    summary.task = (len(self.rows) + len(summaries) + len(damage)) % self.period
                summaries.append(summary)
            place.lines += end > 0
            start = end or size
        place.passed(block, start)
        return summaries
