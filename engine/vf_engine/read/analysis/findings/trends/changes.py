"""Whether a figure changes over the steps by more than chance, and where the change begins."""

from collections.abc import Sequence
from itertools import accumulate
from math import log
from typing import NamedTuple

_LEAST_STEPS = 3
"""On each side of a change in a figure. One bad batch is no trend."""
_RAMP_GROWTH = 1.4


class Shift(NamedTuple):
    """The best place to cut a series in two."""

    evidence: float
    """In nats: chance alone gives as much about once in e to that power, at any one cut."""
    cut: int
    """The first place on its later side."""
    before: float
    after: float
    spread: float = 1.0


def share_shift(totals: Sequence[float], counts: Sequence[int], spread: float) -> Shift:
    """Of a share, from running sums at each cut, the last being the whole. Each unit is a group
    of rollouts, and `spread` is their variance as a part of that of coin tosses."""
    total, count = totals[-1], counts[-1]
    whole, best = _fit(total, count), Shift(0.0, 0, 0.0, 0.0)
    for cut in range(len(counts) - 1):
        some, size = totals[cut], counts[cut]
        evidence = (_fit(some, size) + _fit(total - some, count - size) - whole) / spread
        if evidence > best.evidence:
            best = Shift(evidence, cut + 1, some / size, (total - some) / (count - size), spread)
    return best


def _fit(some: float, count: int) -> float:
    """The log-likelihood of so many in so many, at their own rate."""
    rest = count - some
    if some < 1e-9 or rest < 1e-9:
        return 0.0
    return some * log(some / count) + rest * log(rest / count)


def level_shift(values: Sequence[float]) -> Shift:
    """Of a figure that has one value a step, against its own scatter from step to step."""
    size, best = len(values), Shift(0.0, 0, 0.0, 0.0)
    if size < 2 * _LEAST_STEPS:
        return best
    sums = [0.0, *accumulate(values)]
    scatter = sum((value - sums[-1] / size) ** 2 for value in values)
    if scatter < 1e-18:
        return best
    for cut in range(_LEAST_STEPS, size - _LEAST_STEPS + 1):
        before, after = sums[cut] / cut, (sums[-1] - sums[cut]) / (size - cut)
        explained = (after - before) ** 2 * cut * (size - cut) / size
        evidence = -(size - 2) / 2 * log(max(1e-9, 1 - explained / scatter))
        if evidence > best.evidence:
            best = Shift(evidence, cut, before, after)
    return best


class Ramp(NamedTuple):
    """Places in a series that is level, then moves, and then is level again."""

    onset: int
    """The first that has moved."""
    settled: int
    """The first of those that stand for where it has got to."""


def ramp_of(values: Sequence[float], weights: Sequence[float], *, rises: bool) -> Ramp:
    """By least squares. A cut would land halfway up a slow rise, long after it began."""
    size, moments = len(values), []
    for of_place, of_value in ((0, 0), (1, 0), (2, 0), (0, 1), (1, 1)):
        terms = (weights[at] * at**of_place * values[at] ** of_value for at in range(size))
        moments.append([0.0, *accumulate(terms)])
    w, wy = moments[0], moments[3]
    lengths = sorted({round(_RAMP_GROWTH**power) for power in range(40)})
    best, found = 0.0, Ramp(size - 1, size - 1)
    for foot in range(size - 1):
        for length in (each for each in lengths if each <= _RAMP_GROWTH * (size - foot)):
            # The shape is 0 up to `foot`, and 1 from `top`.
            low, top = foot + 1, min(size, foot + length)
            n, x, xx, y, xy = (each[top] - each[low] for each in moments)
            level, level_y = w[-1] - w[top], wy[-1] - wy[top]
            s = (x - foot * n) / length + level
            ss = (xx - 2 * foot * x + foot * foot * n) / length**2 + level
            covariance = (xy - foot * y) / length + level_y - s * wy[-1] / w[-1]
            variance = ss - s * s / w[-1]
            is_possible = variance > 1e-9 and (covariance > 0) == rises
            if is_possible and (explained := covariance**2 / variance) > best:
                best, found = explained, Ramp(low, max(low, min(top, size - _LEAST_STEPS)))
    base = wy[found.onset] / w[found.onset]
    later = range(found.onset, found.settled + 1)
    moved = (at for at in later if (values[at] - base) * (1 if rises else -1) > 1e-9)
    return found._replace(onset=next(moved, found.onset))
