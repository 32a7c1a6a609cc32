"""What comparisons say: two runs task by task, and many in a table."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from vf_engine import jsonio
from vf_engine.jsonio import Json
from vf_engine.read.analysis.comparison import Pair
from vf_engine.read.analysis.ranking import Ranking
from vf_engine.read.reader import RunReader
from vf_tui.render.lines import Line, Span, joined, sized, width_of
from vf_tui.render.numbers import TOO_FEW, UNKNOWN, counted, interval_text, score, signed
from vf_tui.screens.common.prompts import Prompts

_WIDEST_CELL = 32
_NARROWEST_NAME = 12

Column = tuple[str, list[str]]
"""A title, and a cell for each run."""


def run_name(reader: RunReader) -> str:
    return reader.store.started.name


def _value(value: Any) -> str:
    return (
        UNKNOWN if value is None else (value if type(value) is str else jsonio.inline(value))[:200]
    )


def _change(delta: float | None, text: str) -> Span:
    return text, "dim" if not delta else "ok" if delta > 0 else "bad"


def setting_lines(settings: dict[str, list[Any]]) -> list[Line]:
    return [
        [(f"{key}: ", "warn"), (" → ".join(map(_value, values)), "")]
        for key, values in settings.items()
    ]


def _side_line(report: Json, label: str, reader: RunReader) -> Line:
    """Its mean over the paired tasks, and what that leaves out."""
    side = label.lower()
    paired, whole = score(report[f"reward_{side}"]), score(report[f"whole_run_{side}"])
    parts: list[Line] = [[(f"{label} ", "key"), (f"{paired:>6}  ", "strong"), (reader.shown, "")]]
    if whole != paired:
        parts.append([(f"{whole} over all its episodes", "warn")])
    if failed := report[f"failed_{side}"]:
        parts.append([(f"{failed:,} failed", "bad")])
    if reader.damage:
        parts.append([("partial", "bad")])
    return joined(parts)


def _verdict(report: Json) -> str:
    if not (interval := report["interval"]):
        return TOO_FEW if report["paired"] else "no task is scored in both"
    words = "a clear change" if interval[0] > 0 or interval[1] < 0 else "within noise"
    if report["unscored"] or report["only_a"] or report["only_b"]:
        words += " on the paired tasks"
    return f"95% {interval_text(interval, signed)}, {words}"


def _inference_lines(readers: Sequence[RunReader], metric: str) -> list[Line]:
    names = [run_name(each) for each in readers if each.store.spent.inferred_compactions]
    if metric.lower() != "compactions" or not names:
        return []
    return [[(f"Compactions are inferred in {', '.join(names)}.", "warn")]]


def comparison_lines(report: Json, readers: Sequence[RunReader], metric: str) -> list[Line]:
    delta, verdict = report["delta"], _verdict(report)
    lines = [_side_line(report, label, each) for label, each in zip("AB", readers, strict=True)]
    lines.append(
        [("Δ ", "key"), _change(delta, f"{signed(delta):>6}"), (f"  {metric} · {verdict}", "")]
    )
    counts = {
        "regressed": ("regressed", "bad"),
        "improved": ("improved", "ok"),
        "unscored": ("with no value in one", "dim"),
        "only_a": ("only in A", "dim"),
        "only_b": ("only in B", "dim"),
    }
    parts: list[Line] = [[(f"{counted(report['paired'], 'task')} paired", "")]]
    parts += [
        [(f"{report[key]:,} {words}", ink)] for key, (words, ink) in counts.items() if report[key]
    ]
    lines.append(joined(parts))
    for basis, count in report["paired_by"].items():
        if basis != "content":
            words = f"{counted(count, 'task')} paired by {basis}, since the content differs"
            lines.append([(words, "warn")])
    if report["across_steps"]:
        lines.append([("Every step is averaged; a filter such as step:3 picks one.", "warn")])
    same: list[Line] = [[("No saved setting differs.", "dim")]]
    return [
        *lines,
        *_inference_lines(readers, metric),
        *(setting_lines(report["settings"]) or same),
    ]


class PairTable:
    def __init__(self, first: RunReader) -> None:
        self._prompts = Prompts(first)

    def header(self, _width: int) -> Line:
        return [(f" {'task':>9} {'A':>7} {'B':>7} {'Δ':>7}  prompt", "dim")]

    def line(self, pair: Pair, _width: int) -> Line:
        a, b = pair.a.rows[0], pair.b.rows[0]
        task = str(a.task) if a.task == b.task else f"{a.task}→{b.task}"
        return [
            (f"{task:>9} {score(pair.value_a):>7} {score(pair.value_b):>7} ", ""),
            _change(pair.delta, f"{signed(pair.delta):>7}"),
            ("  " if pair.basis == "content" else f"  by {pair.basis}: ", "warn"),
            (self._prompts.of(a), "dim"),
        ]


class RunTable:
    def __init__(self, ranking: Ranking, settings: dict[str, list[Any]], metric: str) -> None:
        self.settings = settings
        self.baseline = self.first_setting = 0
        self.order = ranking.order
        self._metric = metric
        self._readers = [each.side.reader for each in ranking.standings]
        self._runs = runs = [each.report() for each in ranking.standings]
        self._names = [*map(run_name, self._readers)]
        self._ranks = [str(each["rank"] or UNKNOWN) for each in runs]
        self._figures = [
            (metric, [score(each["mean"]) for each in runs]),
            ("95%", [_interval_cell(each) for each in runs]),
            ("n", [f"{each['count']:,}" for each in runs]),
            ("failed", [f"{each['failed']:,}" for each in runs]),
        ]
        self._varying = [(_short(key, settings), [*map(_value, v)]) for key, v in settings.items()]

    def _cells(self, index: int | None, width: int, settings: Sequence[Column]) -> Line:
        """The run's name gives way, so that its figures always fit."""
        ranks, names = ("#", self._ranks), ("run", self._names)
        room = width - sum(_cells_of(column) + 2 for column in (ranks, *self._figures))
        line: Line = []
        for column in (ranks, names, *self._figures, *settings):
            cells = _cells_of(column)
            if column is names:
                cells = min(cells, max(_NARROWEST_NAME, room))
            text = column[0] if index is None else column[1][index]
            text = text if len(text) <= cells else "…" + text[1 - cells :]
            line += [*sized([(text, "dim" if index is None else "")], cells), ("  ", "")]
        return line[:-1]

    def header(self, width: int) -> Line:
        return [("   ", ""), *self._cells(None, width - 4, self._varying[self.first_setting :])]

    def line(self, index: int, width: int) -> Line:
        mark = ("◆ " if index == self.baseline else "  ", "accent")
        return [mark, *self._cells(index, width - 2, self._varying[self.first_setting :])]

    def remarks(self, index: int) -> list[Line]:
        reader, lines = self._readers[index], list[Line]()
        if reason := self._runs[index]["unranked"]:
            lines.append([(f"{run_name(reader)} is not ranked: {reason}.", "warn")])
        if reader.damage:
            lines.append([(f"{run_name(reader)} is partial: some of it can't be read.", "bad")])
        return lines + _inference_lines([reader], self._metric)

    def lines(self, width: int) -> list[Line]:
        """As text. The settings that don't fit as columns are listed below, by run."""
        shown = 0
        while (
            shown < len(self._varying)
            and width_of(self._cells(None, width, self._varying[: shown + 1])) <= width
        ):
            shown += 1
        lines = [self._cells(n, width, self._varying[:shown]) for n in (None, *self.order)]
        if remarks := [line for index in self.order for line in self.remarks(index)]:
            lines += [[], *remarks]
        for index in self.order if self._varying[shown:] else ():
            lines += [[], [(self._names[index], "strong")]]
            lines += [[(f"  {key}: {cells[index]}", "")] for key, cells in self._varying[shown:]]
        return lines


def _interval_cell(run: Json) -> str:
    return (
        "too few tasks" if run["count"] and not run["interval"] else interval_text(run["interval"])
    )


def _cells_of(column: Column) -> int:
    title, cells = column
    return min(_WIDEST_CELL, max(map(cell_len, (title, *cells))))


def _short(key: str, keys: dict[str, Any]) -> str:
    """Its last name, where no other key ends the same way."""
    name = key.rpartition(".")[2]
    return name if sum(other.rpartition(".")[2] == name for other in keys) == 1 else key
