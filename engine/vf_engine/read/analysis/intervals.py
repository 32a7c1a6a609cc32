"""95% intervals for a mean. A task's rollouts are alike, so tasks are what is independent.

A few tasks may all miss an outcome that is rare, and their spread then says nothing of it. So each
limit is found as if one more task had come out at that end of the scale (Gaffke's bound). For
pass or fail, that is the Clopper-Pearson interval; with many tasks, it nears the normal one.
"""

from collections.abc import Sequence
from itertools import chain
from math import fsum, sqrt

FEWEST_TASKS = 5
"""With fewer, an interval would span most of the scale, or rest on a guess at it."""
_Z = 1.959963984540054
"""The normal quantile that leaves 2.5% above it."""

Interval = tuple[float, float]


def mean_interval(tasks: Sequence[Sequence[float]], *, is_score: bool = True) -> Interval | None:
    """For the mean of all the tasks' values. Unlike a score, an amount such as a cost has no
    greatest value."""
    if len(tasks) < FEWEST_TASKS:
        return None
    values = [*chain.from_iterable(tasks)]
    scale = _score_scale(values) if is_score else None
    if scale is None:
        floor, ceiling = _open_scale(values)
        scale = (max(floor, 0.0) if min(values) >= 0 else floor), ceiling
    return _interval([fsum(task) / len(task) for task in tasks], [*map(len, tasks)], scale)


def difference_interval(
    deltas: Sequence[float], values: Sequence[float], *, is_score: bool = True
) -> Interval | None:
    """For the mean of one difference a task. `values` are the episodes' own, from both runs."""
    if len(deltas) < FEWEST_TASKS:
        return None
    if is_score and (scale := _score_scale(values)):
        floor, ceiling = scale
        scale = floor - ceiling, ceiling - floor
    elif any(deltas):
        scale = _open_scale(deltas)
    else:
        # Where no task changed, only the values themselves say how large a change could be.
        scale = -_reach(values), _reach(values)
    return _interval(deltas, [1] * len(deltas), scale)


def _score_scale(scores: Sequence[float]) -> Interval | None:
    """No run records the least and greatest possible score, so they are read from the scores.
    Beyond ±1, an extreme that several episodes share is taken for the end of the scale."""
    low, high = min(scores), max(scores)
    has_ceiling = high <= 1 or scores.count(high) > 1
    if not has_ceiling:
        return None
    if low >= 0 or scores.count(low) > 1:
        return min(low, 0.0), max(high, 1.0)
    return (-1.0, max(high, 1.0)) if low >= -1 else None


def _open_scale(values: Sequence[float]) -> Interval:
    """With no known ends, the next value may lie as far outside as the others are spread."""
    return min(values) - _reach(values), max(values) + _reach(values)


def _reach(values: Sequence[float]) -> float:
    return (max(values) - min(values)) or abs(values[0]) or 1.0


def _interval(means: Sequence[float], sizes: Sequence[int], scale: Interval) -> Interval:
    floor, ceiling = scale
    # The lower limit is the upper one of the mirror image. Adding 0.0 turns -0.0 into 0.0.
    low = -_upper_limit([-mean for mean in means], sizes, -floor) + 0.0
    return low, _upper_limit(means, sizes, ceiling)


def _upper_limit(means: Sequence[float], sizes: Sequence[int], ceiling: float) -> float:
    """A beta distribution is fitted to the mean of the tasks and one more at the ceiling."""
    least = min(means)
    if least >= ceiling:
        return max(least, ceiling)
    shares = [*((mean - least) / (ceiling - least) for mean in means), 1.0]
    # Large tasks move the mean most, so the added one is as large as an episode's task tends to be.
    weights = [*sizes, sum([size * size for size in sizes]) / sum(sizes)]
    total, count = fsum(weights), len(weights)
    centre = fsum([share * weight for share, weight in zip(shares, weights, strict=True)]) / total
    squares = fsum([((s - centre) * w) ** 2 for s, w in zip(shares, weights, strict=True)])
    variance = squares / total**2 * count / (count + 1)
    strength = centre * (1 - centre) / variance - 1
    share = _beta_limit(centre * strength, (1 - centre) * strength)
    return min(ceiling, least + share * (ceiling - least))


def _beta_limit(a: float, b: float) -> float:
    """The 97.5th percentile, by Paulson's cube-root approximation to the F distribution."""
    if min(a, b) < 2 / 3:
        # The approximation has no solution here, where the percentile is all but 1.
        return 1.0
    spread_a, spread_b = 1 / (9 * a), 1 / (9 * b)
    centre_a, centre_b = 1 - spread_a, 1 - spread_b
    margin = sqrt(spread_a * centre_b**2 + spread_b * centre_a**2 - _Z**2 * spread_a * spread_b)
    ratio = ((centre_a * centre_b + _Z * margin) / (centre_b**2 - _Z**2 * spread_b)) ** 3
    return a * ratio / (a * ratio + b)
