"""Charts: a curve's lines for each run, kind and env, kept level with the runs."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.curves.axis import Axis, Bin, Bins
from vf_engine.read.analysis.curves.kinds import DEFAULT_CURVES, Curve, Sums, Unit
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import NOTHING, Scope
from vf_engine.read.analysis.terms import Term
from vf_engine.read.reader import RunReader

_MOST_VALUES = 5
_USUAL_METRICS = (
    ("loss/mean", "loss"),
    ("entropy/all/mean", "entropy/mean", "entropy"),
    ("mismatch_kl/all/mean", "mismatch_kl/mean", "kl/mean", "kl"),
    ("perf/throughput", "throughput"),
)
"""Each by the names that it has gone by."""


class Point(NamedTuple):
    place: int
    value: float
    count: int  # type: ignore[assignment]
    """Of the episodes, or groups, that it is the mean of. 0 for a trainer's metric."""


@dataclass
class Series:
    run: str
    kind: str
    env: str
    points: list[Point]
    value: str = ""
    """Of a field that has texts, the one whose share this is."""

    def mean_between(self, first: int, last: int) -> float | None:
        start = bisect_left(self.points, first, key=lambda point: point.place)
        some = self.points[start : bisect_right(self.points, last, key=lambda point: point.place)]
        weight = sum(point.count or 1 for point in some)
        return sum(point.value * (point.count or 1) for point in some) / weight if some else None

    def smoothed(self, window: int) -> list[Point]:
        """Each point as the mean of those within half the window of it, by their counts."""
        if window <= 1:
            return self.points
        places = [point.place for point in self.points]
        weights = [0, *accumulate(point.count or 1 for point in self.points)]
        totals = [0.0, *accumulate(point.value * (point.count or 1) for point in self.points)]
        points = []
        for point in self.points:
            low = bisect_left(places, point.place - window // 2)
            high = bisect_right(places, point.place + window // 2)
            value = (totals[high] - totals[low]) / (weights[high] - weights[low])
            points.append(Point(point.place, value, point.count))
        return points


@dataclass(eq=False)
class Chart:
    name: str
    unit: Unit = "amount"
    series: list[Series] = field(default_factory=list)
    terms: Sequence[Term] = ()
    """Where it is a share, those that find the episodes that it counts."""
    problem: str | None = None


def default_curves(readers: Sequence[RunReader]) -> list[str]:
    logged = {name for reader in readers for name in reader.trainer.metrics}
    usual = (next((name for name in names if name in logged), None) for names in _USUAL_METRICS)
    return [*DEFAULT_CURVES, *filter(None, usual)]


class RunCurves:
    """Of one run. It works out again only the bins that have changed."""

    def __init__(self, reader: RunReader, name: str) -> None:
        self.reader, self.name = reader, name
        self._bins: Bins | None = None
        self._restarts = reader.restarts
        self._sums: dict[str, tuple[Hashable, dict[Bin, tuple[int, Sums]]]] = {}

    def chart(self, name: str, axis: Axis, where: Sequence[Term], scope: Scope) -> Steps[Chart]:
        """Raises InputError or OSError."""
        if logged := self.reader.trainer.metrics.get(name):
            points = [Point(step, logged[step], 0) for step in sorted(logged)]
            series = [Series(self.name, "", "", points)] if axis.field == "step" else []
            return Chart(name, "amount", series)
        curve = Curve.named(name)
        sums = yield from self._summed(curve, axis, where, scope)
        unit = "share" if any(each.is_share for each in sums.values()) else curve.unit
        return Chart(name, unit, self._series(sums), curve.terms if curve.is_filter else ())

    def _summed(
        self, curve: Curve, axis: Axis, where: Sequence[Term], scope: Scope
    ) -> Steps[dict[Bin, Sums]]:
        if not self._bins or (self._bins.axis, self._restarts) != (axis, self.reader.restarts):
            self._bins, self._restarts = Bins(scope.store, axis), self.reader.restarts
        bins = self._bins
        yield from bins.catch_up()
        # Whether an episode was left out of training is known only once a later batch has gone.
        shipped = "trained" in {term.name for term in (*where, *curve.terms)}
        asked = tuple(where), scope.labels.version, scope.notes.version
        asked_now = *asked, shipped and scope.store.last_shipped
        was_asked, old = self._sums.get(curve.name, (None, {}))
        old = old if was_asked == asked_now else {}
        kept = {b: old[b] for b in bins.all.values() if b in old and old[b][0] == b.version}
        self._sums[curve.name] = asked_now, kept
        if due := [bin for bin in bins.all.values() if bin not in kept]:
            if (needs := curve.needs | filters.needs(where)) != NOTHING:
                rows = sorted((row for bin in due for row in bin.rows), key=lambda row: row.number)
                yield from needs.meet(scope, rows if kept else None)
            summarise, passes = curve.summariser(scope, bins), filters.test_of(where, scope)
            for bin in due:
                chosen = [*filter(passes, bin.rows)] if where else [*bin.rows]
                kept[bin] = bin.version, summarise(chosen)
                yield
        return {bin: sums for bin, (_, sums) in kept.items() if sums.count}

    def _series(self, sums: dict[Bin, Sums]) -> list[Series]:
        seen = Counter[str]()
        for each in sums.values():
            for value, total in each.totals.items():
                seen[value] += int(total) if value else 1
        lines: dict[tuple[str, str, str], list[Point]] = defaultdict(list)
        for value, _ in seen.most_common(_MOST_VALUES):
            for bin, each in sums.items():
                mean = each.totals.get(value, 0) / each.count
                lines[bin.kind, bin.env, value].append(Point(bin.place, mean, each.count))
        return [
            Series(self.name, kind, env, sorted(lines[kind, env, value]), value)
            for kind, env, value in sorted(lines, key=lambda key: (key[0] == "eval", key))
        ]

    def sketch(self, name: str) -> Chart:
        """What can be drawn before the episodes have been read."""
        lines: dict[str, list[Point]] = defaultdict(list)
        for (env, step), sums in sorted(self.reader.trainer.sketch.items()):
            total, count = {
                "reward": (sums.reward, sums.scored),
                "truncated": (sums.truncated, sums.episodes),
                "failed": (sums.failed, sums.episodes),
            }.get(name, (0, 0))
            if count:
                lines[env].append(Point(step, total / count, count))
        series = [Series(self.name, "train", env, points) for env, points in lines.items()]
        return Chart(name, "score" if name == "reward" else "share", series)


def overlaid(
    runs: Sequence[tuple[RunCurves, Scope]], name: str, axis: Axis, where: Sequence[Term]
) -> Steps[Chart]:
    """One chart of them all. It has a problem only if no run has such a curve."""
    charts, problem = [], None
    for curves, scope in runs:
        try:
            charts.append((yield from curves.chart(name, axis, where, scope)))
        except (InputError, OSError) as error:
            problem = problem or str(error)
    return joined(name, charts) if charts else Chart(name, problem=problem)


def joined(name: str, charts: Sequence[Chart]) -> Chart:
    first = next((chart for chart in charts if chart.series), charts[0])
    return Chart(name, first.unit, [each for c in charts for each in c.series], first.terms)


def run_names(readers: Sequence[RunReader]) -> list[str]:
    """By their paths, where their names are the same."""
    names = [reader.store.started.name for reader in readers]
    return names if len(set(names)) == len(names) else [reader.shown for reader in readers]
