"""The overview's sections. A line may lead to the episodes that it counts."""

from collections.abc import Callable, Sized
from heapq import nlargest
from typing import NamedTuple

from vf_engine.read.analysis.figures import (
    Count,
    MeasureFigures,
    Overview,
    Series,
    Spend,
    StopFigures,
    ToolTotals,
)
from vf_engine.read.analysis.numbers import PASS_MARK
from vf_engine.read.analysis.terms import Term
from vf_tui.render.lines import Line, Span, plain, sized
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
from vf_tui.render.safe import clean_line

_MOST_LINES = 15
_MOST_MEASURES = 60
_KEY_HINT = "enter lists the top tenth"


class Choice(NamedTuple):
    """The episodes that a line leads to."""

    filter: str
    sort: str | None = None
    descending: bool = True


class Item(NamedTuple):
    line: Line
    choice: Choice | None = None


class Section(NamedTuple):
    title: str
    remark: str
    items: list[Item]


def overview_sections(overview: Overview, width: int) -> list[Section]:
    page, total = _Page(width), overview.outcomes[0].count
    if not total:
        return [Section("Overview", "no episode here has finished", [])]
    errors = page.counts(overview.errors, total)
    sections = [
        page.reward(overview),
        page.passes(overview),
        *map(page.series, overview.over_time),
        page.measures(overview.measures, "reward", "Reward parts"),
        page.measures(overview.measures, "metric", "Metrics"),
        Section("Outcomes", counted(total, "episode"), page.counts(overview.outcomes[1:], total)),
        page.stops(overview.stops),
        page.tools(overview.tools),
        Section("Failures", "by cause", page.causes(overview.causes)),
        Section("Errors", "episodes that met one, recovered or not", errors),
        page.spend(overview.spend, total),
        page.percentiles(overview),
        page.phases(overview.measures),
    ]
    return [section for section in sections if section.items]


def overview_text(overview: Overview) -> str:
    paragraphs = []
    for title, remark, items in overview_sections(overview, 90):
        heading = title if remark in ("", _KEY_HINT) else f"{title} · {remark}"
        lines = [heading, *(plain(item.line) for item in items)]
        paragraphs.append("\n".join(clean_line(line).rstrip() for line in lines))
    return "\n\n".join(paragraphs)


