"""What features are held against: an outcome for each unit, compared within strata.

A unit is an episode, or a whole task where its rollouts are not independent. The test asks how
often a feature would go so well with the outcome if outcomes were shuffled within each stratum.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from math import exp, fsum, log, sqrt
from typing import NamedTuple

from vf_engine.read.analysis.findings.tails import Values, chance_of_at_least

_LEVELS = 24


class Unit(NamedTuple):
    episodes: Sequence[int]
    """Their places in the sample. It has a feature if any of them has."""
    outcome: float
    stratum: Hashable


def ranks(values: Sequence[float]) -> list[float]:
    """From 0 to 1. Equal values share the middle of their ranks."""
    rank, below = {}, 0
    for value, times in sorted(Counter(values).items()):
        rank[value] = (below + times / 2) / len(values)
        below += times
    return [rank[value] for value in values]


def _surprise(values: Values) -> float:
    """In nats, of a unit having the rarer of its stratum's two extremes."""
    size = sum(times for _, times in values)
    # Each unit that is drawn makes the next less likely, unless it is one of a pair.
    return log(size / min(values[0][1], values[-1][1])) * (1 if size == 2 else 1.3)


class Design:
    def __init__(self, units: Sequence[Unit]) -> None:
        """Outcomes count by their ranks, so that one huge reward decides nothing."""
        levels = [round(rank * _LEVELS) / _LEVELS for rank in ranks([u.outcome for u in units])]
        strata: dict[Hashable, list[int]] = defaultdict(list)
        for place, unit in enumerate(units):
            strata[unit.stratum].append(place)
        self._unit_of: dict[int, int] = {}
        self._stratum_of: list[int] = []
        self._residuals: list[float] = []
        self._strata: list[range] = []
        self._values: list[Values] = []
        self._surprises: list[float] = []
        for places in strata.values():
            centre = fsum([levels[place] for place in places]) / len(places)
            residuals = [levels[place] - centre for place in places]
            # Where all are equal, nothing can go with the outcome.
            if max(residuals) > min(residuals):
                start = len(self._residuals)
                for number, place in enumerate(places, start):
                    self._unit_of |= dict.fromkeys(units[place].episodes, number)
                self._stratum_of += [len(self._strata)] * len(places)
                self._strata.append(range(start, start + len(places)))
                self._residuals += residuals
                self._values.append(tuple(sorted(Counter(residuals).items())))
                self._surprises += [_surprise(self._values[-1])] * len(places)
        self._unexplained = list(self._residuals)
        self._weights = self._weights_of(self._residuals)
        self._unexplained_weights = self._weights

    def __len__(self) -> int:
        return len(self._residuals)

    def units_of(self, episodes: Iterable[int]) -> set[int]:
        units = set(map(self._unit_of.get, episodes))
        units.discard(None)
        return units  # type: ignore[return-value]

    def _weights_of(self, residuals: list[float]) -> list[tuple[int, float]]:
        return [
            (size := len(units), fsum([residuals[unit] ** 2 for unit in units]) / size / (size - 1))
            for units in self._strata
        ]

    def _counts(self, units: set[int]) -> Counter[int]:
        return Counter(map(self._stratum_of.__getitem__, units))

    def _variance(self, units: set[int], weights: list[tuple[int, float]]) -> float:
        if len(weights) == 1:
            return len(units) * (weights[0][0] - len(units)) * weights[0][1]
        counts = self._counts(units).items()
        return sum([k * (weights[at][0] - k) * weights[at][1] for at, k in counts])

    def z(self, units: set[int]) -> float | None:
        """Above 0 where they have the higher outcomes. None if they split no stratum."""
        variance = self._variance(units, self._weights)
        return sum(map(self._residuals.__getitem__, units)) / sqrt(variance) if variance else None

    def best_chance(self, units: set[int]) -> float:
        """About the lowest that `chance` could be, wherever the outcomes fell."""
        return exp(-sum(map(self._surprises.__getitem__, units)))

    def chance(self, units: set[int]) -> float:
        """Of a difference as large, in either direction."""
        total = sum(map(self._residuals.__getitem__, units))
        if not (total and (variance := self._variance(units, self._weights))):
            return 1.0
        sign = 1 if total > 0 else -1
        draws = [
            (tuple((sign * value, times) for value, times in self._values[at]), count)
            for at, count in self._counts(units).items()
            if count < len(self._strata[at])
        ]
        return min(1.0, 2 * chance_of_at_least(abs(total), draws, variance))

    def unexplained_z(self, units: set[int]) -> float:
        """As `z`, of what the features that were passed to `explain` leave."""
        variance = self._variance(units, self._unexplained_weights)
        total = sum(map(self._unexplained.__getitem__, units))
        return total / sqrt(variance) if variance > 1e-12 else 0.0

    def explain(self, units: set[int], *, at_most: float = 1.0) -> None:
        """Unless the feature would account for more than that share of the variance."""
        gaps = [0.0] * len(self)
        for at, count in self._counts(units).items():
            for unit in self._strata[at]:
                gaps[unit] = (unit in units) - count / len(self._strata[at])
        if not (spread := fsum([gap * gap for gap in gaps])):
            return
        slope = sum(map(self._unexplained.__getitem__, units)) / spread
        if slope**2 * spread <= at_most * fsum([each**2 for each in self._residuals]) + 1e-9:
            pairs = zip(self._unexplained, gaps, strict=True)
            self._unexplained = [left - slope * gap for left, gap in pairs]
            self._unexplained_weights = self._weights_of(self._unexplained)
