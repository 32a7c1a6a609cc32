"""Sorting millions of numbers a little at a time, so that a screen can go on drawing."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import chain, islice, zip_longest
from math import inf

from vf_engine.read.analysis.results import Steps

_VALUES_A_STEP = 50_000


def sorted_known(values: Iterable[float | None], size: int = _VALUES_A_STEP) -> Steps[list[float]]:
    """Runs of `size` are sorted alone, and then merged one range of values at a time."""
    runs, waiting = list[list[float]](), iter(values)
    while some := [*islice(waiting, size)]:
        runs.append(sorted([value for value in some if value is not None]))
        yield
    marks = sorted(value for run in runs for value in run[:: max(1, size // len(runs))])
    merged: list[float] = []
    lows = [-inf, *marks[len(runs) :: len(runs) or 1]]
    for low, high in zip_longest(lows, lows[1:]):
        ends = (len(run) if high is None else bisect_left(run, high) for run in runs)
        parts = (run[bisect_left(run, low) : end] for run, end in zip(runs, ends, strict=True))
        merged += sorted(chain.from_iterable(parts))
        yield
    return merged