class _Page:
    """Lays sections out for one width."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._label_cells = max(14, min(34, width - 54))
        self._bar_cells = max(6, min(40, width - self._label_cells - 24))

    def _label(self, text: str) -> Line:
        return [("  ", ""), *sized([(text, "")], self._label_cells)]

    def _bar(self, share: float, ink: str = "live") -> Span:
        whole, half = divmod(round(max(0.0, min(1.0, share)) * self._bar_cells * 2), 2)
        drawn = "━" * whole + ("╸" if half or (share > 0 and not whole) else "")
        return f" {drawn:<{self._bar_cells}}", ink

    def _row(self, label: str, cells: list[str], ink: str = "", cells_each: int = 9) -> Line:
        return [*self._label(label), ("".join(f" {cell:>{cells_each}}" for cell in cells), ink)]

    def _not_recorded(self, label: str) -> Item:
        return Item([*self._label(label), (" not recorded", "dim")])

    def reward(self, overview: Overview) -> Section:
        reward = overview.reward
        if not overview.histogram:
            return Section("Reward", "", [_remark("No episode here was scored.")])
        items = []
        if reward.failed:
            counting = f"  {score(reward.mean_with_failed)} counting the {reward.failed:,} failed"
            items.append(Item([(counting, "warn")], Choice("status:failed")))
        if overview.unfinished:
            unfinished = counted(overview.unfinished, "unfinished episode")
            items.append(_remark(f"No figure here counts {unfinished}."))
        tallest = max(each.count for each in overview.histogram)
        for each in overview.histogram:
            label = self._label(_range((each.low, each.high)))
            share = f" {each.count:>7,} {each.count / reward.scored:>4.0%}"
            line = [*label, self._bar(each.count / tallest), (share, "")]
            items.append(Item(line, Choice(each.filter)))
        interval = f"95% {interval_text(reward.interval)}" if reward.interval else TOO_FEW
        tasks = _some_of(reward.tasks, reward.all_tasks)
        over = f"{reward.scored:,} scored, on {tasks} task{'' if tasks == '1' else 's'}"
        return Section(f"Reward {score(reward.mean)}, {interval}", over, items)

    def passes(self, overview: Overview) -> Section:
        if not overview.pass_at_k:
            return Section("Passes", "", [])
        is_partial = any(rates.pass_any is None for rates in overview.pass_at_k)
        cells_each = 14 if is_partial else 9
        items = [Item(self._row("", ["pass@k", "all@k", "tasks"], "dim", cells_each))]
        for rates in overview.pass_at_k:
            cells = [_range(rates.pass_range), _range(rates.pass_all_range)]
            cells.append(_some_of(rates.groups, rates.all_groups))
            items.append(Item(self._row(f"k = {rates.k}", cells, cells_each=cells_each)))
        if is_partial:
            items.append(_remark("A range: from the unscored rollouts all failing to all passing."))
        verdicts = [
            Count(f"{verdict} tasks", count, f"group:{verdict}")
            for verdict, count in overview.groups.items()
            if count and verdict != "single"
        ]
        items += self.counts(verdicts, sum(overview.groups.values()))
        return Section("Passes", f"a reward of {PASS_MARK} or more", items)

    def series(self, series: Series) -> Section:
        means = [point.mean for point in series.points]
        low, high = min(0.0, *means), max(1.0, *means)
        by_step = series.axis == "step"
        shown: Callable[[float], str] = str if by_step else clock
        if not by_step and series.points[-1].high < 60:
            shown = duration
        items = []
        for point in series.points:
            label = _range((point.low, point.high), shown)
            line = [
                *self._label(f"step {label}" if by_step else label),
                self._bar((point.mean - low) / (high - low)),
                (f" {score(point.mean):>7}", ""),
                (f" of {point.scored:,}", "dim"),
            ]
            items.append(Item(line, Choice(point.filter)))
        if by_step:
            return Section(f"Reward by step: {series.env}, {series.kind}", "", items)
        return Section("Reward over time", "by when episodes ended", items if items[1:] else [])

    def measures(self, measures: list[MeasureFigures], kind: str, title: str) -> Section:
        # Names may differ by task, and thousands of lines would bury the other sections.
        every = [each for each in measures if each.kind == kind]
        commonest = set(nlargest(_MOST_MEASURES, every, key=lambda each: each.count))
        chosen = sorted((each for each in every if each in commonest), key=lambda each: each.agent)
        names_agent = len({each.agent for each in measures}) > 1
        items = []
        for each in chosen:
            if each.name or names_agent:
                cells = [score(each.mean), score(each.min), score(each.max), f"{each.count:,}"]
                choice = Choice(f"status:ok {Term(each.field)}", each.field, kind == "metric")
                items.append(Item(self._row(_measure_label(each, names_agent), cells), choice))
        if more := len(every) - len(chosen):
            items.append(_remark(f"… and {more:,} more, which `summary --stats --json` lists"))
        titles = Item(self._row("", ["mean", "min", "max", "traces"], "dim"))
        return Section(title, "of the episodes that succeeded", [titles, *items] if items else [])

    def counts(self, counts: list[Count], total: int) -> list[Item]:
        items = []
        for each in counts[:_MOST_LINES]:
            if each.count is None:
                items.append(self._not_recorded(each.name))
                continue
            share = each.count / total
            figures = f" {each.count:>7,} {share:>4.0%}", "" if each.count else "dim"
            line = [*self._label(each.name), self._bar(share, "accent"), figures]
            items.append(Item(line, Choice(each.filter)))
            if each.inferred:
                inferred = f"  inferred in {each.inferred:,}, where the harness declared none"
                items.append(_remark(inferred))
        return items + _rest(counts)

    def stops(self, stops: list[StopFigures]) -> Section:
        total = sum(stop.count for stop in stops)
        items = [Item(self._row("", ["traces", "share", "reward"], "dim"))]
        for stop in stops[:_MOST_LINES]:
            cells = [f"{stop.count:,}", f"{stop.count / total:.0%}", score(stop.reward)]
            items.append(Item(self._row(stop.name, cells), Choice(stop.filter)))
        return Section("Stops", "of each final trace", items + _rest(stops) if stops else [])

    def tools(self, tools: list[ToolTotals]) -> Section:
        items = [Item(self._row("", ["episodes", "calls", "errors", "a call", "reward"], "dim"))]
        for tool in tools[:_MOST_LINES]:
            seconds = None if tool.seconds is None else tool.seconds / tool.calls
            cells = [f"{count:,}" for count in (tool.episodes, tool.calls, tool.errors)]
            cells += [duration(seconds), score(tool.reward)]
            items.append(Item(self._row(tool.name, cells), Choice(tool.filter)))
            if tool.errors:
                basis = ", inferred from its results" if tool.errors_inferred else ""
                words = f"    ✗ {tool.errors / tool.calls:.0%} of its calls raised{basis}"
                items.append(
                    Item([(words, "warn")], Choice(str(Term("toolerror", ":", tool.name))))
                )
        return Section("Tools", "of every attempt", items + _rest(tools) if tools else [])

    def causes(self, causes: list[Count]) -> list[Item]:
        items = []
        for cause in causes[:_MOST_LINES]:
            line = sized([(f"  {cause.count:>6,}  ", ""), (cause.name, "bad")], self._width)
            items.append(Item(line, Choice(cause.filter)))
        return items + _rest(causes)

    def spend(self, spend: Spend, episodes: int) -> Section:
        if spend.input_tokens is None or spend.output_tokens is None:
            return Section("Spend", "", [_remark("No usage is recorded.")])

        def tokens(count: int | None) -> str:
            return UNKNOWN if count is None else estimate(count, spend.estimated)

        total = [tokens(spend.input_tokens + spend.output_tokens), _dollars(spend.cost)]
        wasted = [tokens(spend.wasted_tokens), _dollars(spend.wasted_cost)]
        items = [
            Item(self._row("", ["tokens", "cost"], "dim")),
            Item(self._row("in all", total), Choice("tokens", "tokens")),
            Item(self._row("  input", [tokens(spend.input_tokens)])),
            Item(self._row("  output", [tokens(spend.output_tokens)])),
            Item(self._row("wasted on retries", wasted), Choice("wasted", "wasted")),
        ]
        recorded = {"tokens": spend.episodes_with_tokens, "cost": spend.episodes_with_cost}
        for what, known in recorded.items():
            if 0 < known < episodes:
                items.append(_remark(f"Only {known:,} of {episodes:,} episodes recorded {what}."))
        return Section("Spend", "", items)

    def percentiles(self, overview: Overview) -> Section:
        items = [Item(self._row("", ["p50", "p90", "p99", "max", "of"], "dim"))]
        for field, label, cuts, shown in (
            ("ttft", "first token", overview.ttft, duration),
            ("latency", "a call", overview.latency, duration),
            ("time", "an episode", overview.time, duration),
            ("turns", "turns", overview.turns, compact),
            ("tokens", "tokens", overview.tokens, compact),
        ):
            if cuts is None:
                items.append(self._not_recorded(label))
                continue
            top_tenth = Choice(f"{field}>={cuts.p90 * (1 - 1e-9):.10g}", field)
            cells = [shown(cut) for cut in (cuts.p50, cuts.p90, cuts.p99, cuts.max)]
            items.append(Item(self._row(label, [*cells, f"{cuts.count:,}"]), top_tenth))
        return Section("Time and length", _KEY_HINT, items)

    def phases(self, measures: list[MeasureFigures]) -> Section:
        phases = [each for each in measures if each.kind == "phase"]
        names_agent = len({phase.agent for phase in phases}) > 1
        longest = max((phase.mean for phase in phases), default=0) or 1
        items = []
        for phase in phases:
            label = self._label(_measure_label(phase, names_agent))
            line = [*label, self._bar(phase.mean / longest), (f" {duration(phase.mean):>7}", "")]
            items.append(Item(line, Choice(str(Term(phase.field)), phase.field)))
        return Section("Time by phase", "the mean of a trace", items)


def _measure_label(measure: MeasureFigures, names_agent: bool) -> str:
    name = measure.name or "(all parts)"
    return f"{measure.agent} {name}" if names_agent else name


def _dollars(cost: float | None) -> str:
    return UNKNOWN if cost is None else money(cost)


def _rest(counts: Sized) -> list[Item]:
    more = len(counts) - _MOST_LINES
    return [_remark(f"… and {more:,} more")] if more > 0 else []


def _remark(text: str) -> Item:
    return Item([(f"  {text}", "dim")])


def _some_of(some: int, total: int) -> str:
    return f"{total:,}" if some == total else f"{some:,} of {total:,}"


def _range(ends: tuple[float, float], shown: Callable[[float], str] = score) -> str:
    return " to ".join(dict.fromkeys(map(shown, ends)))
