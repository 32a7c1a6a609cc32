"""One file of results, read a block of rows at a time."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from typing import Protocol

from vf_engine.errors import InputError
from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved import v0, v1, v1_rows
from vf_engine.read.formats.saved.compressed import GAP, LOST
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.files import TOO_LONG, RecordFile
from vf_engine.read.formats.saved.layout import Part
from vf_engine.read.formats.saved.records import TOO_DEEP
from vf_engine.read.formats.saved.sniffing import sniff
from vf_engine.read.formats.saved.summary import Summary
from vf_engine.read.formats.saved.v0_ids import task_period
from vf_engine.read.reader import Damage
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor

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
        """One for each record. An episode that was played again is here more than once."""
        self.damage: list[Damage] = []
        self._starts = array("q")
        self.format: Format = v1
        self.summarise = v1_rows.summarise
        self.period: int | None = None
        """How many tasks it cycles through, where its ids are wrong."""
        self._is_identified = False
        self._envs_with_errors: set[str | None] = set()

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

    def add(self, row: Row, first_byte: int) -> None:
        self.rows.append(row)
        self._starts.append(first_byte)

    def row_at(self, offset: int) -> Row | None:
        """None within a bad line, or a record that no longer stands."""
        if not (found := bisect_right(self._starts, offset)):
            return None
        row = self.rows[found - 1]
        return row if row.first_byte <= offset < row.last_byte else None

    def new_rows(self, redactor: Redactor) -> Iterator[list[Summary]]:
        """Raises InputError, OSError or Replaced."""
        place = self.file
        for block in place.new_blocks():
            if not (self._is_identified or self.identify()):
                return
            if isinstance(block, int):
                place.skipped(block)
                self.damage.append(Damage(place.current, place.lines, TOO_LONG))
            else:
                yield self._rows_in(block, redactor)

    def _rows_in(self, block: bytes, redactor: Redactor) -> list[Summary]:
        """A last line with no LF counts if it is whole, and is waited for if it isn't."""
        place, summarise, view = self.file, self.summarise, memoryview(block)
        summaries: list[Summary] = []
        start, offset, size = 0, place.offset, len(block)
        while start < size:
            end = block.find(b"\n", start) + 1
            try:
                summary = summarise(view[start : end or size])
                if summary.row.error:
                    summary = self._scrubbed(summary, block[start : end or size], redactor)
            except UNREADABLE as error:
                if not end:
                    break
                if block[start:end].removeprefix(b"\xef\xbb\xbf").strip():
                    why = LOST if block.endswith(GAP, start, end) else why_unreadable(error)
                    self.damage.append(Damage(place.current, place.lines + 1, why))
            else:
                summary.row.first_byte = offset + start
                summary.row.last_byte = offset + (end or size)
                if self.period:
                    position = len(self.rows) + len(summaries) + len(self.damage)
                    summary.task = position % self.period
                summaries.append(summary)
            place.lines += end > 0
            start = end or size
        place.passed(block, start)
        return summaries

    def _scrubbed(self, summary: Summary, line: bytes, redactor: Redactor) -> Summary:
        """An error may repeat a key, and each env's agents may have keys of their own."""
        if summary.env not in self._envs_with_errors:
            self._envs_with_errors.add(summary.env)
            redactor.learn(v1.agent_secrets(self.format.parse(line)))
        return self.summarise(redactor.lines(line)) if redactor.is_in(line) else summary
