"""Comparisons as lines: two runs task by task, and many in a table."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import ceil, copysign
from typing import NamedTuple

from rich.cells import cell_len

from vf_engine import jsonio
from vf_engine.read.analysis.comparison import Pair, PairedFigures, Settings
from vf_engine.read.analysis.ranking import RankedRun, RankedRuns
from vf_engine.read.reader import RunReader
from vf_tui.render.gists import Gists
from vf_tui.render.lines import Line, joined, sized, width_of
from vf_tui.render.numbers import TOO_FEW, UNKNOWN, compact, counted, interval_text, score, signed
from vf_tui.render.panels import Entry, Panel
from vf_tui.render.tracks import Track, change_bar

_WIDEST_CELL = 32
_NARROWEST_NAME = 12
_LEAST_TRACK, _WIDEST_TRACK = 12, 60
_BINS_A_SIDE = 4
_FEW_TASKS = 20
_TASKS_KEPT = 512


class _RunColumn(NamedTuple):
    title: str
    cells: list[str]
    """One for each run."""

    @property
    def width(self) -> int:
        return min(_WIDEST_CELL, max(map(cell_len, (self.title, *self.cells))))


def run_name(reader: RunReader) -> str:
    return reader.store.started.name


def _value(value: object) -> str:
    if value is None:
        return UNKNOWN
    return (value if isinstance(value, str) else jsonio.inline(value))[:200]


def _ink(delta: float | None) -> str:
    return "dim" if not delta else "ok" if delta > 0 else "bad"


def setting_lines(settings: Settings) -> list[Line]:
    return [
        [(f"{key}: ", "warn"), (" → ".join(map(_value, values)), "")]
        for key, values in settings.items()
    ]


def _side_line(
    label: str,
    reader: RunReader,
    own: str,
    *,
    on_pairs: float | None,
    on_all: float | None,
    failed: int,
) -> Line:
    """Its mean over the paired tasks, and what that leaves out."""
    paired, whole = score(on_pairs), score(on_all)
    parts: list[Line] = [
        [(f"{label} ", "key"), (f"{paired:>6}  ", "strong"), (f"{reader.shown} {own}".strip(), "")]
    ]
    if whole != paired:
        parts.append([(f"{whole} over all its episodes", "warn")])
    if failed:
        parts.append([(f"{failed:,} failed", "bad")])
    if reader.damage:
        parts.append([("partial", "bad")])
    return joined(parts)


def _verdict(figures: PairedFigures) -> str:
    if not (interval := figures.interval):
        return TOO_FEW if figures.paired else "no task is scored in both"
    is_clear = interval[0] > 0 or interval[1] < 0
    words = "a clear change" if is_clear else "within noise"
    if not is_clear and figures.paired < _FEW_TASKS and figures.delta:
        words = "too few tasks to rule out noise"
    elif figures.unscored or figures.only_a or figures.only_b:
        words += " on the paired tasks"
    return f"95% {interval_text(interval, signed)}, {words}"


def _inference_lines(readers: Sequence[RunReader], metric: str) -> list[Line]:
    names = [run_name(each) for each in readers if each.store.spent.inferred_compactions]
    if metric.lower() != "compactions" or not names:
        return []
    return [[(f"Compactions are inferred in {', '.join(names)}.", "warn")]]


def paired_lines(
    figures: PairedFigures,
    readers: Sequence[RunReader],
    metric: str,
    slices: Sequence[str] = ("", ""),
) -> list[Line]:
    """`slices` are the filters that make the two sides, where they are of one run."""
    a, b = readers
    change = f"{signed(figures.delta):>6}", _ink(figures.delta)
    counts = (
        (figures.regressed, "regressed", "bad"),
        (figures.improved, "improved", "ok"),
        (figures.unscored, "with no value in one", "dim"),
        (figures.only_a, "only in A", "dim"),
        (figures.only_b, "only in B", "dim"),
    )
    parts: list[Line] = [[(f"{counted(figures.paired, 'task')} paired", "")]]
    parts += [[(f"{count:,} {words}", ink)] for count, words, ink in counts if count]
    lines: list[Line] = [
        _side_line(
            "A",
            a,
            slices[0],
            on_pairs=figures.reward_a,
            on_all=figures.whole_run_a,
            failed=figures.failed_a,
        ),
        _side_line(
            "B",
            b,
            slices[1],
            on_pairs=figures.reward_b,
            on_all=figures.whole_run_b,
            failed=figures.failed_b,
        ),
        [("Δ ", "key"), change, (f"  {metric} · {_verdict(figures)}", "")],
        joined(parts),
    ]
    for basis, count in figures.paired_by.items():
        if basis != "content":
            words = f"{counted(count, 'task')} paired by {basis}, since the content differs"
            lines.append([(words, "warn")])
    if figures.across_steps and not any(slices):
        lines.append([("Every step is averaged; a filter such as step:3 picks one.", "warn")])
    lines += _inference_lines(readers, metric)
    return lines + (setting_lines(figures.settings) or [[("No saved setting differs.", "dim")]])


def changes_panel(pairs: Sequence[Pair]) -> Panel:
    """How many tasks changed by how much. The middle bar has only those that didn't."""
    step = (max((abs(pair.delta) for pair in pairs), default=0) or 1) / _BINS_A_SIDE
    counts = Counter(copysign(ceil(abs(p.delta) / step - 1e-9), p.delta) for p in pairs)
    tallest = max(counts.values(), default=1)
    entries = [
        Entry(
            signed(n * step),
            [f"{counts[n]:,}"],
            counts[n] / tallest or None,
            ink=_ink(n),
        )
        for n in range(-_BINS_A_SIDE, _BINS_A_SIDE + 1)
    ]
    return Panel("Tasks by their change", entries, "B − A", scale=("0", compact(tallest)))


