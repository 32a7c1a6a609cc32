"""The overview's sections. A line may lead to the episodes that it counts."""

from collections.abc import Callable
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple

from vf_engine.jsonio import Json
from vf_engine.read.analysis.filters import Term
from vf_engine.read.analysis.numbers import PASS_MARK
from vf_engine.read.analysis.overview import PERCENTILES
from vf_tui.render.lines import Line, Span, plain, sized
from vf_tui.render.numbers import (
    TOO_FEW,
    UNKNOWN,
    clock,
    compact,
    counted,
    duration,
    interval_text,
    money,
    score,
)
from vf_tui.render.safe import clean_line

_MOST_LINES = 15
_MOST_MEASURES = 60


class Choice(NamedTuple):
    filter: str
    sort: str | None = None
    descending: bool = True


Entry = tuple[Line, Choice | None]
Section = tuple[str, str, list[Entry]]
"""A title, a remark and lines."""
_KEY_HINT = "enter lists the top tenth"


def overview_sections(figures: Json, width: int) -> list[Section]:
    page, total = _Page(width), figures["outcomes"][0]["count"]
    if not total:
        return [("Overview", "no episode here has finished", [])]
    stops = figures["stops"]
    sections = [
        page.reward(figures),
        page.passes(figures),
        *map(page.series, figures["over_time"]),
        page.measures(figures["measures"], "reward", "Reward parts"),
        page.measures(figures["measures"], "metric", "Metrics"),
        ("Outcomes", counted(total, "episode"), page.counts(figures["outcomes"][1:], total)),
        ("Stops", "of each final trace", page.counts(stops, sum(stop["count"] for stop in stops))),
        ("Failures", "by cause", page.causes(figures["causes"])),
        (
            "Errors",
            "episodes that met one, recovered or not",
            page.counts(figures["errors"], total),
        ),
        page.spend(figures["spend"], total),
        page.spreads(figures),
        page.phases(figures["measures"]),
    ]
    return [section for section in sections if section[2]]


def overview_text(figures: Json) -> str:
    return "\n\n".join(
        "\n".join(
            clean_line(text).rstrip()
            for text in (
                title + f" · {remark}" * (remark not in ("", _KEY_HINT)),
                *(plain(line) for line, _ in lines),
            )
        )
        for title, remark, lines in overview_sections(figures, 90)
    )


