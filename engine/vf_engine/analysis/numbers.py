"""Estimates. A task's rollouts are alike, so tasks are what is counted as independent."""

from collections.abc import Sequence
from math import atan, comb, cos, fsum, pi, sin, sqrt

CONFIDENCE = 0.95
PASS_MARK = 0.5
"""A reward of at least this is a pass, as in verifiers."""
_NORMAL = 1.959963984540054
_EXACT_DEGREES = 200

Interval = tuple[float, float]


def mean(values: Sequence[float]) -> float | None:
    return fsum(values) / len(values) if values else None


def percentile(ordered: Sequence[float], share: float) -> float:
    """Interpolated between the two nearest values."""
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * part


def _t_coverage(t: float, degrees: int) -> float:
    """The chance that Student's t lies within ±t, from its finite series in cos θ."""
    angle = atan(t / sqrt(degrees))
    is_odd = degrees % 2
    term, total = cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + sin(angle) * total) * 2 / pi if is_odd else sin(angle) * total


def t_quantile(degrees: int) -> float:
    """For an interval of CONFIDENCE. The statistics module has no t distribution."""
    if degrees > _EXACT_DEGREES:
        return _NORMAL + (_NORMAL**3 + _NORMAL) / (4 * degrees)
    low, high = _NORMAL, 13.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _t_coverage(middle, degrees) < CONFIDENCE else (low, middle)
    return low


def clustered_interval(clusters: Sequence[Sequence[float]]) -> Interval | None:
    """For the mean of all the values, with a cluster-robust standard error."""
    if (count := len(clusters)) < 2:
        return None
    sums, sizes = [*map(fsum, clusters)], [*map(len, clusters)]
    size = sum(sizes)
    centre = fsum(sums) / size
    residuals = [total - centre * members for total, members in zip(sums, sizes, strict=True)]
    error = sqrt(count / (count - 1) * fsum([each * each for each in residuals])) / size
    margin = t_quantile(count - 1) * error
    return centre - margin, centre + margin


def pass_rates(rollouts: int, passes: int, k: int) -> tuple[float, float]:
    """The unbiased chances that any, and that all, of k rollouts pass."""
    draws = comb(rollouts, k)
    return 1 - comb(rollouts - passes, k) / draws, comb(passes, k) / draws
