"""Reading something of many episodes: in this process, on every core, or from the cache."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from vf_engine.read import parallel
from vf_engine.read.disk_cache import CacheEntry, prune
from vf_engine.read.packing import Packer, stable_hash
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row

T = TypeVar("T")
Read = Callable[[Sequence[Row]], Iterable[T]]
"""Gives one value for each row."""
_ROWS_A_MESSAGE = 500


def is_large(reader: RunReader, rows: Sequence[Row]) -> bool:
    """Whether a pass over them is shared out and cached."""
    return reader.shared_bytes * len(rows) >= parallel.WORTH_BYTES * max(1, len(reader.store.rows))


def pass_over(
    reader: RunReader, rows: Sequence[Row], read: Read[T], kind: Any, name: str | None = None
) -> Iterator[list[T]]:
    """The values in order, some at a time. An empty list is a moment to pause at. `kind` is the
    type of a value, or None if it can't be packed. Only a pass with a `name` is cached, so give
    none to one whose values hold text."""
    if kind is None or not is_large(reader, rows):
        return ([value] for value in read(rows))
    packer: Packer[list[T]] = Packer(list[kind])
    if name is None or (version := reader.version()) is None:
        return _in_parallel(reader, rows, read, packer, None)
    name = f"{name} {stable_hash(array('q', [row.number for row in rows]).tobytes())}"
    # What is hidden in a transcript decides what matches in it.
    version += reader.redactor.digest.hex()
    entry = CacheEntry(reader.path, name, version, packer, reader.redactor)
    return entry.load() or _in_parallel(reader, rows, read, packer, entry)


def _in_parallel(
    reader: RunReader,
    rows: Sequence[Row],
    read: Read[T],
    packer: Packer[list[T]],
    entry: CacheEntry[list[T]] | None,
) -> Iterator[list[T]]:
    size = max(1, parallel.PART_BYTES * len(reader.store.rows) // reader.shared_bytes)
    parts = [rows[start : start + size] for start in range(0, len(rows), size)]

    def pieces(values: Iterator[T], count: int) -> Iterator[list[T]]:
        for start in range(0, count, _ROWS_A_MESSAGE):
            errors = reader.read_errors
            piece = list(islice(values, min(_ROWS_A_MESSAGE, count - start)))
            if job.is_fork and reader.read_errors != errors:
                raise OSError("it is left to the parent, and so is not cached")
            yield piece

    def work(some: Sequence[Sequence[Row]]) -> Iterator[Iterable[list[T]]]:
        # All in one go, since a gzip file can't be entered in its middle.
        values = iter(read(list(chain.from_iterable(some))))
        return (pieces(values, len(part)) for part in some)

    job = parallel.ParallelJob(work, parts, packer)
    yield from (values or [] for values in job.run(entry))
    if entry and reader.version():
        yield []
        entry.save()
        prune()
        yield []
