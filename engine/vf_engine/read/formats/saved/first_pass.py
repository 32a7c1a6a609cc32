"""The first reading of a large run's files: on every core, or from the cache."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from vf_engine.read import parallel
from vf_engine.read.disk_cache import CacheEntry, prune
from vf_engine.read.formats.jsonl.files import Stamp, Stretch, stretches
from vf_engine.read.formats.saved.batches import Batch, batch_of, batches_in
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.record_format import RecordFormat
from vf_engine.read.formats.saved.results_file import ResultsFile
from vf_engine.read.packing import Packer
from vf_engine.redaction.redactor import Redactor

_PACKING = 5
"""About how much larger a compressed file of transcripts is once it is unpacked."""
_TABLES_OF_A_RUN = 16


class _Part(NamedTuple):
    file: ResultsFile
    stretch: Stretch

    @property
    def size(self) -> int:
        stamp, start, end = self.stretch
        return stamp.size * _PACKING if end is None else end - start


class _Plan(NamedTuple):
    stamp: Stamp
    batches: Iterator[Batch | None]


class FirstPass:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._packer: Packer[Batch] = Packer(Batch)
        self._parts: list[_Part] = []
        self._job = parallel.ParallelJob(_summarise, self._parts, self._packer)
        self._plans: dict[ResultsFile, _Plan] = {}
        self._has_saved = False

    def start(self, files: Sequence[ResultsFile]) -> Iterator[None]:
        """On files that have not been read. Whoever starts it must `close` it."""
        found: dict[ResultsFile, list[_Part]] = {}
        for file in files:
            with suppress(OSError):
                if some := stretches(file.lines.current, parallel.PART_BYTES):
                    found[file] = [_Part(file, stretch) for stretch in some]
            yield
        if sum(part.size for parts in found.values() for part in parts) < parallel.WORTH_BYTES:
            return
        for file, parts in found.items():
            stamp, entry = parts[0].stretch.stamp, None
            if file.is_unchanged:
                entry = CacheEntry(stamp.path, "rows", file.version, self._packer, self._redactor)
            batches: Iterator[Batch | None] | None = entry.load() if entry else None
            if batches is None:
                numbers = range(len(self._parts), len(self._parts) + len(parts))
                self._parts += parts
                batches = self._batches(file, numbers, entry)
            self._plans[file] = _Plan(stamp, batches)
            yield
        if self._parts:
            yield from self._job.start()

    def _batches(
        self, file: ResultsFile, parts: range, entry: CacheEntry[Batch] | None
    ) -> Iterator[Batch | None]:
        for part in parts:
            yield from self._job.results(part, entry)
        # The reason that a line is bad may quote it.
        if entry and file.is_unchanged and not file.damage:
            entry.save()
            self._has_saved = True

    def summaries(self, file: ResultsFile) -> Iterator[list[EpisodeSummary]]:
        """As `new_summaries`. Ask for the files in order."""
        if (plan := self._plans.pop(file, None)) and file.can_be_read_elsewhere():
            # If it has been sealed since, the rest is read from its compressed copy.
            with suppress(FileNotFoundError):
                yield from file.summaries_from(plan.batches, plan.stamp)
        if file.is_unread_table() and file.format.is_built_in and file.is_unchanged:
            yield from self._of_table(file)
        else:
            yield from file.new_summaries()

    def _of_table(self, file: ResultsFile) -> Iterator[list[EpisodeSummary]]:
        """Its rows are turned into lines here each time, which is the lesser part of the work.
        What is made of each block of lines may come from the cache."""
        entry = CacheEntry(file.lines.path, "table", file.version, self._packer, self._redactor)
        cached, is_new = entry.load() or iter(()), False

        def summarise(block: bytes | int, offset: int, format: RecordFormat) -> Batch:
            nonlocal is_new
            if batch := next(cached, None):
                return batch
            batch, is_new = batch_of(block, offset, format), True
            try:
                entry.add(packed := self._packer.pack(batch))
                self._packer.unpack(packed)
            except (TypeError, ValueError, OverflowError):
                entry.abandon()
            return batch

        yield from file.new_summaries(summarise)
        # A trainer saves a table for each step, so a run may be large while each of them is not.
        is_worth_it = file.lines.offset >= parallel.WORTH_BYTES // _TABLES_OF_A_RUN
        if is_new and is_worth_it and file.is_unchanged and not file.damage:
            entry.save()
            self._has_saved = True

    def close(self) -> None:
        self._job.close()
        if self._has_saved:
            prune()


def _summarise(parts: Sequence[_Part]) -> Iterator[Iterable[Batch]]:
    for file, stretch in parts:
        yield batches_in(stretch, file.format) if file.can_be_read_elsewhere() else ()
