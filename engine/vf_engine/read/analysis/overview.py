"""A run's statistics. Each figure that stands for some episodes has the filter that finds them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from math import ceil, fsum
from typing import Any

from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.read.analysis.fields import Scope, field, spellings
from vf_engine.read.analysis.filters import Term, cause_of, spelled
from vf_engine.read.analysis.groups import VERDICTS, groups_holding, groups_of
from vf_engine.read.analysis.intervals import mean_interval
from vf_engine.read.analysis.numbers import PASS_MARK, mean, pass_rates, percentile
from vf_engine.read.store.measurements import Measure, Shape
from vf_engine.read.store.rows import Row

BINS = 10
PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
_MOST_STEPS = 20
"""Bars in one series. More steps than that are merged."""


def overview(rows: Sequence[Row], scope: Scope) -> Iterator[tuple[str, Any]]:
    """Of the finished ones among measured `rows`. The caller may pause after each section."""
    unfinished = sum([not row.is_finished for row in rows])
    rows = [row for row in rows if row.is_finished]
    yield "unfinished", unfinished
    yield from _rewards(rows, scope)
    yield "histogram", histogram(Counter(s for row in rows if (s := row.score) is not None))
    yield "over_time", _by_step(rows) if scope.store.cohorts else _by_time(rows, scope)
    yield "measures", _measures(rows)
    yield "outcomes", _outcomes(rows, scope)
    stops = Counter(chain.from_iterable(row.stops for row in rows))
    yield "stops", _counted(stops, "stop", ":")
    causes = Counter(cause_of(row.error or "?") for row in rows if row.standing == "failed")
    yield "causes", _counted(causes, "cause", "=")
    shapes = Counter(row.measurements.shape for row in rows if row.measurements)
    errors: Counter[str] = Counter()
    for shape, times in shapes.items():
        errors.update(dict.fromkeys(sorted(shape.errors), times))
    yield "errors", _counted(errors, "error", ":")
    yield "spend", _spend(rows, scope)
    facts = [row.measurements for row in rows if row.measurements]
    yield "ttft", _spread([*chain.from_iterable(each.first_tokens for each in facts)])
    yield "latency", _spread([*chain.from_iterable(each.latencies for each in facts)])
    for name in ("time", "turns", "tokens"):
        yield name, _spread([v for v in map(field(name, scope), rows) if v is not None])


def _rewards(rows: list[Row], scope: Scope) -> Iterator[tuple[str, Any]]:
    groups = groups_of(rows)
    # A verdict is on all of a task's rollouts, whichever of them a filter kept.
    is_filtered = len(rows) < scope.store.totals.episodes
    judged = groups_holding(scope.store.rows, rows) if is_filtered else groups
    verdicts = Counter(group.verdict for group in judged if group.rewards)
    yield "groups", {verdict: verdicts[verdict] for verdict in VERDICTS}
    sizes = Counter((len(g.rewards), sum([r >= PASS_MARK for r in g.rewards])) for g in groups)
    yield "pass_at_k", _pass_at_k(sizes)
    if rows and rows[0].cohort:
        groups = groups_of(rows, across_steps=True)
    tasks = [group.rewards for group in groups if group.rewards]
    rewards = [*chain.from_iterable(tasks)]
    failed = [row.reward or 0.0 for row in rows if row.standing == "failed"]
    figures = {
        "mean": mean(rewards),
        "scored": len(rewards),
        "tasks": len(tasks),
        "all_tasks": len(groups),
        "failed": len(failed),
        "mean_with_failed": mean(rewards + failed),
    }
    yield "reward", {**figures, "interval": mean_interval(tasks)}


def _pass_at_k(sizes: Counter[tuple[int, int]]) -> list[Json]:
    """`sizes` counts the groups by their scored rollouts and their passes."""
    scored = {rollouts for rollouts, _ in sizes} - {0}
    if not scored:
        return []
    powers = (2**power for power in range(max(scored).bit_length()))
    return [_rates_at(k, sizes) for k in sorted({*powers, min(scored), max(scored)})]


def _rates_at(k: int, sizes: Counter[tuple[int, int]]) -> Json:
    """Groups with under k rewards can't be left out: they are often the hard ones. With any, the
    rates are known only as a range, from their missing rollouts all failing to all passing."""

    def rates(*, missing_pass: bool) -> list[float]:
        sums = [0.0, 0.0]
        for (rollouts, passes), times in sizes.items():
            missing = max(0, k - rollouts)
            some, every = pass_rates(rollouts + missing, passes + missing * missing_pass, k)
            sums = [sums[0] + some * times, sums[1] + every * times]
        return [total / sizes.total() for total in sums]

    least, most = rates(missing_pass=False), rates(missing_pass=True)
    groups = sum(times for (rollouts, _), times in sizes.items() if rollouts >= k)
    is_whole = groups == sizes.total()
    return {
        "k": k,
        "pass": least[0] if is_whole else None,
        "pass_all": least[1] if is_whole else None,
        "pass_range": (least[0], most[0]),
        "pass_all_range": (least[1], most[1]),
        "groups": groups,
        "all_groups": sizes.total(),
    }


def _edges(low: float, high: float) -> list[float]:
    """Where each bin after the first begins, rounded so that a filter can say it."""
    inner = (low + (high / BINS - low / BINS) * step for step in range(1, BINS))
    return sorted({edge for each in inner if low < (edge := float(f"{each:.4g}")) <= high})


def _within(name: str, edges: list[float], index: int) -> list[Term]:
    lower = [Term(name, ">=", f"{edge:.15g}") for edge in edges[index - 1 : index] if index]
    return lower + [Term(name, "<", f"{edge:.15g}") for edge in edges[index : index + 1]]


def histogram(rewards: Counter[float]) -> list[Json]:
    """A bar for each value where there are few, else for each of some equal ranges."""
    merged: Counter[float] = Counter()
    for reward, times in rewards.items():
        merged[float(f"{reward:z.13g}")] += times
    if len(merged) <= BINS:
        return [
            {"low": v, "high": v, "count": merged[v], "filter": f"scored reward={v:.13g}"}
            for v in sorted(merged)
        ]
    low, high = min(rewards), max(rewards)
    edges, counts = _edges(low, high), Counter[int]()
    for reward, times in rewards.items():
        counts[bisect_right(edges, reward)] += times
    return [
        {
            "low": a,
            "high": b,
            "count": counts[n],
            "filter": spelled([Term("scored"), *_within("reward", edges, n)]),
        }
        for n, (a, b) in enumerate(pairwise([low, *edges, high]))
    ]


def _point(low: float, high: float, scores: list[float], terms: list[Term]) -> Json:
    figures = {"mean": mean(scores), "scored": len(scores)}
    return {"low": low, "high": high, **figures, "filter": spelled(terms)}


def _by_time(rows: list[Row], scope: Scope) -> list[Json]:
    ended = field("ended", scope)
    timed = [(t, s) for row in rows if (s := row.score) is not None and (t := ended(row))]
    if not timed:
        return []
    last = max(timed)[0]
    edges, bins = _edges(0, last), defaultdict(list)
    for time, score in timed:
        bins[bisect_right(edges, time)].append(score)
    points = [
        _point(low, high, bins[index], _within("ended", edges, index))
        for index, (low, high) in enumerate(pairwise([0, *edges, last]))
        if index in bins
    ]
    return [{"axis": "seconds", "points": points}]


def _by_step(rows: list[Row]) -> list[Json]:
    series: dict[tuple[str, str], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.cohort and row.cohort.step is not None and (score := row.score) is not None:
            series[row.cohort[:2]][row.cohort.step].append(score)
    charts = []
    for (env, kind), by_step in series.items():
        steps, points = sorted(by_step), []
        size = ceil(len(steps) / _MOST_STEPS)
        for some in (steps[start : start + size] for start in range(0, len(steps), size)):
            low, high = str(some[0]), str(some[-1])
            span = [Term("step", ">=", low), Term("step", "<=", high)]
            terms = [Term("env", ":", env), Term("kind", ":", kind)]
            terms += [Term("step", ":", low)] if low == high else span
            points.append(_point(some[0], some[-1], [s for n in some for s in by_step[n]], terms))
        charts.append({"axis": "step", "env": env, "kind": kind, "points": points})
    return charts


def _measures(rows: list[Row]) -> list[Json]:
    """Rewards and metrics are of the episodes that succeeded; time is of all."""
    tables: dict[tuple[Shape, str], list[tuple[float, ...]]] = defaultdict(list)
    for row in rows:
        if row.measurements:
            tables[row.measurements.shape, row.standing].append(row.measurements.values)
    columns: dict[Measure, list[float]] = defaultdict(list)
    for (shape, status), table in tables.items():
        for place, measure in enumerate(shape.measures):
            if status == "ok" or measure.kind == "phase":
                columns[measure] += [values[place] for values in table]
    return [
        {
            **measure._asdict(),
            "mean": mean(values),
            "min": min(values),
            "max": max(values),
            "count": len(values),
            "field": spellings(measure)[-1],
        }
        for measure, values in columns.items()
    ]


def _outcomes(rows: list[Row], scope: Scope) -> list[Json]:
    capabilities = scope.store.capabilities
    counts = {
        "finished": len(rows),
        "failed": sum([row.standing == "failed" for row in rows]),
        "truncated": None
        if not capabilities.records_truncation
        else sum([r.truncated for r in rows]),
        "retried": None
        if not capabilities.records_retries
        else sum([r.tally.retries > 0 for r in rows]),
        "compacted": None
        if not capabilities.records_compactions
        else sum([r.tally.compactions > 0 for r in rows]),
    }
    outcomes: list[Json] = [
        {"name": name, "count": count, "filter": "status:ok,failed" if name == "finished" else name}
        for name, count in counts.items()
    ]
    if counts["compacted"] is not None:
        outcomes[-1]["inferred"] = sum([row.tally.inferred_compactions > 0 for row in rows])
    return outcomes


def _counted(counts: Counter[str], key: str, sign: str) -> list[Json]:
    return [
        {"name": name, "count": count, "filter": str(Term(key, sign, name))}
        for name, count in counts.most_common()
    ]


def _spend(rows: list[Row], scope: Scope) -> Json:
    tallies = [row.tally for row in rows if row.tally.tokens]
    costs = [tally.cost for tally in tallies if tally.cost is not None]
    wasted = Usage.aggregate(
        row.measurements.wasted for row in rows if row.measurements and row.measurements.wasted
    )
    is_known = bool(tallies) and scope.store.capabilities.records_waste
    return {
        "input_tokens": sum([tally.input_tokens for tally in tallies]) if tallies else None,
        "output_tokens": sum([tally.output_tokens for tally in tallies]) if tallies else None,
        "episodes_with_tokens": len(tallies),
        "episodes_with_cost": len(costs),
        "estimated": any(tally.estimated for tally in tallies),
        "cost": fsum(costs) if costs else None,
        "wasted_tokens": (wasted.total_tokens if wasted else 0) if is_known else None,
        "wasted_cost": (wasted.cost if wasted else 0.0) if is_known and costs else None,
    }


def _spread(values: list[float]) -> Json | None:
    values.sort()
    cuts = {name: percentile(values, share) for name, share in PERCENTILES.items() if values}
    return {**cuts, "count": len(values)} if values else None
