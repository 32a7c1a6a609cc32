"""The chance of a sum as large as one that was seen, when units are drawn at random within strata.

The normal curve is far off in its tails when rewards are skewed, as with rare passes, and it is
the tails that decide among thousands of phrases. So this is a saddlepoint approximation.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from math import comb, erfc, exp, log, log1p, pi, sqrt

Values = tuple[tuple[float, int], ...]
"""A stratum's distinct values, less their mean, each with how many units have it."""
Draw = tuple[Values, int]
"""A stratum, and how many of its units are drawn."""

_EXACT_UP_TO = 16
_STEEPEST = 200.0
"""Values lie within -1 to 1, so no power of e overflows below this."""
_GOLDEN = (sqrt(5) - 1) / 2


def chance_of_at_least(total: float, draws: Iterable[Draw], variance: float) -> float:
    counted = Counter(draws).items()

    def cumulant(tilt: float) -> float:
        return sum(times * _cumulant(values, size, tilt) for (values, size), times in counted)

    def gain(tilt: float) -> float:
        return tilt * total - cumulant(tilt)

    tilt = _highest_point(gain, min(_STEEPEST, 6 * total / variance))
    height = gain(tilt)
    if height <= 0:
        return 1.0
    # Chernoff's bound, which is exact for the largest possible sum, where the rest fails.
    bound, step = exp(-height), tilt / 100
    curve = (cumulant(tilt + step) - 2 * cumulant(tilt) + cumulant(tilt - step)) / step**2
    if curve <= 0:
        return bound
    root = sqrt(2 * height)
    z = root + log(tilt * sqrt(curve) / root) / root
    return min(bound, erfc(z / sqrt(2)) / 2)


def _highest_point(height: Callable[[float], float], high: float) -> float:
    """Of a curve with one peak between 0 and `high`."""
    low = 0.0
    left, right = high * (1 - _GOLDEN), high * _GOLDEN
    at_left, at_right = height(left), height(right)
    for _ in range(12):
        if at_left < at_right:
            low, left, at_left = left, right, at_right
            at_right = height(right := low + (high - low) * _GOLDEN)
        else:
            high, right, at_right = right, left, at_left
            at_left = height(left := high - (high - low) * _GOLDEN)
    return (low + high) / 2


def _cumulant(values: Values, drawn: int, tilt: float) -> float:
    """The log of the mean of e^(tilt × sum), over every way to draw that many."""
    size = sum(times for _, times in values)
    if drawn > size / 2:
        # The values sum to 0, so those left behind have the opposite sum.
        drawn, tilt = size - drawn, -tilt
    top = max(tilt * value for value, _ in values)
    if size > _EXACT_UP_TO:
        return _large_cumulant(values, size, drawn, tilt)
    sums = [1.0] + [0.0] * drawn
    for value, times in values:
        weight = exp(max(tilt * value - top, -80.0))
        for _ in range(times):
            for count in range(drawn, 0, -1):
                sums[count] += sums[count - 1] * weight
    return log(sums[drawn] / comb(size, drawn)) + drawn * top


def _large_cumulant(values: Values, size: int, drawn: int, tilt: float) -> float:
    """As if each unit were drawn by the toss of a coin, given that so many came up."""
    part = drawn / size
    odds = log(part / (1 - part))
    low, high = odds - abs(tilt), odds + abs(tilt)
    for _ in range(20):
        shift = (low + high) / 2
        chances = [(1 / (1 + exp(-shift - tilt * value)), times) for value, times in values]
        if sum(chance * times for chance, times in chances) < drawn:
            low = shift
        else:
            high = shift
    spread = sum(chance * (1 - chance) * times for chance, times in chances)
    whole = sum(times * log1p(exp(shift + tilt * value)) for value, times in values)
    whole += size * log(1 - part) - drawn * (shift - odds)
    return whole - log(max(spread, 1 / (2 * pi)) / (drawn * (1 - part))) / 2
