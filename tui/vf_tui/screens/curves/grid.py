"""The charts, in a grid, with one cursor across them all."""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil

from textual import events
from textual.message import Message

from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import Chart
from vf_tui.keys import bind
from vf_tui.render.charts import Legend, Plot, View, extent
from vf_tui.render.frames import shares, side_by_side
from vf_tui.render.lines import Line
from vf_tui.widgets.bars import Bar

_LEAST_WIDTH, _LEAST_HEIGHT, _GOOD_HEIGHT = 38, 7, 10
_MOST_ACROSS = 4
_SMOOTHINGS = (1, 5, 15, 51)


class ChartGrid(Bar, can_focus=True):
    BINDINGS = [
        bind("h,left", "cursor(-1)", "Earlier", name="left"),
        bind("l,right", "cursor(1)", "Later", name="right"),
        bind("less_than_sign,shift+left", "cursor(-10)", "Ten earlier", name="far-left"),
        bind("greater_than_sign,shift+right", "cursor(10)", "Ten later", name="far-right"),
        bind("g,home", "first", "To the start"),
        bind("G,end", "last", "To the end, and follow it"),
        bind("space", "range", "Begin a range, or drop it"),
        bind("j,down,tab", "chart(1)", "Next chart", name="down"),
        bind("k,up,shift+tab", "chart(-1)", "Previous chart", name="up"),
        bind("tilde", "smooth", "Smooth more, or not at all"),
        bind("v", "enlarge", "This chart alone, or all"),
        bind("Z", "zoom", "Only the range, or the whole run"),
    ]
    DEFAULT_CSS = "ChartGrid { height: 1fr; }"

    @dataclass
    class Moved(Message):
        """The user changed what is chosen or shown."""

    def __init__(self) -> None:
        super().__init__(self._lay_out)
        self.charts: list[Chart] = []
        self.axis = Axis("step")
        self.legend = Legend([])
        self.index = 0
        self.smoothing = 1
        self.zoomed: tuple[int, int] | None = None
        self.places: list[int] = []
        self._cursor: int | None = None
        """None follows the end."""
        self._anchor: int | None = None
        self._is_enlarged = False
        self._plots: dict[tuple[Chart, int, int], Plot] = {}
        self._shown: list[list[tuple[int, Plot]]] = []

    @property
    def chart(self) -> Chart | None:
        return self.charts[self.index] if self.charts else None

    @property
    def chosen(self) -> tuple[int, int] | None:
        """The first and last places under the cursor."""
        if not self.places:
            return None
        cursor = self.places[-1] if self._cursor is None else self._cursor
        anchor = cursor if self._anchor is None else self._anchor
        return min(cursor, anchor), max(cursor, anchor)

    @property
    def is_following(self) -> bool:
        return self._cursor is None and self._anchor is None

    @property
    def has_range(self) -> bool:
        return self._anchor is not None

    @property
    def hidden_charts(self) -> int:
        return len(self.charts) - sum(map(len, self._shown))

    def show(self, charts: list[Chart], axis: Axis) -> None:
        if axis.field != self.axis.field:
            self._cursor = self._anchor = self.zoomed = None
        names, focused = [chart.name for chart in charts], self.chart and self.chart.name
        self.index = (
            names.index(focused) if focused in names else max(0, min(self.index, len(names) - 1))
        )
        self.charts, self.axis, self.legend = charts, axis, Legend(charts)
        self._draw_again()

    def choose_from(self, place: int) -> None:
        """The range from there to the end."""
        self._anchor, self._cursor, self.zoomed = place, None, None
        self._draw_again()

    def _draw_again(self) -> None:
        first, last = self.zoomed or (None, None)
        places = extent(self.charts)
        self.places = [p for p in places if first is None or last is None or first <= p <= last]
        self._plots.clear()
        self._moved()

    def _moved(self) -> None:
        self.redraw()
        self.post_message(self.Moved())

    def _lay_out(self, width: int) -> list[Line]:
        height, count = self.size.height, 1 if self._is_enlarged else len(self.charts)
        if not self.charts:
            self._shown = []
            return []
        across = max(1, min(width // _LEAST_WIDTH, ceil(count**0.5), _MOST_ACROSS))
        fit = max(1, min(2, height // _LEAST_HEIGHT), height // _GOOD_HEIGHT)
        down = min(fit, ceil(count / across))
        size = across * down
        start = self.index - self.index % size
        page = list(enumerate(self.charts))[start : start + size]
        # The first row, which has the reward, gets the fewest and so the widest.
        down = ceil(len(page) / across)
        rows = [page[len(page) * n // down : len(page) * (n + 1) // down] for n in range(down)]
        self._shown = [
            [
                (at, self._plot(chart, cells, lines))
                for (at, chart), cells in zip(row, shares(width, len(row)), strict=True)
            ]
            for row, lines in zip(rows, shares(height, len(rows)), strict=True)
        ]
        chosen = None if self.is_following else self.chosen
        return [
            line
            for row in self._shown
            for line in side_by_side(
                [plot.lines(chosen, is_focused=at == self.index) for at, plot in row]
            )
        ]

    def _plot(self, chart: Chart, width: int, height: int) -> Plot:
        if (chart, width, height) not in self._plots:
            first, last = (self.places[0], self.places[-1]) if self.places else (0, 1)
            view = View(self.axis, first, last, self.legend, self.smoothing)
            self._plots[chart, width, height] = Plot(chart, view, width, height)
        return self._plots[chart, width, height]

    def on_resize(self) -> None:
        self._plots.clear()
        self._moved()

    def _go_to(self, index: int) -> None:
        if self.places:
            self._cursor = self.places[max(0, min(index, len(self.places) - 1))]
            self._moved()

    def action_cursor(self, places: int) -> None:
        here = len(self.places) - 1
        self._go_to(
            places + (here if self._cursor is None else bisect_left(self.places, self._cursor))
        )

    def action_first(self) -> None:
        self._go_to(0)

    def action_last(self) -> None:
        self._cursor = None
        self._moved()

    def action_range(self) -> None:
        self._anchor = self.chosen[0] if self.chosen and self._anchor is None else None
        self._moved()

    def action_chart(self, step: int) -> None:
        self.index = (self.index + step) % max(1, len(self.charts))
        self._moved()

    def action_smooth(self) -> None:
        self.smoothing = _SMOOTHINGS[(_SMOOTHINGS.index(self.smoothing) + 1) % len(_SMOOTHINGS)]
        self._draw_again()

    def action_enlarge(self) -> None:
        self._is_enlarged = not self._is_enlarged
        self._moved()

    def action_zoom(self) -> None:
        chosen = self.chosen
        self.zoomed = chosen if chosen and chosen[0] < chosen[1] and chosen != self.zoomed else None
        self._anchor = None
        self._draw_again()

    def on_click(self, event: events.Click) -> None:
        if not self._shown:
            return
        row = self._shown[min(len(self._shown) - 1, event.y * len(self._shown) // self.size.height)]
        width = max(1, self.size.width // len(row))
        self.index, plot = row[min(len(row) - 1, event.x // width)]
        self._go_to(bisect_left(self.places, plot.place_at(event.x % width) - self.axis.width / 2))
