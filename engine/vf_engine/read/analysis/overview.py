"""Works out a run's statistics."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise
from math import ceil, floor, fsum, isfinite
from operator import itemgetter

from msgspec.structs import replace

from vf_engine.events.records import Usage
from vf_engine.read.analysis import figures
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.content.readings import TOOLS
from vf_engine.read.analysis.curves.axis import round_size
from vf_engine.read.analysis.fields import FLAGS, NUMBERS
from vf_engine.read.analysis.figures import Bin, Count, PassRates, Point, Series
from vf_engine.read.analysis.groups import VERDICTS, Group, Verdict, grouping, groups_holding
from vf_engine.read.analysis.intervals import mean_interval
from vf_engine.read.analysis.numbers import PASS_MARK, mean, pass_rates, percentile
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import MEASUREMENTS, Needs, Scope, spellings
from vf_engine.read.analysis.sorting import sorted_known
from vf_engine.read.analysis.terms import Term, spelled
from vf_engine.read.analysis.text_matching import cause_of
from vf_engine.read.analysis.tool_totals import tool_totals
from vf_engine.read.analysis.whole_errors import read_error
from vf_engine.read.store.measurements import Measure, Measurements, Shape
from vf_engine.read.store.rows import Cohort, Row
from vf_engine.read.store.totals import Totals

OVERVIEW_NEEDS = MEASUREMENTS | Needs.of(TOOLS)
_BINS = 10
_SPREAD_BINS = 20
_ERRORS_A_STEP = 500
_ROWS_A_STEP = 20_000
_MOST_EXAMPLES = 15
_MOST_STEPS = 20
"""Bars in one series. More steps than that are merged."""


def overview_of(chosen: Sequence[Row], scope: Scope) -> Steps[figures.Overview]:
    """Of the finished ones among the rows, for which OVERVIEW_NEEDS must have been met."""
    rows = [row for row in chosen if row.is_finished]
    totals = yield from _totals(rows, scope)
    scored = rows if totals.scored == len(rows) else [r for r in rows if r.score is not None]
    failed = [row for row in rows if row.standing == "failed"] if totals.failed else []
    yield
    groups = yield from grouping(rows)
    verdicts = _verdicts(rows, groups, scope)
    yield
    pass_at_k = _pass_at_k(groups)
    yield
    if rows and rows[0].cohort:
        groups = yield from grouping(rows, across_steps=True)
    reward = yield from _reward(groups, totals)
    over_time = _by_step(scored) if scope.store.cohorts else _by_time(scored, scope)
    yield
    measures = yield from _measures(rows)
    outcomes = _outcomes(rows, totals, scope)
    stops = _stops(scored, totals)
    yield
    tools = yield from tool_totals(rows, scope)
    causes = yield from _causes(failed, scope)
    measured = [row.measurements for row in rows if row.measurements]
    errors = _error_types(measured)
    yield
    spend = _spend(rows, measured, scope)
    yield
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
        histogram=_histogram(totals.rewards),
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


def _totals(rows: list[Row], scope: Scope) -> Steps[Totals]:
    if len(rows) == scope.store.totals.episodes:
        return scope.store.totals.copy()
    totals = Totals()
    for count, row in enumerate(rows, 1):
        totals.count(row.earlier or row)
        if not count % _ROWS_A_STEP:
            yield
    return totals


def _verdicts(rows: list[Row], groups: list[Group], scope: Scope) -> dict[Verdict, int]:
    """A verdict is on all of a task's rollouts, whichever of them a filter kept."""
    if len(rows) < scope.store.totals.episodes:
        groups = groups_holding(scope.store.rows, rows)
    counts = Counter(group.verdict for group in groups if group.rewards)
    return {verdict: counts[verdict] for verdict in VERDICTS}


