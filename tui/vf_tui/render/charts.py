"""Line charts in braille dots, with axes. Each line has a marker, so none needs its colour."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, floor
from textwrap import wrap

from rich.style import Style

from vf_engine.read.analysis.curves.axis import Axis, round_size
from vf_engine.read.analysis.curves.charts import Chart, Point, Series
from vf_engine.read.analysis.curves.kinds import DEFAULT_CURVES, NO_VARIANCE, Unit
from vf_tui.render.frames import FRAME_CELLS, fits_in_frame, framed
from vf_tui.render.lines import Line, Span, joined, sized, width_of
from vf_tui.render.numbers import UNKNOWN, clock, compact, duration, score

_MARKERS = "●○▲△■□◆◇"
_INKS = ("live", "warn", "ok", "accent", "bad", "")
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
_BRAILLE = 0x2800
_LABEL_CELLS = 6
_MARKER_CELLS = 14
_TITLES = {NO_VARIANCE: "no variance", "output_tokens": "output tokens"}


def value_text(value: float | None, unit: Unit) -> str:
    if value is None:
        return UNKNOWN
    if unit == "share":
        return f"{value:.0%}" if value == 0 or value >= 0.0995 else f"{100 * value:.2g}%"
    if unit == "seconds":
        return duration(value)
    if unit == "amount" and abs(value) >= 10:
        return ("-" if value < 0 else "") + compact(abs(value))
    return score(value) if unit == "score" else f"{value:.2g}"


def chart_title(name: str) -> str:
    return _TITLES.get(name, name)


def place_text(axis: Axis, place: int) -> str:
    return clock(place) if axis.field == "ended" else str(place)


def axis_name(axis: Axis) -> str:
    return "time" if axis.field == "ended" else axis.field


class Legend:
    """A run, kind and env has the same marker in every chart."""

    def __init__(self, charts: Sequence[Chart]) -> None:
        every = [series for chart in charts for series in chart.series]
        self._has_runs = len({series.run for series in every}) > 1
        self._has_envs = len({series.env for series in every if series.env}) > 1
        self._order = [*dict.fromkeys((s.run, s.kind, s.env) for s in every if not s.value)]
        # A trainer's metric takes the marker of its run's first line.
        kinds = {run for run, kind, _ in self._order if kind}
        self._order = [key for key in self._order if key[1] or key[0] not in kinds]

    def marker(self, chart: Chart, series: Series) -> Span:
        key = series.run, series.kind, series.env
        if series.value:
            return _marker(chart.series.index(series))
        if key in self._order:
            return _marker(self._order.index(key))
        return _marker([run for run, _, _ in self._order].index(series.run))

    def name(self, run: str, kind: str, env: str, value: str = "") -> str:
        words = (run if self._has_runs else "", kind, env if self._has_envs else "", value)
        return " ".join(filter(None, words))

    def lines(self, width: int) -> list[Line]:
        lines: list[Line] = [[]]
        for place, key in enumerate(self._order):
            if name := self.name(*key):
                if lines[-1] and width_of(lines[-1]) + len(name) + 2 > width:
                    lines.append([])
                lines[-1] += [_marker(place), (f" {name}  ", "dim")]
        return lines


def _marker(place: int) -> Span:
    return _MARKERS[place % len(_MARKERS)], _INKS[place % len(_INKS)]


@dataclass(frozen=True)
class View:
    """What every chart on a screen shares."""

    axis: Axis
    first: int
    last: int
    legend: Legend
    smoothing: int = 1
    """In bins."""


class Plot:
    """A chart at one size. Moving the cursor doesn't draw its lines again."""

    def __init__(self, chart: Chart, view: View, width: int, height: int) -> None:
        """The size is that of its frame."""
        self.chart, self._view, self._width, self._height = chart, view, width, height
        self._rows = max(1, height - FRAME_CELLS)
        self._columns = max(2, width - FRAME_CELLS - _LABEL_CELLS - 2)
        lines = [(series, self._dots(series)) for series in chart.series]
        values = [value for _, dots in lines for _, value in dots]
        self._low, self._high = limits(values, chart.unit)
        self._is_empty = not values
        self._bits = [[0] * self._columns for _ in range(self._rows)]
        self._cells: list[list[Span]] = [[(" ", "")] * self._columns for _ in range(self._rows)]
        for series, dots in reversed(lines):
            self._draw(dots, view.legend.marker(chart, series)[1])
        for turn, (series, dots) in enumerate(lines):
            if lines[1:] or len(dots) == 1:
                self._mark(dots, view.legend.marker(chart, series), turn)

    def _x(self, place: float) -> int:
        view = self._view
        return round(
            (place - view.first) / max(1, view.last - view.first) * (2 * self._columns - 1)
        )

    def _y(self, value: float) -> int:
        return round((self._high - value) / (self._high - self._low) * (4 * self._rows - 1))

    def column(self, place: int) -> int:
        return max(0, min(self._columns - 1, self._x(place) // 2))

    def place_at(self, cell: int) -> float:
        part = (cell - _LABEL_CELLS - 2) / (self._columns - 1)
        return self._view.first + part * (self._view.last - self._view.first)

    def _dots(self, series: Series) -> list[tuple[int, float]]:
        """Points that fall in one column of dots are averaged."""
        view = self._view
        points = series.smoothed(view.smoothing * view.axis.width)
        shown = (point for point in points if view.first <= point.place <= view.last)
        return [(x, _mean([*some])) for x, some in groupby(shown, lambda p: self._x(p.place))]

    def _draw(self, dots: list[tuple[int, float]], ink: str | Style) -> None:
        for (x0, y0), (x1, y1) in pairwise([(x, self._y(value)) for x, value in dots]):
            length = max(x1 - x0, abs(y1 - y0))
            for step in range(length + 1):
                x, y = x0 + round((x1 - x0) * step / length), y0 + round((y1 - y0) * step / length)
                self._bits[y // 4][x // 2] |= _DOTS[y % 4][x % 2]
                self._cells[y // 4][x // 2] = chr(_BRAILLE + self._bits[y // 4][x // 2]), ink

    def _mark(self, dots: list[tuple[int, float]], marker: Span, turn: int) -> None:
        """Each line's are at other columns, so that one doesn't hide another's."""
        gap = max(_MARKER_CELLS, self._columns // 2)
        for column in range(self._columns - 1 - 3 * turn % gap, -1, -gap):
            if dots:
                x, value = dots[min(len(dots) - 1, bisect_left(dots, (2 * column,)))]
                self._cells[self._y(value) // 4][x // 2] = marker

    def lines(
        self, chosen: tuple[int, int] | None = None, *, is_focused: bool = False
    ) -> list[Line]:
        """`chosen` is the first and last place under the cursor. Without it, the last is read."""
        labels = {0: self._high, self._rows - 1: self._low}
        if self._rows > 4 and self._rows % 2:
            labels[self._rows // 2] = (self._high + self._low) / 2
        edges = {self.column(place) for place in chosen or ()}
        lines = []
        for row, cells in enumerate(self._cells):
            has_label = row in labels and not self._is_empty
            label = value_text(labels[row], self.chart.unit) if has_label else ""
            spans = (
                ("┊", "dim") if at in edges and cell[0] == " " else cell
                for at, cell in enumerate(cells)
            )
            line: Line = [(label.rjust(_LABEL_CELLS).ljust(_LABEL_CELLS + 1), "dim")]
            line += [("".join(s[0] for s in some), ink) for ink, some in groupby(spans, _ink)]
            lines.append(line)
        if self._is_empty:
            words, ink = (
                self.chart.problem or "nothing to draw",
                "bad" if self.chart.problem else "dim",
            )
            lines = [[(f" {row}", ink)] for row in wrap(words, max(1, self._width - 4))]
        title: Line = [(chart_title(self.chart.name), "key" if is_focused else "strong")]
        drawn = framed(
            lines,
            self._width,
            self._height,
            title=title,
            remark=self._readings(title, chosen),
            foot=None if self._is_empty else self._axis(edges),
            is_focused=is_focused,
        )
        return [sized(line, self._width) for line in drawn]

    def _readings(self, title: Line, chosen: tuple[int, int] | None) -> Line:
        """Of as many lines as fit beside the title."""
        chart, figures = self.chart, list[Line]()
        for series in chart.series:
            text = " ".join(filter(None, (series.value, reading(chart, series, chosen))))
            marker: Line = [self._view.legend.marker(chart, series), (" ", "")]
            figure: Line = [*(marker if chart.series[1:] else ()), (text, "")]
            if fits_in_frame(title, joined([*figures, figure], (" ", "")), self._width):
                figures.append(figure)
        return joined(figures, (" ", ""))

    def _axis(self, edges: set[int]) -> Line:
        """The cursor and some round places, for the frame's bottom edge."""
        view, margin = self._view, _LABEL_CELLS + 1
        cells: Line = [(" ", "")] * (margin + self._columns + 1)
        for column in range(min(edges), max(edges) + 1) if edges else ():
            cells[margin + column] = "▲" if column in edges else "═", "key"
        labels = [(1, axis_name(view.axis))]
        for place in ticks(view, self._columns // 9):
            text = place_text(view.axis, place)
            start = margin + self.column(place) - len(text) // 2
            labels.append((max(0, min(start, len(cells) - len(text))), text))
        for start, text in labels:
            around = cells[max(0, start - 1) : start + len(text) + 1]
            if all(glyph in " ═" for glyph, _ in around):
                cells[start : start + len(text)] = [(char, "dim") for char in text]
        return [("".join(cell[0] for cell in some), ink) for ink, some in groupby(cells, _ink)]


def reading(chart: Chart, series: Series, chosen: tuple[int, int] | None) -> str:
    """Never smoothed."""
    value = series.mean_between(*chosen) if chosen else series.points[-1].value
    return value_text(value, chart.unit)


def _ink(span: Span) -> str | Style:
    return span[1]


def _mean(points: list[Point]) -> float:
    return sum(p.value * (p.count or 1) for p in points) / sum(p.count or 1 for p in points)


def limits(values: list[float], unit: Unit) -> tuple[float, float]:
    """Round ones. They take in 0, unless that would flatten a change worth seeing."""
    low, high = min(values, default=0.0), max(values, default=1.0)
    if low >= 0 and (unit == "share" or not 0.6 * high < low < 0.95 * high):
        low = 0.0
    if high - low <= 1e-9 * max(abs(high), 1e-20):
        return (low, 0.0) if low < 0 else (0.0, high or 1.0)
    size = round_size((high - low) / 6)
    return floor(low / size + 1e-9) * size, ceil(high / size - 1e-9) * size


def ticks(view: View, most: int) -> range:
    bins = max(1.0, (view.last - view.first) / view.axis.width / max(1, most))
    size = int(round_size(bins)) * view.axis.width
    return range(ceil(view.first / size) * size, view.last + 1, size)


def worth_room(charts: Sequence[Chart], wanted: Container[str]) -> list[Chart]:
    """Without the default ones that show nothing, unless they are `wanted`. One always stays."""

    def is_worth_room(chart: Chart) -> bool:
        if chart.name in wanted or chart.name not in DEFAULT_CURVES:
            return True
        values = (point.value for series in chart.series for point in series.points)
        return any(values) if chart.unit == "share" else bool(chart.series)

    return [*filter(is_worth_room, charts)] or [*charts[:1]]


def extent(charts: Sequence[Chart]) -> list[int]:
    """Every place that has a point, in order."""
    return sorted({p.place for chart in charts for each in chart.series for p in each.points})
