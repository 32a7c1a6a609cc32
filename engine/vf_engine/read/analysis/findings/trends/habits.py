"""Phrases, tools, stops and loops whose share rises or falls.

A group of rollouts counts once, by the share of it that has the feature, since they have a task
in common. If nothing changes, any group could have come at any step.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from math import log, sqrt

from vf_engine.read.analysis.findings.catalogue import Catalogue
from vf_engine.read.analysis.findings.features import Feature
from vf_engine.read.analysis.findings.leads import Lead
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.findings.screening import are_same
from vf_engine.read.analysis.findings.trends.changes import Shift, share_shift
from vf_engine.read.analysis.findings.trends.history import History, group_of, step_of
from vf_engine.read.analysis.results import Steps

_EVEN_CUTS = 10
_LEAST_CHANGE = 0.03
_MOST, _MOST_OF_A_FIELD, _MOST_ALSO = 8, 3, 3
_PHRASES = ("said", "thought", "result", "prompt")
_EXPLAINED = 0.7
"""A phrase is part of a stronger trend that would bring this much of its change with it."""
_RISING = 1.3
"""A new habit is plainer news than the old one that it drives out."""


class _Timeline:
    """A sample's groups, in stretches of steps."""

    def __init__(self, sample: Sample, history: History) -> None:
        self.sample = sample
        rows = {at: e.row for at, e in enumerate(sample.episodes) if history.holds(e.row)}
        steps = sorted({step_of(row) for row in rows.values()})
        self.cuts = [steps[place] for place in _cuts(len(steps))]
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for place, row in rows.items():
            groups[group_of(row)].append(place)
        self.group_of = {at: number for number, some in enumerate(groups.values()) for at in some}
        self._sizes = [len(some) for some in groups.values()]
        self._stretches = [bisect_right(self.cuts, step_of(rows[g[0]])) for g in groups.values()]
        counts = Counter(self._stretches)
        self.counts = [*accumulate(counts[stretch] for stretch in range(len(self.cuts) + 1))]
        self._least_spread = sum(1 / size for size in self._sizes) / max(1, len(groups))
        self._chars: dict[str, list[float]] = {}

    def _totals(self, feature: Feature) -> tuple[list[float], float]:
        """The running sum of its groups' shares, and the sum of their squares."""
        totals, squares = [0.0] * len(self.counts), 0.0
        for group, count in Counter(map(self.group_of.get, feature.episodes)).items():
            if group is not None:
                part = count / self._sizes[group]
                totals[self._stretches[group]] += part
                squares += part * part
        return [*accumulate(totals)], squares

    def change(self, feature: Feature, cut: int) -> float:
        totals, _ = self._totals(feature)
        some, size = totals[cut - 1], self.counts[cut - 1]
        return (totals[-1] - some) / (self.counts[-1] - size) - some / size

    def shift(self, feature: Feature) -> Shift | None:
        totals, squares = self._totals(feature)
        overall = totals[-1] / self.counts[-1]
        if not 0 < overall < 1 - 1e-9:
            return None
        spread = (squares / self.counts[-1] - overall**2) / (overall * (1 - overall))
        return share_shift(totals, self.counts, max(spread, self._least_spread))

    def is_length_alone(self, feature: Feature, shift: Shift) -> bool:
        """Longer texts hold more of every phrase, which is one trend and not hundreds."""
        if feature.field not in _PHRASES:
            return False
        chars, cut = self._running_chars(feature.field), shift.cut - 1
        sizes = self.counts[cut], self.counts[-1] - self.counts[cut]
        lengths = chars[cut] / sizes[0], (chars[-1] - chars[cut]) / sizes[1]
        rare, common = (0, 1) if shift.after > shift.before else (1, 0)
        if not lengths[rare] or (times := lengths[common] / lengths[rare]) < 1.1:
            return False
        shares = shift.before, shift.after
        # The most that the rarer share might really be, and what that would come to.
        most = min(1.0, shares[rare] + _margin(shares[rare], sizes[rare] / shift.spread))
        expected: float = 1 - (1 - most) ** times
        return shares[common] <= expected + _margin(expected, sizes[common] / shift.spread)

    def _running_chars(self, field: str) -> list[float]:
        if field not in self._chars:
            totals = [0.0] * len(self.counts)
            for place, group in self.group_of.items():
                chars = self.sample.episodes[place].words.texts[field]  # type: ignore[index]
                totals[self._stretches[group]] += len(chars) / self._sizes[group]
            self._chars[field] = [*accumulate(totals)]
        return self._chars[field]


