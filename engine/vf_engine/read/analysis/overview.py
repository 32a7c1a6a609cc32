"""Works out a run's statistics."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise
from math import ceil, floor, fsum, isfinite

from vf_engine.events.records import Usage
from vf_engine.read.analysis import figures
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.content.readings import TOOLS
from vf_engine.read.analysis.curves.axis import round_size
from vf_engine.read.analysis.fields import FLAGS, NUMBERS
from vf_engine.read.analysis.figures import Bin, Count, PassRates, Point, Series
from vf_engine.read.analysis.groups import VERDICTS, Group, Verdict, groups_holding, groups_of
from vf_engine.read.analysis.intervals import mean_interval
from vf_engine.read.analysis.numbers import PASS_MARK, mean, pass_rates, percentile
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import MEASUREMENTS, Needs, Scope, spellings
from vf_engine.read.analysis.sorting import sorted_known
from vf_engine.read.analysis.terms import Term, spelled
from vf_engine.read.analysis.text_matching import cause_of
from vf_engine.read.analysis.tool_totals import tool_totals
from vf_engine.read.analysis.whole_errors import read_error
from vf_engine.read.store.measurements import Measure, Shape
from vf_engine.read.store.rows import Row

OVERVIEW_NEEDS = MEASUREMENTS | Needs.of(TOOLS)
_BINS = 10
_SPREAD_BINS = 20
_ERRORS_A_STEP = 500
_MOST_EXAMPLES = 15
_MOST_STEPS = 20
"""Bars in one series. More steps than that are merged."""


def overview_of(chosen: Sequence[Row], scope: Scope) -> Steps[figures.Overview]:
    """Of the finished ones among the rows, for which OVERVIEW_NEEDS must have been met."""
    rows = [row for row in chosen if row.is_finished]
    yield
    groups = groups_of(rows)
    yield
    verdicts = _verdicts(rows, groups, scope)
    yield
    pass_at_k = _pass_at_k(groups)
    yield
    if rows and rows[0].cohort:
        groups = groups_of(rows, across_steps=True)
        yield
    reward = yield from _reward(rows, groups)
    yield
    histogram = _histogram(Counter(score for row in rows if (score := row.score) is not None))
    yield
    over_time = _by_step(rows) if scope.store.cohorts else _by_time(rows, scope)
    yield
    measures = _measures(rows)
    yield
    outcomes = _outcomes(rows, scope)
    yield
    stops = _stops(rows)
    yield
    tools = yield from tool_totals(rows, scope)
    causes = yield from _causes(rows, scope)
    errors = _error_types(rows)
    yield
    spend = _spend(rows, scope)
    yield
    measured = [row.measurements for row in rows if row.measurements]
    ttft = yield from _percentiles(chain.from_iterable(each.first_tokens for each in measured))
    latency = yield from _percentiles(chain.from_iterable(each.latencies for each in measured))

    def spread(name: str) -> Steps[figures.Percentiles | None]:
        finished = [Term("status", ":", "ok,failed")] if len(rows) < len(chosen) else []
        values = map(NUMBERS[name].reader(scope), rows)
        return _percentiles(values, lambda known: _spread(known, name, finished))

    return figures.Overview(
        unfinished=len(chosen) - len(rows),
        groups=verdicts,
        pass_at_k=pass_at_k,
        reward=reward,
        histogram=histogram,
        over_time=over_time,
        measures=measures,
        outcomes=outcomes,
        stops=stops,
        tools=tools,
        causes=causes,
        errors=errors,
        spend=spend,
        ttft=ttft,
        latency=latency,
        time=(yield from spread("time")),
        turns=(yield from spread("turns")),
        tokens=(yield from spread("tokens")),
    )


def _verdicts(rows: list[Row], groups: list[Group], scope: Scope) -> dict[Verdict, int]:
    """A verdict is on all of a task's rollouts, whichever of them a filter kept."""
    if len(rows) < scope.store.totals.episodes:
        groups = groups_holding(scope.store.rows, rows)
    counts = Counter(group.verdict for group in groups if group.rewards)
    return {verdict: counts[verdict] for verdict in VERDICTS}


def _reward(rows: list[Row], groups: list[Group]) -> Steps[figures.RewardFigures]:
    tasks = [rewards for group in groups if (rewards := group.rewards)]
    yield
    rewards = list(chain.from_iterable(tasks))
    failed = [row.reward or 0.0 for row in rows if row.standing == "failed"]
    yield
    interval = mean_interval(tasks)
    yield
    return figures.RewardFigures(
        mean=mean(rewards),
        scored=len(rewards),
        tasks=len(tasks),
        all_tasks=len(groups),
        failed=len(failed),
        mean_with_failed=mean(rewards + failed),
        interval=interval,
    )


