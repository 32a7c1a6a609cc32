"""What the overview says, most important first. An entry leads to the episodes that it counts."""

from collections.abc import Callable, Sized
from dataclasses import replace
from heapq import nlargest
from textwrap import shorten

from vf_engine.read.analysis.figures import (
    Count,
    MeasureFigures,
    Overview,
    Percentiles,
    Series,
    Spend,
    StopFigures,
    ToolTotals,
)
from vf_engine.read.analysis.groups import Verdict
from vf_engine.read.analysis.numbers import PASS_MARK, share
from vf_engine.read.analysis.terms import Term
from vf_tui.render.lines import Span, plain
from vf_tui.render.marks import FULL, PARTIAL, ZERO, full_given, reward_mark
from vf_tui.render.numbers import (
    TOO_FEW,
    UNKNOWN,
    clock,
    compact,
    counted,
    duration,
    estimate,
    interval_text,
    money,
    score,
)
from vf_tui.render.panel_body import table_body
from vf_tui.render.panels import Choice, Entry, Panel, sentence
from vf_tui.render.safe import clean

_MOST_ROWS = 15
_MOST_MEASURES = 60
_FEWEST_BARS = 3
"""With fewer, a chart of a spread or a trend shows no shape."""
_ERROR_CHARS = 200
_TEXT_CELLS = 78
_OUTCOME_INKS = {"failed": "bad", "truncated": "warn", "retried": "warn"}
_TOLD_IF_NONE = ("failed", "truncated")
_VERDICT_MARKS: dict[Verdict, Span] = {"all-pass": FULL, "mixed": PARTIAL, "all-fail": ZERO}

Shown = Callable[[float], str]


def overview_panels(overview: Overview) -> list[Panel]:
    """None of them is empty."""
    if not (total := overview.outcomes[0].count):
        return [Panel("Outcomes", [sentence("No episode here has finished.")])]
    panels = [
        _reward(overview),
        *map(_series, sorted(overview.over_time, key=lambda series: series.kind == "eval")),
        _outcomes(overview, total),
        _failures(overview.causes),
        _measures(overview.measures, "reward", "Reward parts"),
        _stops(overview.stops),
        _tasks(overview),
        _passes(overview),
        _tools(overview.tools),
        _spread("Tokens", overview.tokens, compact),
        _spread("Time", overview.time, duration),
        _spread("Turns", overview.turns, compact),
        _measures(overview.measures, "metric", "Metrics"),
        Panel("Errors", _counts(overview.errors, total, "warn"), "recovered or not"),
        _percentiles(overview),
        _spend(overview.spend, total),
        _phases(overview.measures),
    ]
    return [panel for panel in panels if panel.entries]


def overview_text(overview: Overview) -> str:
    paragraphs = []
    for panel in overview_panels(overview):
        title = f"{panel.title} {panel.figure}".strip()
        lines = table_body(panel, _TEXT_CELLS).lines
        rows = (f"  {plain([*map(_without_guides, line)])}".rstrip() for line in lines)
        paragraphs.append("\n".join([" · ".join(filter(None, (title, panel.remark))), *rows]))
    return "\n\n".join(map(clean, paragraphs))


def _without_guides(span: Span) -> Span:
    """Tracks and leaders need a faint ink, which plain text doesn't have."""
    return (" " * len(span[0]), "") if span[1] == "faint" else span


def _reward(overview: Overview) -> Panel:
    reward, bins = overview.reward, overview.histogram
    if not bins:
        # Where they all failed, the failures say more.
        all_failed = reward.failed == overview.outcomes[0].count
        return Panel("Reward", [] if all_failed else [sentence("No episode was scored.")])
    tasks = _some_of(reward.tasks, reward.all_tasks)
    entries = [sentence(f"{reward.scored:,} scored, on {tasks} task{'s' * (tasks != '1')}")]
    if reward.failed:
        counting = f"{score(reward.mean_with_failed)} counting the {reward.failed:,} failed"
        entries.append(sentence(counting, "warn", Choice("status:failed")))
    tallest, full = max(each.count for each in bins), full_given(bins[-1].high)
    entries += [
        Entry(
            _range((each.low, each.high)),
            _count_cells(each.count, reward.scored),
            each.count / tallest,
            Choice(each.filter),
            str(reward_mark(each.high, full)[1]),
            tick=score(each.low),
        )
        for each in bins
    ]
    interval = f"95% {interval_text(reward.interval)}" if reward.interval else TOO_FEW
    scale = ("0", compact(tallest)) if bins[1:] else None
    return Panel("Reward", entries, interval, score(reward.mean), ("episodes", "share"), scale)