class PairTable:
    def __init__(self, first: RunReader, pairs: Sequence[Pair] = ()) -> None:
        self._task = lru_cache(_TASKS_KEPT)(Gists(first).task)
        self._largest = max((abs(pair.delta) for pair in pairs), default=0) or 1

    def header(self, _width: int) -> Line:
        return [(f" {'task':>9} {'A':>7} {'B':>7} {'Δ':>7}", "dim")]

    def line(self, pair: Pair, width: int) -> Line:
        a, b = pair.a.rows[0], pair.b.rows[0]
        task = str(a.task) if a.task == b.task else f"{a.task}→{b.task}"
        return [
            (f"{task:>9} {score(pair.value_a):>7} {score(pair.value_b):>7} ", ""),
            (f"{signed(pair.delta):>7}", _ink(pair.delta)),
            (" ", ""),
            *change_bar(pair.delta / self._largest, max(3, width // 16)),
            (" " if pair.basis == "content" else f" by {pair.basis}: ", "warn"),
            (self._task(a), ""),
        ]


class RankingTable:
    def __init__(
        self, ranking: RankedRuns, order: list[int], readers: Sequence[RunReader], metric: str
    ) -> None:
        self.settings, self.order = ranking.settings, order
        self.baseline = self.first_setting = 0
        self._runs, self._readers, self._metric = ranking.runs, readers, metric
        self._names = _RunColumn("run", [run_name(reader) for reader in readers])
        self._ranks = _RunColumn("#", [str(run.rank or UNKNOWN) for run in ranking.runs])
        self._figures = [
            _RunColumn(metric, [score(run.mean) for run in ranking.runs]),
            _RunColumn("95%", [_interval_cell(run) for run in ranking.runs]),
            _RunColumn("n", [f"{run.count:,}" for run in ranking.runs]),
            _RunColumn("failed", [f"{run.failed:,}" for run in ranking.runs]),
        ]
        self._track = Track(v for run in ranking.runs for v in (run.mean, *(run.interval or ())))
        self._varying = [
            _RunColumn(_short(key, self.settings), [_value(value) for value in values])
            for key, values in self.settings.items()
        ]

    def _cells(self, index: int | None, width: int, settings: Sequence[_RunColumn]) -> Line:
        """With no index, the titles. The run's name gives way, so that its figures always fit."""
        room = width - sum(column.width + 2 for column in (self._ranks, *self._figures))
        line: Line = []
        for column in (self._ranks, self._names, *self._figures, *settings):
            cells = column.width
            if column is self._names:
                cells = min(cells, max(_NARROWEST_NAME, room))
            text = column.title if index is None else column.cells[index]
            text = text if len(text) <= cells else "…" + text[1 - cells :]
            line += [*sized([(text, "dim" if index is None else "")], cells), ("  ", "")]
        return line[:-1]

    def _on_screen(self, index: int | None, width: int) -> Line:
        """With its mean and interval on a scale, where the columns leave room."""
        line = self._cells(index, width, self._varying[self.first_setting :])
        if (cells := min(_WIDEST_TRACK, width - width_of(line) - 2)) < _LEAST_TRACK:
            return line
        if index is None:
            return [*line, (f"  {self._track.ends(cells)}", "dim")]
        run, baseline = self._runs[index], self._runs[self.baseline]
        return [*line, ("  ", ""), *self._track.line(cells, run.mean, run.interval, baseline.mean)]

    def header(self, width: int) -> Line:
        return [("   ", ""), *self._on_screen(None, width - 4)] if self._runs else []

    def line(self, index: int, width: int) -> Line:
        mark = ("◆ " if index == self.baseline else "  ", "accent")
        return [mark, *self._on_screen(index, width - 2)]

    def remarks(self, index: int) -> list[Line]:
        reader, lines = self._readers[index], list[Line]()
        if reason := self._runs[index].unranked:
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
            lines += [[], [(self._names.cells[index], "strong")]]
            lines += [[(f"  {key}: {cells[index]}", "")] for key, cells in self._varying[shown:]]
        return lines


def _interval_cell(run: RankedRun) -> str:
    return "too few tasks" if run.count and not run.interval else interval_text(run.interval)


def _short(key: str, keys: Settings) -> str:
    """Its last name, where no other key ends the same way."""
    name = key.rpartition(".")[2]
    return name if sum(other.rpartition(".")[2] == name for other in keys) == 1 else key