def _pass_at_k(groups: list[Group]) -> list[PassRates]:
    # Groups are counted by their scored rollouts and their passes.
    sizes = Counter((len(g.rewards), sum([r >= PASS_MARK for r in g.rewards])) for g in groups)
    scored = {rollouts for rollouts, _ in sizes} - {0}
    if not scored:
        return []
    powers = (2**power for power in range(max(scored).bit_length()))
    return [_rates_at(k, sizes) for k in sorted({*powers, min(scored), max(scored)})]


def _rates_at(k: int, sizes: Counter[tuple[int, int]]) -> PassRates:
    """Groups with under k rewards can't be left out: they are often the hard ones. With any, the
    rates are known only as a range, from their missing rollouts all failing to all passing."""

    def rates(*, missing_pass: bool) -> tuple[float, float]:
        any_pass = all_pass = 0.0
        for (rollouts, passes), times in sizes.items():
            missing = max(0, k - rollouts)
            some, every = pass_rates(
                rollouts + missing, passes + missing if missing_pass else passes, k
            )
            any_pass += some * times
            all_pass += every * times
        return any_pass / sizes.total(), all_pass / sizes.total()

    least_any, least_all = rates(missing_pass=False)
    most_any, most_all = rates(missing_pass=True)
    groups = sum(times for (rollouts, _), times in sizes.items() if rollouts >= k)
    is_whole = groups == sizes.total()
    return PassRates(
        k=k,
        pass_any=least_any if is_whole else None,
        pass_all=least_all if is_whole else None,
        pass_range=(least_any, most_any),
        pass_all_range=(least_all, most_all),
        groups=groups,
        all_groups=sizes.total(),
    )


def _edges(low: float, high: float) -> list[float]:
    """Where each bin after the first begins, rounded so that a filter can say it."""
    inner = (low + (high / _BINS - low / _BINS) * step for step in range(1, _BINS))
    return sorted({edge for each in inner if low < (edge := float(f"{each:.4g}")) <= high})


def _within(name: str, edges: list[float], index: int) -> list[Term]:
    lower = [Term(name, ">=", f"{edge:.15g}") for edge in edges[index - 1 : index] if index]
    return lower + [Term(name, "<", f"{edge:.15g}") for edge in edges[index : index + 1]]


def _histogram(rewards: Counter[float]) -> list[Bin]:
    """A bar for each value where there are few, else for each of some equal ranges."""
    merged: Counter[float] = Counter()
    for reward, times in rewards.items():
        merged[float(f"{reward:z.13g}")] += times
        if len(merged) > _BINS:
            break
    if len(merged) <= _BINS:
        return [Bin(v, v, merged[v], f"scored reward={v:.13g}") for v in sorted(merged)]
    low, high = min(rewards), max(rewards)
    edges, counts = _edges(low, high), Counter[int]()
    for reward, times in rewards.items():
        counts[bisect_right(edges, reward)] += times
    return [
        Bin(start, end, counts[index], spelled([Term("scored"), *_within("reward", edges, index)]))
        for index, (start, end) in enumerate(pairwise([low, *edges, high]))
    ]


def _point(low: float, high: float, scores: list[float], terms: list[Term]) -> Point:
    return Point(low, high, fsum(scores) / len(scores), len(scores), spelled(terms))


def _by_time(rows: list[Row], scope: Scope) -> list[Series]:
    ended = NUMBERS["ended"].reader(scope)
    timed = [(t, score) for row in rows if (score := row.score) is not None and (t := ended(row))]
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
    return [Series(axis="seconds", points=points)]


def _by_step(rows: list[Row]) -> list[Series]:
    series: dict[tuple[str, str], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.cohort and row.cohort.step is not None and (score := row.score) is not None:
            series[row.cohort.env, row.cohort.kind][row.cohort.step].append(score)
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
        charts.append(Series(axis="step", env=env, kind=kind, points=points))
    return charts


def _measures(rows: list[Row]) -> list[figures.MeasureFigures]:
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
        figures.MeasureFigures(
            **measure._asdict(),
            mean=fsum(values) / len(values),
            min=min(values),
            max=max(values),
            count=len(values),
            field=spellings(measure)[-1],
        )
        for measure, values in columns.items()
    ]