def _reward(groups: list[Group], totals: Totals) -> Steps[figures.RewardFigures]:
    tasks = [rewards for group in groups if (rewards := group.rewards)]
    yield
    interval = mean_interval(tasks)
    yield
    return figures.RewardFigures(
        mean=totals.reward,
        scored=totals.scored,
        tasks=len(tasks),
        all_tasks=len(groups),
        failed=totals.failed,
        mean_with_failed=totals.reward_with_failed,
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


def _by_time(scored: list[Row], scope: Scope) -> list[Series]:
    times = list(map(NUMBERS["ended"].reader(scope), scored))
    if (last := max(filter(None, times), default=None)) is None:
        return []
    edges, bins = _edges(0, last), defaultdict(list)
    for time, row in zip(times, scored, strict=True):
        if time and row.reward is not None:
            bins[bisect_right(edges, time)].append(row.reward)
    points = [
        _point(low, high, bins[index], _within("ended", edges, index))
        for index, (low, high) in enumerate(pairwise([0, *edges, last]))
        if index in bins
    ]
    return [Series(axis="seconds", points=points)]


def _by_step(scored: list[Row]) -> list[Series]:
    by_cohort: dict[Cohort | None, list[float]] = defaultdict(list)
    for row in scored:
        if row.reward is not None:
            by_cohort[row.cohort].append(row.reward)
    series: dict[tuple[str, str], dict[int, list[float]]] = defaultdict(dict)
    for cohort, scores in by_cohort.items():
        if cohort and cohort.step is not None:
            series[cohort.env, cohort.kind][cohort.step] = scores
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


def _measures(rows: list[Row]) -> Steps[list[figures.MeasureFigures]]:
    """Rewards and metrics are of the episodes that succeeded; time is of all."""
    tables: dict[tuple[Shape, str], list[tuple[float, ...]]] = defaultdict(list)
    for row in rows:
        if measured := row.measurements:
            tables[measured.shape, row.standing].append(measured.values)
    yield
    columns: dict[Measure, list[float]] = defaultdict(list)
    for (shape, status), table in tables.items():
        for place, measure in enumerate(shape.measures):
            if status == "ok" or measure.kind == "phase":
                columns[measure] += map(itemgetter(place), table)
                yield
    found = []
    for measure, values in columns.items():
        found.append(
            figures.MeasureFigures(
                **measure._asdict(),
                mean=fsum(values) / len(values),
                min=min(values),
                max=max(values),
                count=len(values),
                field=spellings(measure)[-1],
            )
        )
        yield
    return found


def _outcomes(rows: list[Row], totals: Totals, scope: Scope) -> list[Count]:
    def flagged(name: str, count: int) -> Count:
        return Count(name, count if FLAGS[name].is_recorded(scope) else None, name)

    compacted = flagged("compacted", totals.compacted)
    if compacted.count is not None:
        some = rows if totals.inferred_compactions else ()
        inferred = sum([row.tally.inferred_compactions > 0 for row in some])
        compacted = replace(compacted, inferred=inferred)
    return [
        Count("finished", totals.episodes, "status:ok,failed"),
        Count("failed", totals.failed, "failed"),
        flagged("truncated", totals.truncated),
        flagged("retried", totals.retried),
        compacted,
    ]


def _stops(scored: list[Row], totals: Totals) -> list[figures.StopFigures]:
    by_stops: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for row in scored:
        if row.reward is not None:
            by_stops[row.stops].append(row.reward)
    scores: dict[str, list[float]] = defaultdict(list)
    for stops, some in by_stops.items():
        for stop in set(stops):
            scores[stop] += some
    return [
        figures.StopFigures(
            stop, count, str(Term("stop", ":", stop)), len(scores[stop]), mean(scores[stop])
        )
        for stop, count in totals.stops.most_common()
    ]


def _causes(failed: list[Row], scope: Scope) -> Steps[list[Count]]:
    counts, firsts = Counter[str](), dict[str, Row]()
    for place, row in enumerate(failed):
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


def _error_types(measured: list[Measurements]) -> list[Count]:
    errors: Counter[str] = Counter()
    for shape, times in Counter([each.shape for each in measured]).items():
        errors.update(dict.fromkeys(sorted(shape.errors), times))
    return [
        Count(name, count, str(Term("error", ":", name))) for name, count in errors.most_common()
    ]


def _spend(rows: list[Row], measured: list[Measurements], scope: Scope) -> figures.Spend:
    tallies = [row.tally for row in rows if row.tally.tokens]
    costs = [tally.cost for tally in tallies if tally.cost is not None]
    wasted = Usage.aggregate([each.wasted for each in measured if each.wasted])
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