def _series(series: Series) -> Panel:
    points, by_step = series.points, series.axis == "step"
    means = [point.mean for point in points]
    low, high = min(0.0, *means), max(means) if max(means) > 0 else 1.0
    high = 1.0 if 0.5 <= high < 1 else high
    shown: Shown = str if by_step else duration if points[-1].high < 60 else clock
    entries = []
    for place, point in enumerate(points):
        if place and not by_step and (since := points[place - 1].high) < point.low:
            entries.append(
                Entry(_range((since, point.low), shown), (UNKNOWN, "0"), tick=shown(since))
            )
        entries.append(
            Entry(
                ("step " if by_step else "") + _range((point.low, point.high), shown),
                (score(point.mean), f"{point.scored:,}"),
                (point.mean - low) / (high - low),
                Choice(point.filter),
                tick=shown(point.low),
            )
        )
    title, remark = "Reward over time", "as they ended"
    if by_step:
        title, remark = f"{series.kind} reward by step".strip().capitalize(), series.env or ""
    elif len(points) < _FEWEST_BARS:
        entries = []
    scale = (score(low), score(high)) if points[1:] else None
    return Panel(title, entries, remark, heads=("reward", "scored"), scale=scale, is_wide=True)


def _outcomes(overview: Overview, total: int) -> Panel:
    entries = []
    for each in overview.outcomes[1:]:
        if each.count or each.name in _TOLD_IF_NONE:
            entries += _counts([each], total, _OUTCOME_INKS.get(each.name, "live"))
        if each.inferred:
            entries.append(sentence(f"inferred in {each.inferred:,}, where none was declared"))
    if overview.unfinished:
        entries.append(sentence(f"No figure counts the {overview.unfinished:,} unfinished."))
    return Panel("Outcomes", entries, f"of {counted(total, 'episode')}")


def _failures(causes: list[Count]) -> Panel:
    entries = [
        Entry(
            shorten(cause.example or cause.name, _ERROR_CHARS, placeholder=" …"),
            [f"{cause.count:,}"],
            choice=Choice(cause.filter),
            ink="bad",
        )
        for cause in causes[:_MOST_ROWS]
    ]
    return Panel("Failures", entries + _rest(causes), "one of each kind")


def _tasks(overview: Overview) -> Panel:
    judged = sum(overview.groups.values())
    entries = [
        Entry(name, _count_cells(count, judged), count / judged, Choice(f"group:{name}"), str(ink))
        for name, (_, ink) in _VERDICT_MARKS.items()
        if (count := overview.groups[name])
    ]
    return Panel("Tasks", entries, "by their rollouts")


def _passes(overview: Overview) -> Panel:
    is_binary = all(each.low == each.high and each.low in (0, 1) for each in overview.histogram)
    if is_binary and not overview.pass_at_k[1:]:
        # It would only repeat the mean reward.
        return Panel("Passes", [])
    is_partial = any(rates.pass_any is None for rates in overview.pass_at_k)
    entries = [
        Entry(
            f"k = {rates.k}",
            (
                _range(rates.pass_range),
                _range(rates.pass_all_range),
                _some_of(rates.groups, rates.all_groups),
            ),
            None if is_partial else rates.pass_any,
        )
        for rates in overview.pass_at_k
    ]
    if is_partial:
        entries.append(sentence("A range: from the unscored rollouts all failing to all passing."))
    remark = f"reward of {PASS_MARK} or more"
    return Panel("Passes", entries, remark, heads=("pass@k", "all@k", "tasks"))


def _measures(measures: list[MeasureFigures], kind: str, title: str) -> Panel:
    # Names may differ by task, and thousands of rows would bury the other panels.
    every = [each for each in measures if each.kind == kind]
    commonest = set(nlargest(_MOST_MEASURES, every, key=lambda each: each.count))
    chosen = sorted((each for each in every if each in commonest), key=lambda each: each.agent)
    names_agent = len({each.agent for each in every}) > 1
    entries = [
        Entry(
            _measure_name(each, names_agent),
            (score(each.mean), score(each.min), score(each.max), f"{each.count:,}"),
            each.mean / max(1.0, each.max) if kind == "reward" else None,
            Choice(f"status:ok {Term(each.field)}", each.field, kind == "metric"),
        )
        for each in chosen
        if each.name or names_agent
    ]
    if more := len(every) - len(chosen):
        entries.append(sentence(f"… and {more:,} more, which `summary --stats --json` lists"))
    return Panel(title, entries, "without failures", heads=("mean", "min", "max", "traces"))


def _counts(counts: list[Count], total: int, ink: str) -> list[Entry]:
    """What the run's format doesn't record is left out."""
    return [
        Entry(each.name, _count_cells(count, total), count / total, Choice(each.filter), ink)
        for each in counts[:_MOST_ROWS]
        if (count := each.count) is not None
    ] + _rest(counts)


def _stops(stops: list[StopFigures]) -> Panel:
    total = sum(stop.count for stop in stops)
    entries = [
        Entry(
            stop.name,
            (*_count_cells(stop.count, total), score(stop.reward)),
            stop.count / total,
            Choice(stop.filter),
        )
        for stop in stops[:_MOST_ROWS]
    ]
    return Panel("Stops", entries + _rest(stops), heads=("traces", "share", "reward"))