def _outcomes(rows: list[Row], scope: Scope) -> list[Count]:
    def flagged(name: str) -> int | None:
        flag = FLAGS[name]
        return sum(map(bool, map(flag.read(scope), rows))) if flag.is_recorded(scope) else None

    compacted = flagged("compacted")
    inferred = sum([row.tally.inferred_compactions > 0 for row in rows])
    return [
        Count("finished", len(rows), "status:ok,failed"),
        Count("failed", sum([row.standing == "failed" for row in rows]), "failed"),
        Count("truncated", flagged("truncated"), "truncated"),
        Count("retried", flagged("retried"), "retried"),
        Count("compacted", compacted, "compacted", None if compacted is None else inferred),
    ]


def _stops(rows: list[Row]) -> list[figures.StopFigures]:
    counts = Counter(chain.from_iterable(row.stops for row in rows))
    scores: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        if (score := row.score) is not None:
            for stop in set(row.stops):
                scores[stop].append(score)
    return [
        figures.StopFigures(
            stop, count, str(Term("stop", ":", stop)), len(scores[stop]), mean(scores[stop])
        )
        for stop, count in counts.most_common()
    ]


def _causes(rows: list[Row], scope: Scope) -> Steps[list[Count]]:
    counts, firsts = Counter[str](), dict[str, Row]()
    for place, row in enumerate([row for row in rows if row.standing == "failed"]):
        counts[cause := cause_of(row.error or "?")] += 1
        firsts.setdefault(cause, row)
        if not place % _ERRORS_A_STEP:
            yield
    examples = {}
    for cause, _ in counts.most_common(_MOST_EXAMPLES):
        examples[cause] = error_line((yield from read_error(scope.contents.reader, firsts[cause])))
    return [
        Count(cause, count, str(Term("cause", "=", cause)), example=examples.get(cause))
        for cause, count in counts.most_common()
    ]


def _error_types(rows: list[Row]) -> list[Count]:
    errors: Counter[str] = Counter()
    for shape, times in Counter(row.measurements.shape for row in rows if row.measurements).items():
        errors.update(dict.fromkeys(sorted(shape.errors), times))
    return [
        Count(name, count, str(Term("error", ":", name))) for name, count in errors.most_common()
    ]


def _spend(rows: list[Row], scope: Scope) -> figures.Spend:
    tallies = [row.tally for row in rows if row.tally.tokens]
    costs = [tally.cost for tally in tallies if tally.cost is not None]
    wasted = Usage.aggregate(
        row.measurements.wasted for row in rows if row.measurements and row.measurements.wasted
    )
    is_known = bool(tallies) and scope.store.capabilities.records_waste
    return figures.Spend(
        input_tokens=sum([tally.input_tokens for tally in tallies]) if tallies else None,
        output_tokens=sum([tally.output_tokens for tally in tallies]) if tallies else None,
        episodes_with_tokens=len(tallies),
        episodes_with_cost=len(costs),
        estimated=any(tally.estimated for tally in tallies),
        cost=fsum(costs) if costs else None,
        wasted_tokens=(wasted.total_tokens if wasted else 0) if is_known else None,
        wasted_cost=(wasted.cost if wasted else 0.0) if is_known and costs else None,
    )


def _spread(known: list[float], name: str, terms: list[Term]) -> list[Bin]:
    """Of sorted values, in bins of a round width. The last takes in the longest hundredth."""
    low, high = known[0], percentile(known, 0.99)
    if not (isfinite(high - low) and high - low > 1e-6 * abs(high)):
        return []
    is_whole = NUMBERS[name].unit != "seconds"
    bins = min(_SPREAD_BINS, max(_BINS, len(known) // 4))
    size = round_size(max((high - low) / bins, 1 if is_whole else 1e-3))
    starts = [round(n * size, 9) for n in range(floor(low / size), floor(high / size) + 1)]
    edges = starts[1:]
    cuts = [0, *(bisect_left(known, edge) for edge in edges), len(known)]
    ends = [*(edge - is_whole for edge in edges), known[-1]]
    return [
        Bin(start, end, cuts[n + 1] - cuts[n], spelled([*terms, *_within(name, edges, n)]))
        for n, (start, end) in enumerate(zip(starts, ends, strict=True) if edges else ())
    ]


def _percentiles(
    values: Iterable[float | None], binned: Callable[[list[float]], list[Bin]] | None = None
) -> Steps[figures.Percentiles | None]:
    known = yield from sorted_known(values)
    if not known:
        return None
    p50, p90, p99, most = (percentile(known, share) for share in (0.5, 0.9, 0.99, 1.0))
    bins = binned(known) if binned else []
    return figures.Percentiles(p50=p50, p90=p90, p99=p99, max=most, count=len(known), bins=bins)
