"""Keeping the features that chance can't explain, and merging those that say the same."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import erfc, sqrt
from typing import TypeVar

from vf_engine.read.analysis.findings.design import Design
from vf_engine.read.analysis.findings.features import Family, Feature, Wording, negated
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.results import Steps
from vf_engine.read.store.rows import Row

T = TypeVar("T")
_NORMAL_ERROR = 300
"""How many times too high the normal curve may put a chance."""
_SAME = 0.7
"""The share of two features' episodes that both must have, to be one finding."""
_OWN_Z = 2.5
"""What a feature must have left, beyond the stronger ones."""
_MOST = 10
_MOST_OF_A_FIELD = 4
_MOST_TRIED = 300
_MOST_ALSO = 3
_COMMON = 0.8


@dataclass(eq=False)
class Standout:
    feature: Feature
    z: float
    limit: float
    """The chance that it had to be under."""
    wording: Wording
    is_opposite: bool
    """The wording is of the episodes that lack the feature."""
    merged: list[Feature] = field(default_factory=list)

    @property
    def is_higher(self) -> bool:
        """Whether the episodes that its wording names have the higher outcomes."""
        return (self.z > 0) != self.is_opposite

    @property
    def also(self) -> list[str]:
        own = self.wording.term
        terms = dict.fromkeys(feature.wording().term for feature in self.merged)
        others = [t for t in terms if t.name != own.name or t.value not in own.value]
        return [str(term) for term in others][:_MOST_ALSO]

    def holds(self, design: Design, sample: Sample, found: set[Row]) -> bool:
        """Of the episodes that its filter finds, which may be more than the sample showed: the
        filter also reads judges, abandoned attempts and the middle of long texts."""
        places = enumerate(sample.episodes)
        units = design.units_of(at for at, e in places if (e.row in found) != self.is_opposite)
        z = design.z(units)
        return z is not None and z * self.z > 0 and design.chance(units) <= 10 * self.limit


def standing_out(
    design: Design, families: Sequence[Family], size: int, *, explains_at_most: float = 1.0
) -> Steps[list[Standout]]:
    """Strongest first. If nothing goes with the outcome, the chance of getting any is about the
    sum of the families' allowances. `size` is the sample's."""
    if not len(design):
        return []
    candidates: list[tuple[Feature, float, float]] = []
    for family in families:
        candidates += yield from _promising(design, family)
    # A feature that few have is a plainer finding than its opposite.
    candidates.sort(key=lambda c: -abs(c[1]) * (c[0].preference - len(c[0].episodes) / size / 20))
    chosen: dict[Standout, set[int]] = {}
    fields: Counter[str] = Counter()
    tried = 0
    for feature, z, limit in candidates:
        yield
        episodes = set(feature.episodes)
        if twin := next((s for s, own in chosen.items() if are_same(episodes, own, size)), None):
            is_alike = (twin.z * z > 0) != twin.is_opposite
            alike = sum(each.field == feature.field for each in (twin.feature, *twin.merged))
            if is_alike and alike < (1 if feature.is_threshold else 3):
                twin.merged.append(feature)
            continue
        units = design.units_of(episodes)
        if (
            fields[feature.field] >= (1 if feature.is_threshold else _MOST_OF_A_FIELD)
            or len(chosen) >= _MOST
            or design.unexplained_z(units) * (1 if z > 0 else -1) < _OWN_Z
            or (tried := tried + 1) > _MOST_TRIED
            or design.chance(units) > limit
        ):
            continue
        wording = feature.wording()
        is_opposite = bool(wording.opposite) and len(episodes) > _COMMON * size
        wording = negated(wording) if is_opposite else wording
        chosen[Standout(feature, z, limit, wording, is_opposite)] = episodes
        fields[feature.field] += 1
        # Long replies hold more of every word, so all of a length is taken out, not one cut of it.
        cuts = [f for f, _, _ in candidates if f.is_threshold and f.field == feature.field]
        for each in dict.fromkeys([feature, *cuts]):
            design.explain(design.units_of(each.episodes), at_most=explains_at_most)
            yield
    return list(chosen)


def _promising(design: Design, family: Family) -> Steps[list[tuple[Feature, float, float]]]:
    """Each with its z, and the chance that it must be under: Bonferroni's share of the allowance.
    As in Tarone's method, a feature too rare ever to reach its share takes none."""
    testable: list[tuple[float, Feature, float]] = []
    for count, feature in enumerate(family.features):
        units = design.units_of(feature.episodes)
        if (z := design.z(units)) is not None:
            testable.append((design.best_chance(units), feature, z))
        if not count % 20:
            yield
    testable.sort(key=lambda each: each[0])
    ranked = enumerate(testable, 1)
    tested = sum([best <= family.allowance / rank for rank, (best, _, _) in ranked])
    limit = family.allowance / max(1, tested)
    rough = min(0.05, limit * _NORMAL_ERROR)
    return [(f, z, limit) for _, f, z in testable[:tested] if erfc(abs(z) / sqrt(2)) <= rough]


def are_same(one: set[T], other: set[T], size: int) -> bool:
    """Each is taken as whichever is fewer: those that have it, or those that don't."""
    both, first, second = len(one & other), len(one), len(other)
    if first > size / 2:
        first, both = size - first, second - both
    for shared, count in ((both, second), (first - both, size - second)):
        if shared >= _SAME * (first + count - shared):
            return True
    return False
