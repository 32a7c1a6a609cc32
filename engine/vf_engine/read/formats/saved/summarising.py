"""Summarising the many documents of a large run: on every core, or from the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from vf_engine.read import parallel
from vf_engine.read.disk_cache import CacheEntry
from vf_engine.read.packing import Packer

D = TypeVar("D")
T = TypeVar("T")
_AT_ONCE = 25


def summarised(
    documents: Sequence[D],
    summarise: Callable[[D], T],
    packer: Packer[list[T]],
    entry: CacheEntry[list[T]] | None,
) -> Iterator[list[T]]:
    """In order, some at a time. An empty list is a moment to pause at. The results are added to
    `entry`, which the caller saves if the files are still as they were."""

    def work(parts: Sequence[Sequence[D]]) -> Iterator[Iterable[list[T]]]:
        return ([[*map(summarise, part)]] for part in parts)

    parts = [documents[start : start + _AT_ONCE] for start in range(0, len(documents), _AT_ONCE)]
    return (values or [] for values in parallel.ParallelJob(work, parts, packer).run(entry))