def _tools(tools: list[ToolTotals]) -> Panel:
    are_timed = any(tool.seconds is not None for tool in tools)
    entries, most = [], max((tool.calls for tool in tools), default=1)
    for tool in tools[:_MOST_ROWS]:
        cells = [f"{tool.calls:,}", f"{tool.episodes:,}", score(tool.reward)]
        if are_timed:
            cells.append(duration(None if tool.seconds is None else tool.seconds / tool.calls))
        entries.append(Entry(tool.name, cells, tool.calls / most, Choice(tool.filter)))
        if tool.errors:
            basis = ", inferred" if tool.errors_inferred else ""
            words = f"  ✗ {tool.errors:,} raised ({share(tool.errors, tool.calls)}{basis})"
            entries.append(sentence(words, "warn", Choice(str(Term("toolerror", ":", tool.name)))))
    heads = ["calls", "episodes", "reward", *["time"] * are_timed]
    return Panel("Tools", entries + _rest(tools), "in every attempt", heads=heads)


def _spread(title: str, cuts: Percentiles | None, shown: Shown) -> Panel:
    if cuts is None or sum(each.count > 0 for each in cuts.bins) < _FEWEST_BARS:
        return Panel(title, [])
    tallest = max(each.count for each in cuts.bins)
    entries = [
        Entry(
            _range((each.low, each.high), shown),
            _count_cells(each.count, cuts.count),
            each.count / tallest if each.count else None,
            Choice(each.filter) if each.count else None,
            tick=shown(each.low) if each.low else "0",
        )
        for each in cuts.bins
    ]
    if (last := cuts.bins[-1]).high > last.low:
        # No later tick says where the last bar ends.
        entries[-1] = replace(entries[-1], tick=f"{entries[-1].tick}+")
    remark, scale = f"median {shown(cuts.p50)}", ("0", compact(tallest))
    return Panel(f"{title} an episode", entries, remark, heads=("episodes", "share"), scale=scale)


def _percentiles(overview: Overview) -> Panel:
    entries = [
        Entry(
            name,
            [*map(shown, (cuts.p50, cuts.p90, cuts.p99, cuts.max))],
            choice=Choice(f"{field}>={_not_above(cuts.p90)}", field),
        )
        for field, name, cuts, shown in (
            ("ttft", "first token", overview.ttft, duration),
            ("latency", "a call", overview.latency, duration),
            ("time", "an episode", overview.time, duration),
            ("turns", "turns", overview.turns, compact),
            ("tokens", "tokens", overview.tokens, compact),
        )
        if cuts and (field != "turns" or cuts.max > 1)
    ]
    return Panel("Time and length", entries, heads=("p50", "p90", "p99", "max"))


def _not_above(value: float) -> str:
    """Spelled so that rounding doesn't leave the value itself out of a filter."""
    text = f"{value:.10g}"
    return text if float(text) <= value else f"{value * (1 - 1e-9):.10g}"


def _spend(spend: Spend, episodes: int) -> Panel:
    if spend.input_tokens is None or spend.output_tokens is None:
        return Panel("Spend", [])
    total, has_cost = spend.input_tokens + spend.output_tokens, spend.cost is not None

    def row(name: str, tokens: int, cost: float | None, field: str, ink: str = "live") -> Entry:
        cells = [estimate(tokens, spend.estimated), *([] if cost is None else [money(cost)])]
        return Entry(name, cells, tokens / max(1, total), Choice(field, field), ink)

    entries = [
        row("in all", total, spend.cost, "tokens"),
        row("input", spend.input_tokens, None, "input_tokens"),
        row("output", spend.output_tokens, None, "output_tokens"),
    ]
    if wasted := spend.wasted_tokens:
        entries.append(row("wasted on retries", wasted, spend.wasted_cost, "wasted", "warn"))
    for what, known in (("tokens", spend.episodes_with_tokens), ("cost", spend.episodes_with_cost)):
        if 0 < known < episodes:
            entries.append(sentence(f"Only {known:,} of {episodes:,} episodes recorded {what}."))
    return Panel("Spend", entries, heads=["tokens", *["cost"] * has_cost])


def _phases(measures: list[MeasureFigures]) -> Panel:
    phases = [each for each in measures if each.kind == "phase" and each.max > 0]
    names_agent = len({phase.agent for phase in phases}) > 1
    longest = max((phase.mean for phase in phases), default=0) or 1
    entries = [
        Entry(
            _measure_name(phase, names_agent),
            [duration(phase.mean)],
            phase.mean / longest,
            Choice(str(Term(phase.field)), phase.field),
        )
        for phase in phases
    ]
    return Panel("Time by phase", entries if entries[1:] else [], "mean of a trace")


def _measure_name(measure: MeasureFigures, names_agent: bool) -> str:
    name = measure.name or "(all parts)"
    return f"{measure.agent} {name}" if names_agent else name


def _count_cells(count: int, total: int) -> tuple[str, str]:
    return f"{count:,}", share(count, total)


def _rest(counts: Sized) -> list[Entry]:
    more = len(counts) - _MOST_ROWS
    return [sentence(f"… and {more:,} more")] if more > 0 else []


def _some_of(some: int, total: int) -> str:
    return f"{total:,}" if some == total else f"{some:,} of {total:,}"


def _range(ends: tuple[float, float], shown: Shown = score) -> str:
    return " to ".join(dict.fromkeys(map(shown, ends)))
