"""The panels, with a cursor that goes from entry to entry in any direction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message
from textual.strip import Strip

from vf_tui.keys import MOVEMENT, bind
from vf_tui.render.lines import Line
from vf_tui.render.panel_body import Spot
from vf_tui.render.panel_grid import Box, grid_of
from vf_tui.render.panels import Panel
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.painter import painter_of

_WHEEL_ROWS = 3


class Stop(NamedTuple):
    """A place for the cursor."""

    box: Box
    spot: Spot

    @property
    def name(self) -> tuple[str, str, str]:
        """What stays the same as the figures change."""
        return self.box.panel.title, self.spot.entry.name, self.box.panel.remark


class Dashboard(Bar, can_focus=True):
    BINDINGS = [
        *MOVEMENT,
        bind("h,left", "across(-1)", "Left", name="left"),
        bind("l,right", "across(1)", "Right", name="right"),
        bind("tab,J", "panel(1)", "Next panel", name="next-block"),
        bind("shift+tab,K", "panel(-1)", "Previous panel", name="previous-block"),
        bind("enter", "choose", "List these episodes"),
    ]
    DEFAULT_CSS = "Dashboard { height: 1fr; }"

    @dataclass
    class Moved(Message):
        """The cursor is on another entry, or its entry has changed."""

    @dataclass
    class Chosen(Message):
        """The user pressed Enter on the cursor's entry, or clicked it twice."""

    def __init__(self) -> None:
        super().__init__(self._lay_out)
        self.notice: Line = []
        """What is shown while there are no panels."""
        self.stop: Stop | None = None
        self._panels: Sequence[Panel] = ()
        self._grid = grid_of((), 1, 1)
        self._stops: list[Stop] = []
        self._top = 0
        self._is_placed = False
        """The user has moved the cursor. Until then it keeps to the first bar."""

    @property
    def panels_below(self) -> int:
        """Those that are not yet wholly in view."""
        return sum(box.y + box.height > self._top + self.size.height for box in self._grid.boxes)

    def show(self, panels: Sequence[Panel]) -> None:
        """The cursor stays on its entry, or failing that in its panel."""
        self._panels, old = panels, self.stop if self._is_placed else None
        self._grid = grid_of(panels if self.size.width else (), *self.size)
        self._stops = [Stop(box, spot) for box in self._grid.boxes for spot in box.spots]

        def likeness(stop: Stop) -> list[bool]:
            if old is None:
                return [bool(stop.spot.entry.cells)]
            same = [mine == its for mine, its in zip(stop.name, old.name, strict=True)]
            return [*same, (stop.spot.x, stop.spot.y) == (old.spot.x, old.spot.y)]

        self.stop = max(self._stops, key=likeness, default=None)
        self._reveal(*[self.stop.spot] if self.stop else [])

    def on_resize(self) -> None:
        self.show(self._panels)

    def _lay_out(self, _width: int) -> list[Line]:
        if not self._panels:
            return [[], [(" ", ""), *self.notice]]
        return self._grid.lines(self.stop.box if self.stop else None)

    def render_line(self, y: int) -> Strip:
        y += self._top
        painter, width = painter_of(self.app), self._width
        line = self._lines[y] if y < len(self._lines) else []
        strip, spot = _solid(painter.strip(line, width)), self.stop.spot if self.stop else None
        if spot is None or not spot.y <= y < spot.y + spot.height:
            return strip
        paper = "cursor" if self.has_focus else "resting"
        start, end = spot.x, spot.x + spot.width
        lit = _solid(painter.strip(line, width, paper)).crop(start, end)
        if not spot.is_upright:
            start -= 1
            lit = Strip.join([painter.strip([("▌", "live")], 1, paper), lit])
        elif y == spot.y + spot.height - 1:
            lit = painter.strip([(f"{'▲':^{spot.width}}", "key")], spot.width, paper)
        return Strip.join([strip.crop(0, start), lit, strip.crop(end, width)])

    def _show_from(self, top: int) -> None:
        self._top = max(0, min(top, self._grid.height - self.size.height))
        self.redraw()
        self.refresh()
        self.post_message(self.Moved())

    def _reveal(self, *areas: Box | Spot) -> None:
        """By scrolling as little as will do. The last of them matters most."""
        top = self._top
        for area in areas:
            top = min(max(top, area.y + area.height - self.size.height), area.y)
        self._show_from(top)

    def _go(self, stop: Stop | None) -> None:
        if stop:
            self.stop, self._is_placed = stop, True
            self._reveal(*stop)

    def action_move(self, rows: int) -> None:
        if self.stop is None:
            return
        here = self.stop.spot

        def distance(stop: Stop) -> tuple[bool, int, int]:
            box, spot = stop
            is_aside = not box.x <= here.x < box.x + box.width
            return is_aside, _gap(here.y, here.height, spot.y, spot.height), abs(spot.x - here.x)

        beyond = (
            stop
            for stop in self._stops
            if _is_beyond(here.y, here.height, stop.spot.y, stop.spot.height, rows)
        )
        if stop := min(beyond, key=distance, default=None):
            self._go(stop)
        else:
            self._show_from(self._top + rows * self.size.height)

    def action_across(self, cells: int) -> None:
        if self.stop is None:
            return
        box, here = self.stop

        def distance(stop: Stop) -> tuple[int, int]:
            spot = stop.spot
            return _gap(here.x, here.width, spot.x, spot.width), abs(spot.y - here.y)

        beside = (
            stop
            for stop in self._stops
            if _is_beyond(here.x, here.width, stop.spot.x, stop.spot.width, cells)
            and _gap(here.y, here.height, stop.box.y, stop.box.height) < 0
        )
        self._go(min(beside, key=lambda s: (s.box is not box, distance(s)), default=None))

    def action_panel(self, step: int) -> None:
        if self.stop:
            boxes = [box for box in self._grid.boxes if box.spots]
            box = boxes[(boxes.index(self.stop.box) + step) % len(boxes)]
            self._go(Stop(box, box.spots[0]))

    def action_page(self, pages: float) -> None:
        self._scroll(round(pages * self.size.height))

    def _scroll(self, rows: int) -> None:
        """The cursor comes along if it would be left out of view."""
        self._is_placed = True
        self._show_from(self._top + rows)
        view = range(self._top, self._top + self.size.height)
        shown = [
            s for s in self._stops if s.spot.y in view and s.spot.y + s.spot.height - 1 in view
        ]
        if shown and self.stop not in shown:
            self.stop = shown[0]
            self._show_from(self._top)

    def action_first(self) -> None:
        self._show_from(0)
        self._go(next(iter(self._stops), None))

    def action_last(self) -> None:
        self._show_from(self._grid.height)
        self._go(next(reversed(self._stops), None))

    def action_choose(self) -> None:
        self.post_message(self.Chosen())

    def on_mouse_scroll_down(self) -> None:
        self._scroll(_WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-_WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        for stop in self._stops:
            _, x, y, width, height, _ = stop.spot
            if x <= event.x < x + width and y <= self._top + event.y < y + height:
                self.stop, self._is_placed = stop, True
                self._show_from(self._top)
                if event.chain == 2:
                    self.action_choose()


def _solid(strip: Strip) -> Strip:
    """Many fonts leave a seam between one full block and the next, unless its paper matches."""
    return Strip(
        (
            Segment(
                text, style + Style(bgcolor=style.color) if style and not text.strip("█") else style
            )
            for text, style, _ in strip
        ),
        strip.cell_length,
    )


def _gap(start: int, size: int, other: int, other_size: int) -> int:
    """Between two stretches of a line. It is negative where they overlap."""
    return max(other - start - size, start - other - other_size)


def _is_beyond(start: int, size: int, other: int, other_size: int, direction: int) -> bool:
    return _gap(start, size, other, other_size) >= 0 and (other - start) * direction > 0
