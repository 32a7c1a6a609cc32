"""How long a run has left, from the episodes that have ended and those that have not.

Quick episodes end first, so early on their mean is far too low. An episode in flight is a
censored observation: it lasts at least its age. The Kaplan-Meier estimate uses both kinds.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from math import exp, inf, log

_STEP = 1.05
"""Durations are counted in bins of this ratio, so the work doesn't grow with the run."""
_SHORTEST_SECONDS = 0.001
_FEWEST_ENDED = 3
_MOST_UNSEEN = 0.1
"""While a larger share of episodes outlasts all that has been seen, there is no telling."""
_FEW_UNSEEN = 0.02
"""Up to this share, they are taken to last as long again."""
_RECENT = 0.7
"""Endings past this part of the longest time seen show how the longer ones will end."""
_TAIL_ENDINGS = 8
_HALVINGS = 16


def _binned(seconds: float) -> float:
    return _STEP ** round(log(max(seconds, _SHORTEST_SECONDS), _STEP))


class Durations:
    """Of the episodes that have ended."""

    def __init__(self) -> None:
        self.counts: Counter[float] = Counter()

    def add(self, seconds: float) -> None:
        self.counts[_binned(seconds)] += 1


class _Survival:
    """The share of episodes that last longer than each time."""

    def __init__(self, ended: Counter[float], flying: Counter[float]) -> None:
        self._times, self._shares = [0.0], [1.0]
        self._areas = [0.0]
        """Under the curve, up to each time."""
        at_risk = ended.total() + flying.total()
        for time in sorted(ended.keys() | flying.keys()):
            self._areas.append(self._areas[-1] + self._shares[-1] * (time - self._times[-1]))
            self._shares.append(self._shares[-1] * (1 - ended[time] / at_risk))
            self._times.append(time)
            at_risk -= ended[time] + flying[time]
        self.longest, self.unseen = self._times[-1], self._shares[-1]
        self.tail = self._tail_seconds(ended, flying)
        """How much longer than `longest` the unseen ones last on average; inf where unknown."""

    def _tail_seconds(self, ended: Counter[float], flying: Counter[float]) -> float:
        if self.unseen <= _FEW_UNSEEN:
            return self.longest
        if self.unseen > _MOST_UNSEEN:
            return inf
        # The rate of the last few endings is carried on.
        endings, since = 0, self.longest
        for time in sorted(ended, reverse=True):
            if endings >= _TAIL_ENDINGS or time <= _RECENT * self.longest:
                break
            endings, since = endings + ended[time], time / _STEP
        if endings < _FEWEST_ENDED:
            return inf
        lived = sum((t - since) * count for t, count in (ended + flying).items() if t > since)
        return lived / endings

    def share(self, time: float) -> float:
        if time > self.longest:
            return self.unseen * exp((self.longest - time) / self.tail)
        return self._shares[bisect_right(self._times, time) - 1]

    def mean_left(self, age: float) -> float:
        """For 0, or the age of an episode in flight."""
        place = bisect_right(self._times, age) - 1
        area = self._areas[-1] - self._areas[place] + self.unseen * self.tail
        return area / self._shares[place]

    def last_left(self, ages: Counter[float]) -> float:
        """The median time until the last of these has ended."""
        low, high = 0.0, self.longest + self.tail * (1 + log(ages.total()))
        chances = [(age, count / self.share(age)) for age, count in ages.items()]
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            # They end independently, so the number still going is about Poisson.
            if sum(weight * self.share(age + middle) for age, weight in chances) > log(2):
                low = middle
            else:
                high = middle
        return high


def seconds_left(durations: Durations, ages: Iterable[float], queued: int) -> float | None:
    """`ages` are of the episodes in flight. None while there is no telling."""
    flying = Counter(map(_binned, ages))
    if not flying or durations.counts.total() < _FEWEST_ENDED:
        return None
    survival, slots = _Survival(durations.counts, flying), flying.total()
    if survival.tail == inf:
        return None
    mean = survival.mean_left(0.0)
    rests = sorted(map(survival.mean_left, flying.elements()))
    busy = (queued * mean + sum(rests)) / slots
    estimates = [busy, survival.last_left(flying)]
    if queued:
        # Episodes of like length go in waves, and a last wave that is part empty takes as long.
        waves, slot = divmod(queued - 1, slots)
        estimates.append(rests[slot] + (waves + 1) * mean)
        # Of unlike ones, the run waits for the slowest that starts last.
        last_wave = survival.last_left(Counter({0.0: min(queued, slots)}))
        estimates.append(max(0.0, busy - mean) + last_wave)
    return max(estimates)
