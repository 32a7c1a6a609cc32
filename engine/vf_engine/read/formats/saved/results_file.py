"""One file that has an episode on each line, read a block of lines at a time."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from msgspec import Struct

from vf_engine.errors import InputError
from vf_engine.read.formats.base import Formats
from vf_engine.read.formats.detection import format_of_lines
from vf_engine.read.formats.jsonl.compressed import GAP, LOST
from vf_engine.read.formats.jsonl.files import TOO_LONG, FollowedFile, blocks
from vf_engine.read.formats.jsonl.parsing import BOM, UNREADABLE, why_unreadable
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import RecordFormat
from vf_engine.read.formats.saved.summary import EpisodeSummary
from vf_engine.read.reader import Damage, FoundMessage, LineFinder
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor


class PlacedFile(NamedTuple):
    """A file, and what its place in a training run says of its episodes."""

    path: Path
    step: int | None = None
    kind: str | None = None
    env: str | None = None


class LineLocator(Struct, gc=False):
    """A row's locator. The offsets stay in the file's arrays, where they take less room."""

    file: int
    """Among the run's files."""
    index: int
    """Among the file's records."""


def identify(path: Path, formats: Formats) -> tuple[RecordFormat, bytes] | None:
    """How to read a file, and its first record, once it has one. Raises InputError."""
    if (found := format_of_lines(path, formats)) is None:
        return None
    format, line = found
    if not issubclass(format, SavedFormat) or format.RECORDS is None:
        raise InputError(f"{path} holds no finished episodes")
    return format.RECORDS, line


class ResultsFile:
    format: RecordFormat
    """Known once it has a record."""

    def __init__(
        self, number: int, place: PlacedFile, formats: Formats, redactor: Redactor
    ) -> None:
        self._number = number
        self.lines = FollowedFile(place.path)
        self.rows: list[Row] = []
        """One for each record. An episode that was played again is here more than once."""
        self.damage: list[Damage] = []
        self.task_period: int | None = None
        self._place, self._formats, self._redactor = place, formats, redactor
        self._starts, self._ends = array("q"), array("q")
        self._is_identified = False
        self._envs_with_errors: set[str | None] = set()

    def new_summaries(self) -> Iterator[list[EpisodeSummary]]:
        """The caller adds each one's row to `rows`. Raises InputError, OSError or Replaced."""
        lines = self.lines
        for block in lines.new_blocks():
            if not (self._is_identified or self._identify()):
                return
            if isinstance(block, int):
                lines.skipped(block)
                self.damage.append(Damage(lines.current, lines.count, TOO_LONG))
            else:
                yield self._summaries_in(block)

    def _identify(self) -> bool:
        if found := identify(self.lines.current, self._formats):
            self.format = found[0]
            if self.format.task_period:
                self.task_period = self.format.task_period(self.lines.current)
            self._is_identified = True
        return self._is_identified

    def _summaries_in(self, block: bytes) -> list[EpisodeSummary]:
        """A last line with no LF counts if it is whole, and is waited for if it isn't."""
        lines, summarise, view = self.lines, self.format.summarise, memoryview(block)
        summaries: list[EpisodeSummary] = []
        start, offset, place = 0, lines.offset, self._place
        while start < len(block):
            newline = block.find(b"\n", start)
            is_ended = newline >= 0
            end = newline + 1 if is_ended else len(block)
            try:
                summary = summarise(view[start:end])
                if summary.row.error:
                    summary = self._redacted(summary, block[start:end])
            except UNREADABLE as error:
                if not is_ended:
                    break
                if block[start:end].removeprefix(BOM).strip():
                    why = LOST if block.endswith(GAP, start, end) else why_unreadable(error)
                    self.damage.append(Damage(lines.current, lines.count + 1, why))
            else:
                index = len(self._starts)
                summary.row.locator = LineLocator(self._number, index)
                self._starts.append(offset + start)
                self._ends.append(offset + end)
                if self.task_period:
                    summary.task = (index + len(self.damage)) % self.task_period
                if place.step is not None:
                    summary.step, summary.kind = place.step, place.kind or summary.kind
                    summary.env = summary.env or place.env
                summaries.append(summary)
            if is_ended:
                lines.count += 1
            start = end
        lines.passed(block, start)
        return summaries

    def _redacted(self, summary: EpisodeSummary, line: bytes) -> EpisodeSummary:
        """An error may repeat a key, and each env's agents may have keys of their own."""
        format, redactor = self.format, self._redactor
        if summary.env not in self._envs_with_errors:
            self._envs_with_errors.add(summary.env)
            redactor.learn(format.secrets(format.parse(line)))
        return format.summarise(redactor.lines(line)) if redactor.is_in(line) else summary

    def size_of(self, index: int) -> int:
        return self._ends[index] - self._starts[index]

    def line(self, opened: IO[bytes], index: int) -> bytes:
        """A record's line, less any secret. Raises OSError."""
        opened.seek(self._starts[index])
        return self._redactor.lines(opened.read(self.size_of(index)))

    def messages(self, find_lines: LineFinder) -> Iterator[FoundMessage | None]:
        """Raises OSError or Replaced."""
        offset = 0
        with self.lines.reopened() as opened:
            opened.seek(0)
            for block in blocks(opened):
                if isinstance(block, int):
                    offset += block
                    continue
                for position in find_lines(block):
                    if (index := self._record_at(offset + position)) is None:
                        continue
                    line = block[self._starts[index] - offset : self._ends[index] - offset]
                    with suppress(*UNREADABLE):
                        record = self.format.parse(self._redactor.lines(line))
                        for agent, number, message in self.format.messages(record):
                            yield FoundMessage(self.rows[index], agent, number, message)
                offset += len(block)
                yield None

    def _record_at(self, offset: int) -> int | None:
        """None within a bad line, or a record that a later one has replaced."""
        index = bisect_right(self._starts, offset) - 1
        if index < 0 or offset >= self._ends[index]:
            return None
        return index if self.rows[index].locator == LineLocator(self._number, index) else None
