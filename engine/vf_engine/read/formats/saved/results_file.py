"""One file of a run that has an episode on each line: its rows, and where their lines are."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from msgspec import Struct

from vf_engine.read.disk_cache import file_version
from vf_engine.read.formats.jsonl.files import FollowedFile, Replaced, Stamp
from vf_engine.read.formats.jsonl.parsing import UNREADABLE
from vf_engine.read.formats.jsonl.tables import Spool, TableFile, followed
from vf_engine.read.formats.saved.batches import Batch, batch_of
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.record_format import RecordFormat
from vf_engine.read.reader import Damage
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor

Identify = Callable[[Path], tuple[RecordFormat, bytes] | None]
"""Gives a file's format and its first record, once it has one. Raises InputError."""
_ReadBytes = Callable[[int, int], bytes]
"""From one offset to another."""


class PlacedFile(NamedTuple):
    """A file, and what its place in a training run says of its episodes."""

    path: Path
    step: int | None = None
    kind: str | None = None
    env: str | None = None
    is_guessed: bool = False
    """From its name alone, so a step that a record holds overrules it."""


class LineLocator(Struct, gc=False):
    """A row's locator. The offsets stay in the file's arrays, where they take less room."""

    file: int
    """Among the run's files."""
    index: int
    """Among the file's records."""


class ResultsFile:
    format: RecordFormat
    """Known once it has a record."""

    def __init__(
        self, number: int, place: PlacedFile, identify: Identify, redactor: Redactor, spool: Spool
    ) -> None:
        self._number = number
        self.lines = FollowedFile(place.path)
        self.version = file_version(self.lines.current) or ""
        """From before it was read. Empty if it had just been written."""
        self.rows: list[Row] = []
        """One for each record. An episode that was played again is here more than once."""
        self.damage: list[Damage] = []
        self.task_period: int | None = None
        self._place, self._identify, self._redactor, self._spool = place, identify, redactor, spool
        self._starts, self._ends = array("q"), array("q")
        self._is_identified = False
        self._envs_with_errors: set[str | None] = set()

    @property
    def is_unchanged(self) -> bool:
        return self.version == file_version(self.lines.current)

    def is_identified(self) -> bool:
        """Raises InputError or OSError."""
        if not self._is_identified:
            lines = followed(self._place.path, self._spool)
            if found := self._identify(lines.current):
                self.lines, self.format = lines, found[0]
                if self.format.task_period:
                    self.task_period = self.format.task_period(self.lines.current)
                self._is_identified = True
        return self._is_identified

    def is_unread_table(self) -> bool:
        """Raises InputError or OSError."""
        return self.is_identified() and type(self.lines) is TableFile and not self.lines.offset

    def can_be_read_elsewhere(self) -> bool:
        """A table's lines are in this process's spool. Raises InputError or OSError."""
        return self.is_identified() and self.format.is_built_in and type(self.lines) is FollowedFile

    def new_summaries(
        self, summarise: Callable[[bytes | int, int, RecordFormat], Batch] = batch_of
    ) -> Iterator[list[EpisodeSummary]]:
        """The caller adds each one's row to `rows`. Raises InputError, OSError or Replaced."""
        if not self.is_identified():
            return
        lines = self.lines
        for block in lines.new_blocks():
            offset = lines.offset
            batch = summarise(block, offset, self.format)
            if isinstance(block, int):
                self._take(batch, lambda _start, _end: b"")
                lines.skipped(block)
            else:
                summaries = self._take(batch, partial(_cut, block, offset))
                lines.passed(block, batch.end - offset)
                lines.count += batch.lines
                yield summaries

    def summaries_from(
        self, batches: Iterator[Batch | None], stamp: Stamp
    ) -> Iterator[list[EpisodeSummary]]:
        """As `new_summaries`, for the whole file as it was, which was read elsewhere."""
        lines = self.lines
        with lines.read_elsewhere(stamp) as file:
            for batch in batches:
                if batch is None:
                    yield []
                    continue
                lines.passed_to(batch.end, batch.frames, file)
                summaries = self._take(batch, partial(_read, file))
                lines.count += batch.lines
                yield summaries

    def _take(self, batch: Batch, read: _ReadBytes) -> list[EpisodeSummary]:
        summaries, place, first = batch.summaries, self._place, len(self._starts)
        for alike in batch.failures:
            line = read(batch.starts[alike[0]], batch.ends[alike[0]])
            failed = self._redacted(line, summaries[alike[0]].env)
            for index in alike:
                row = summaries[index].row
                row.error, row.stops = failed.row.error, failed.row.stops
        bad_offsets = [bad.offset for bad in batch.bad_lines]
        for index, summary in enumerate(summaries, first):
            summary.row.locator = LineLocator(self._number, index)
            if self.task_period:
                skipped = len(self.damage) + bisect_left(bad_offsets, batch.starts[index - first])
                summary.task = (index + skipped) % self.task_period
            if place.is_guessed:
                summary.step = place.step if summary.step is None else summary.step
                summary.kind = None if summary.step is None else place.kind
            elif place.step is not None:
                summary.step, summary.kind = place.step, place.kind or summary.kind
                summary.env = summary.env or place.env
        self._starts.extend(batch.starts)
        self._ends.extend(batch.ends)
        lines = self.lines
        self.damage += [
            Damage(lines.current, lines.count + bad.line + 1, bad.why) for bad in batch.bad_lines
        ]
        return summaries

    def _redacted(self, line: bytes, env: str | None) -> EpisodeSummary:
        """An error may repeat a key, and each env's agents may have keys of their own.
        Raises Replaced."""
        format, redactor = self.format, self._redactor
        try:
            if env not in self._envs_with_errors:
                self._envs_with_errors.add(env)
                redactor.learn(format.secrets(format.parse(line)))
            return format.summarise(redactor.lines(line))
        except UNREADABLE:
            # The same line could be read a moment ago.
            raise Replaced from None

    def size_of(self, index: int) -> int:
        return self._ends[index] - self._starts[index]

    def line(self, opened: IO[bytes], index: int) -> bytes:
        """A record's line, with any secret that it holds. Raises OSError."""
        return _read(opened, self._starts[index], self._ends[index])


def _cut(block: bytes, offset: int, start: int, end: int) -> bytes:
    return block[start - offset : end - offset]


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
