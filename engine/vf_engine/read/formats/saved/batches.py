"""Summarising a file's lines, in a form that another process, or the cache, can hand over."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from vf_engine.read.formats.jsonl.compressed import GAP, LOST, Frame
from vf_engine.read.formats.jsonl.files import TOO_LONG, Stretch
from vf_engine.read.formats.jsonl.parsing import BOM, UNREADABLE, why_unreadable
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.record_format import RecordFormat

_BATCH_BYTES = 2 << 20
_BATCH_LINES = 500


class BadLine(NamedTuple):
    line: int
    """Of the batch, from 0."""
    offset: int
    why: str


class Batch(Struct, array_like=True):
    """Of consecutive lines."""

    end: int
    """Where the next line starts, in uncompressed bytes."""
    lines: int = 0
    summaries: list[EpisodeSummary] = []
    starts: list[int] = []
    ends: list[int] = []
    """Of each summary's line."""
    failures: list[list[int]] = []
    """The summaries that have an error, with those that have the same one together. An error may
    repeat a key, so it is left out, and is read again by whoever knows the keys."""
    bad_lines: list[BadLine] = []
    frames: list[Frame] = []
    """Those of a compressed file that were met since the last batch."""


class Batcher:
    def __init__(self, format: RecordFormat, offset: int) -> None:
        self._summarise = format.summarise
        self._batch = Batch(offset)
        self._failures: dict[object, list[int]] = {}

    @property
    def lines(self) -> int:
        return self._batch.lines

    def add(self, block: bytes | int) -> None:
        """A last line with no LF counts if it is whole, and is waited for if it isn't."""
        batch = self._batch
        if isinstance(block, int):
            batch.bad_lines.append(BadLine(batch.lines, batch.end, TOO_LONG))
            batch.end, batch.lines = batch.end + block, batch.lines + 1
            return
        summarise, view, offset, start = self._summarise, memoryview(block), batch.end, 0
        while start < len(block):
            newline = block.find(b"\n", start)
            is_ended = newline >= 0
            end = newline + 1 if is_ended else len(block)
            try:
                summary = summarise(view[start:end])
            except UNREADABLE as error:
                if not is_ended:
                    break
                if block[start:end].removeprefix(BOM).strip():
                    why = LOST if block.endswith(GAP, start, end) else why_unreadable(error)
                    batch.bad_lines.append(BadLine(batch.lines, offset + start, why))
            else:
                if (row := summary.row).error:
                    alike = self._failures.setdefault((summary.env, row.error, row.stops), [])
                    alike.append(len(batch.summaries))
                    row.error, row.stops = None, ()
                batch.summaries.append(summary)
                batch.starts.append(offset + start)
                batch.ends.append(offset + end)
            batch.lines += is_ended
            start = end
        batch.end = offset + start

    def take(self) -> Batch:
        batch, self._batch = self._batch, Batch(self._batch.end)
        batch.failures, self._failures = list(self._failures.values()), {}
        return batch


def batch_of(block: bytes | int, offset: int, format: RecordFormat) -> Batch:
    batcher = Batcher(format, offset)
    batcher.add(block)
    return batcher.take()


def batches_in(stretch: Stretch, format: RecordFormat) -> Iterator[Batch]:
    """Raises OSError or Replaced."""
    frames: list[Frame] = []
    with stretch.opened(frames) as (offset, blocks):
        batcher, size, told = Batcher(format, offset), 0, 0
        for block in blocks:
            batcher.add(block)
            size += block if isinstance(block, int) else len(block)
            if batcher.lines >= _BATCH_LINES or size >= _BATCH_BYTES:
                batch = batcher.take()
                batch.frames, told, size = frames[told:], len(frames), 0
                yield batch
            if isinstance(block, bytes) and block and not block.endswith(b"\n"):
                # What is read next would be the rest of that line.
                break
        if size:
            batch = batcher.take()
            batch.frames = frames[told:]
            yield batch
