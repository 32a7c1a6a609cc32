"""A list of any length, with a cursor that stays on its item when the order changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from vf_tui.keys import MOVEMENT, bind
from vf_tui.render.lines import Line
from vf_tui.widgets.painter import painter_of

ItemT = TypeVar("ItemT")
_WHEEL_ROWS = 3


class RowList(Widget, Generic[ItemT], can_focus=True):
    """It scrolls by itself, since scrolling a ScrollView costs a layout and so a second frame."""

    ALLOW_SELECT = False
    BINDINGS = [*MOVEMENT, bind("enter", "choose", "Open")]

    @dataclass
    class Moved(Message):
        """The user moved the cursor."""

    @dataclass
    class Chosen(Message):
        """The user pressed Enter on the cursor's item, or clicked it twice."""

    def __init__(self, draw: Callable[[ItemT, int], Line], empty: str = "", id: str | None = None):
        super().__init__(id=id)
        self._draw = draw
        self.empty = empty
        self.items: Sequence[ItemT] = ()
        self.index = 0
        self._top = 0

    @property
    def item(self) -> ItemT | None:
        return self.items[self.index] if self.items else None

    @property
    def in_view(self) -> Sequence[ItemT]:
        return self.items[self._top : self._top + self.size.height]

    def show(self, items: Sequence[ItemT], selected: ItemT | None) -> None:
        """The cursor goes to `selected`, which keeps its place on screen where it can."""
        row_on_screen, is_same = self.index - self._top, selected == self.item
        self.items = items
        try:
            self.index = 0 if selected is None else items.index(selected)
        except ValueError:
            self.index = max(0, min(self.index, len(items) - 1))
        if is_same and self.index >= self._top + self.size.height:
            self._top = self.index - row_on_screen
        self.refresh()

    def go_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.items) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def render_lines(self, crop: Region) -> list[Strip]:
        (width, height), count = self.size, len(self.items)
        last_top = max(0, count - height)
        self._top = max(0, min(self._top, self.index, last_top), self.index - height + 1)
        size = max(1, height * height // count) if last_top else 0
        start = self._top * (height - size) // last_top if last_top else 0
        # Looked up once for the frame, not for each line.
        # One that can't take the focus is moved from the input above it.
        is_active = self.has_focus or not self.can_focus
        self._frame = painter_of(self.app), width, range(start, start + size), is_active
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        painter, width, thumb, has_focus = self._frame
        index = self._top + y
        if index >= len(self.items):
            return painter.strip([(f" {self.empty}", "dim")] if index == 0 else [], width)
        line, is_cursor = self._draw(self.items[index], max(0, width - 2)), index == self.index
        mark = ("▌" if is_cursor else " ", "live" if has_focus else "faint")
        paper = "paper" if not is_cursor else "cursor" if has_focus else "resting"
        return painter.strip([mark, *line], width, paper, "▐" if y in thumb else " ")

    def on_mouse_scroll_down(self) -> None:
        self._wheel(_WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self._wheel(-_WHEEL_ROWS)

    def _wheel(self, rows: int) -> None:
        self._top += rows
        self.action_move(rows)

    def action_move(self, rows: int) -> None:
        self.go_to(self.index + rows)

    def action_page(self, pages: float) -> None:
        self.go_to(self.index + round(pages * self.size.height))

    def action_first(self) -> None:
        self.go_to(0)

    def action_last(self) -> None:
        self.go_to(len(self.items))

    def action_choose(self) -> None:
        if self.items:
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        index, (width, height) = self._top + event.y, self.size
        if event.x >= width - 1 and len(self.items) > height:
            index = event.y * (len(self.items) - 1) // max(1, height - 1)
        if index < len(self.items):
            self.go_to(index)
            if event.chain == 2:
                self.action_choose()