class _Page:
    def __init__(self, width: int) -> None:
        self._width = width
        self._label_cells = max(14, min(34, width - 54))
        self._bar_cells = max(6, min(40, width - self._label_cells - 24))

    def _label(self, text: str) -> Line:
        return [("  ", ""), *sized([(text, "")], self._label_cells)]

    def _bar(self, share: float, ink: str = "live") -> Span:
        whole, half = divmod(round(max(0.0, min(1.0, share)) * self._bar_cells * 2), 2)
        drawn = "━" * whole + "╸" * half or "╸" * (share > 0)
        return f" {drawn:<{self._bar_cells}}", ink

    def _row(self, label: str, cells: list[str], ink: str = "", cells_each: int = 9) -> Line:
        return [*self._label(label), ("".join(f" {cell:>{cells_each}}" for cell in cells), ink)]

    def reward(self, figures: Json) -> Section:
        reward, bins = figures["reward"], figures["histogram"]
        if not bins:
            return "Reward", "", [_remark("No episode here was scored.")]
        tallest = max(each["count"] for each in bins)
        interval = f"95% {interval_text(reward['interval'])}" if reward["interval"] else TOO_FEW
        tasks = _some_of(reward["tasks"], reward["all_tasks"])
        over = f"{reward['scored']:,} scored, on {tasks} task{'' if tasks == '1' else 's'}"
        lines: list[Entry] = []
        if failed := reward["failed"]:
            counting = f"  {score(reward['mean_with_failed'])} counting the {failed:,} failed"
            lines.append(([(counting, "warn")], Choice("status:failed")))
        if unfinished := figures["unfinished"]:
            lines.append(
                _remark(f"No figure here counts {counted(unfinished, 'unfinished episode')}.")
            )
        for each in bins:
            label = _range((each["low"], each["high"]))
            share = f" {each['count']:>7,} {each['count'] / reward['scored']:>4.0%}"
            line = [*self._label(label), self._bar(each["count"] / tallest), (share, "")]
            lines.append((line, Choice(each["filter"])))
        return f"Reward {score(reward['mean'])}, {interval}", over, lines

    def passes(self, figures: Json) -> Section:
        is_partial = any(rates["pass"] is None for rates in figures["pass_at_k"])
        cells_each = 14 if is_partial else 9
        lines: list[Entry] = []
        for rates in figures["pass_at_k"]:
            cells = [_range(rates["pass_range"]), _range(rates["pass_all_range"])]
            cells.append(_some_of(rates["groups"], rates["all_groups"]))
            lines.append((self._row(f"k = {rates['k']}", cells, "", cells_each), None))
        if not lines:
            return "", "", []
        groups = figures["groups"]
        verdicts = [
            {"name": f"{verdict} tasks", "count": count, "filter": f"group:{verdict}"}
            for verdict, count in groups.items()
            if count and verdict != "single"
        ]
        titles = self._row("", ["pass@k", "all@k", "tasks"], "dim", cells_each), None
        if is_partial:
            lines.append(_remark("A range: from the unscored rollouts all failing to all passing."))
        counts = self.counts(verdicts, sum(groups.values()))
        return "Passes", f"a reward of {PASS_MARK} or more", [titles, *lines, *counts]

    def series(self, chart: Json) -> Section:
        means = [point["mean"] for point in chart["points"]]
        low, high = min(0.0, *means), max(1.0, *means)
        by_step = chart["axis"] == "step"
        shown: Callable[[float], str] = str if by_step else clock
        if not by_step and chart["points"][-1]["high"] < 60:
            shown = duration
        lines: list[Entry] = []
        for point in chart["points"]:
            label = " to ".join(dict.fromkeys(shown(point[end]) for end in ("low", "high")))
            line = [
                *self._label("step " * by_step + label),
                self._bar((point["mean"] - low) / (high - low)),
                (f" {score(point['mean']):>7}", ""),
                (f" of {point['scored']:,}", "dim"),
            ]
            lines.append((line, Choice(point["filter"])))
        if by_step:
            return f"Reward by step: {chart['env']}, {chart['kind']}", "", lines
        return "Reward over time", "by when episodes ended", lines * (len(lines) > 1)

    def measures(self, measures: list[Json], kind: str, title: str) -> Section:
        # Names may differ by task, and thousands of lines would bury the other sections.
        every = [each for each in measures if each["kind"] == kind]
        commonest = {id(each) for each in nlargest(_MOST_MEASURES, every, key=itemgetter("count"))}
        chosen = sorted((each for each in every if id(each) in commonest), key=itemgetter("agent"))
        names_agent = len({each["agent"] for each in measures}) > 1
        lines: list[Entry] = [
            (
                self._row(
                    f"{each['agent']} " * names_agent + (each["name"] or "(all parts)"),
                    [*(score(each[key]) for key in ("mean", "min", "max")), f"{each['count']:,}"],
                ),
                Choice(f"status:ok {Term(each['field'])}", each["field"], kind == "metric"),
            )
            for each in chosen
            if each["name"] or names_agent
        ]
        if more := len(every) - len(chosen):
            lines.append(_remark(f"… and {more:,} more, which `summary --stats --json` lists"))
        titles = self._row("", ["mean", "min", "max", "traces"], "dim"), None
        return title, "of the episodes that succeeded", [titles, *lines] * bool(lines)

    def counts(self, entries: list[Json], total: int) -> list[Entry]:
        lines: list[Entry] = []
        for each in entries[:_MOST_LINES]:
            if (count := each["count"]) is None:
                lines.append(([*self._label(each["name"]), (" not recorded", "dim")], None))
                continue
            figures = f" {count:>7,} {count / total:>4.0%}", "" if count else "dim"
            line = [*self._label(each["name"]), self._bar(count / total, "accent"), figures]
            lines.append((line, Choice(each["filter"])))
            if inferred := each.get("inferred"):
                lines.append(
                    _remark(f"  inferred in {inferred:,}, where the harness declared none")
                )
        return lines + _rest(entries)

    def causes(self, causes: list[Json]) -> list[Entry]:
        lines: list[Entry] = [
            (
                sized([(f"  {each['count']:>6,}  ", ""), (each["name"], "bad")], self._width),
                Choice(each["filter"]),
            )
            for each in causes[:_MOST_LINES]
        ]
        return lines + _rest(causes)

    def spend(self, spend: Json, episodes: int) -> Section:
        if spend["input_tokens"] is None:
            return "Spend", "", [_remark("No usage is recorded.")]

        def cells(tokens: int | None, cost: float | None) -> list[str]:
            shown = UNKNOWN if tokens is None else "~" * spend["estimated"] + compact(tokens)
            return [shown, UNKNOWN if cost is None else money(cost)]

        total = spend["input_tokens"] + spend["output_tokens"]
        wasted = cells(spend["wasted_tokens"], spend["wasted_cost"])
        lines: list[Entry] = [
            (self._row("", ["tokens", "cost"], "dim"), None),
            (self._row("in all", cells(total, spend["cost"])), Choice("tokens", "tokens")),
            (self._row("  input", cells(spend["input_tokens"], None)[:1]), None),
            (self._row("  output", cells(spend["output_tokens"], None)[:1]), None),
            (self._row("wasted on retries", wasted), Choice("wasted", "wasted")),
        ]
        for what in ("tokens", "cost"):
            if 0 < (known := spend[f"episodes_with_{what}"]) < episodes:
                lines.append(_remark(f"Only {known:,} of {episodes:,} episodes recorded {what}."))
        return "Spend", "", lines

    def spreads(self, figures: Json) -> Section:
        kinds: dict[str, tuple[str, Callable[[float], str]]] = {
            "ttft": ("first token", duration),
            "latency": ("a call", duration),
            "time": ("an episode", duration),
            "turns": ("turns", compact),
            "tokens": ("tokens", compact),
        }
        lines: list[Entry] = [(self._row("", [*PERCENTILES, "of"], "dim"), None)]
        for name, (label, shown) in kinds.items():
            if cuts := figures[name]:
                slowest = Choice(f"{name}>={cuts['p90'] * (1 - 1e-9):.10g}", name)
                cells = [*(shown(cuts[cut]) for cut in PERCENTILES), f"{cuts['count']:,}"]
                lines.append((self._row(label, cells), slowest))
            else:
                lines.append(([*self._label(label), (" not recorded", "dim")], None))
        return "Time and length", _KEY_HINT, lines

    def phases(self, measures: list[Json]) -> Section:
        phases = [each for each in measures if each["kind"] == "phase"]
        names_agent = len({each["agent"] for each in phases}) > 1
        longest = max((each["mean"] for each in phases), default=0) or 1
        lines: list[Entry] = [
            (
                [
                    *self._label(f"{each['agent']} " * names_agent + each["name"]),
                    self._bar(each["mean"] / longest),
                    (f" {duration(each['mean']):>7}", ""),
                ],
                Choice(str(Term(each["field"])), each["field"]),
            )
            for each in phases
        ]
        return "Time by phase", "the mean of a trace", lines


def _rest(entries: list[Json]) -> list[Entry]:
    more = len(entries) - _MOST_LINES
    return [_remark(f"… and {more:,} more")] if more > 0 else []


def _remark(text: str) -> Entry:
    return [(f"  {text}", "dim")], None


def _some_of(some: int, total: int) -> str:
    return f"{total:,}" if some == total else f"{some:,} of {total:,}"


def _range(ends: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(map(score, ends)))