def _margin(share: float, count: float) -> float:
    return 3.5 * sqrt(share * (1 - share) / count) + 6 / count


def _cuts(steps: int) -> list[int]:
    """Evenly, and more closely at each end, where a change has had few steps to show in."""
    near = {2, 3, 5, 8, 13, 21, 34, 55}
    even = {steps * part // _EVEN_CUTS for part in range(1, _EVEN_CUTS)}
    cuts = even | {cut for n in near if n < steps / _EVEN_CUTS or n < 9 for cut in (n, steps - n)}
    return sorted(cut for cut in cuts if 2 <= cut <= steps - 2)


@dataclass(eq=False)
class _Habit:
    feature: Feature
    shift: Shift
    episodes: set[int]
    merged: list[Feature]

    @property
    def rises(self) -> bool:
        return self.shift.after > self.shift.before


def habit_leads(sample: Sample, catalogue: Catalogue, history: History) -> Steps[list[Lead]]:
    timeline = _Timeline(sample, history)
    if not timeline.cuts:
        return []
    changing: list[tuple[Feature, Shift]] = []
    unproven: list[tuple[Feature, Shift]] = []
    for features, allowance in (*catalogue.of_rollouts, catalogue.prompts):
        # Lengths are tested as figures, in `drifts`.
        tested = [each for each in features if not each.is_threshold]
        least = log(max(1, len(tested)) * len(timeline.cuts) / allowance)
        for count, feature in enumerate(tested):
            if (shift := timeline.shift(feature)) and _is_large(shift):
                if shift.evidence > least and not timeline.is_length_alone(feature, shift):
                    changing.append((feature, shift))
                elif feature.field not in _PHRASES:
                    unproven.append((feature, shift))
            if not count % 10:
                yield
    for feature, shift in unproven:
        # A tool may be the plainer name for the episodes of a phrase that passed the test.
        own, size = set(feature.episodes), len(sample.episodes)
        if any(are_same(own, set(each.episodes), size) for each, _ in changing[:_MOST]):
            changing.append((feature, shift))
        yield
    leads = []
    for habit in (yield from _merged(changing, timeline)):
        term, words, _ = habit.feature.wording()
        others = dict.fromkeys(str(each.wording().term) for each in habit.merged)
        others.pop(str(term), None)
        describe = partial(history.share_trend, words, curve=str(term), rises=habit.rises)
        leads.append(Lead("trend", [term], sqrt(2 * habit.shift.evidence), describe, [*others]))
        yield
    return leads


def _is_large(shift: Shift) -> bool:
    return abs(shift.after - shift.before) >= _LEAST_CHANGE


def _merged(changing: Sequence[tuple[Feature, Shift]], timeline: _Timeline) -> Steps[list[_Habit]]:
    """A habit brings its phrases with it, and drives out those of the way that it replaced."""
    habits: list[_Habit] = []
    size = len(timeline.sample.episodes)
    for feature, shift in sorted(changing, key=lambda each: -_merit(*each)):
        new = _Habit(feature, shift, set(feature.episodes), [])
        if old := next((each for each in habits if _accounts_for(each, new, timeline)), None):
            is_new_field = all(each.field != feature.field for each in (old.feature, *old.merged))
            is_alike = old.rises == new.rises and are_same(old.episodes, new.episodes, size)
            if is_alike and is_new_field and len(old.merged) < _MOST_ALSO:
                old.merged.append(feature)
        elif len(habits) < _MOST and (
            sum(each.feature.field == feature.field for each in habits) < _MOST_OF_A_FIELD
        ):
            habits.append(new)
        yield
    return habits


def _merit(feature: Feature, shift: Shift) -> float:
    return shift.evidence * feature.preference**2 * (_RISING if shift.after > shift.before else 1)


def _accounts_for(old: _Habit, new: _Habit, timeline: _Timeline) -> bool:
    if are_same(old.episodes, new.episodes, len(timeline.sample.episodes)):
        return True
    if new.feature.field not in _PHRASES:
        return False
    counted = timeline.group_of.keys()
    having, own = counted & old.episodes, counted & new.episodes
    both = len(having & own)
    gap = both / len(having) - (len(own) - both) / (len(counted) - len(having))
    brought = gap * timeline.change(old.feature, new.shift.cut)
    return brought / (new.shift.after - new.shift.before) >= _EXPLAINED
