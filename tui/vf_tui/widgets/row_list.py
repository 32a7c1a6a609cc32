"""A list of any length, with a cursor that stays on its item when the order changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from vf_tui.keys import MOVEMENT, bind
from vf_tui.text.lines import Line
from vf_tui.text.painter import painter_of

ItemT = TypeVar("ItemT")


class RowList(ScrollView, Generic[ItemT], can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    BINDINGS = [*MOVEMENT, bind("enter", "choose", "Open")]
    DEFAULT_CSS = """
    RowList {
        overflow: hidden scroll;
        scrollbar-size-vertical: 1;
        background: transparent;
    }
    """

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

    @property
    def item(self) -> ItemT | None:
        return self.items[self.index] if self.items else None

    @property
    def row_width(self) -> int:
        """Less the cursor's mark."""
        return max(0, self.scrollable_content_region.width - 1)

    def show(self, items: Sequence[ItemT], selected: ItemT | None) -> None:
        """The cursor goes to `selected`, which keeps its place on screen where it can."""
        row_on_screen = self.index - self.scroll_offset.y
        was_visible = 0 <= row_on_screen < self.size.height
        same_item = selected == self.item
        self.items = items
        try:
            self.index = 0 if selected is None else items.index(selected)
        except ValueError:
            self.index = max(0, min(self.index, len(items) - 1))
        self.virtual_size = Size(0, len(items))
        if not same_item and selected is not None:
            self._reveal()
        elif was_visible and self.index >= self.scroll_offset.y + self.size.height:
            self.scroll_to(y=self.index - row_on_screen, animate=False, immediate=True)
        elif was_visible:
            self._reveal()
        self.refresh()

    def grow(self) -> None:
        """Its items have been added to."""
        self.virtual_size = Size(0, len(self.items))
        self.refresh()

    def go_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.items) - 1))
        self._reveal()
        self.refresh()
        self.post_message(self.Moved())

    def _reveal(self) -> None:
        self.scroll_to_region(
            Region(0, self.index, 1, 1), animate=False, immediate=True, x_axis=False
        )

    def on_resize(self) -> None:
        self._reveal()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Looked up once for the frame, not for each line.
        self._frame = painter_of(self.app), self.row_width, self.scroll_offset.y, self.has_focus
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        painter, width, top, has_focus = self._frame
        index = top + y
        if index >= len(self.items):
            return painter.strip([(f" {self.empty}", "dim")] if index == 0 else [], width + 1)
        line = self._draw(self.items[index], width)
        if index != self.index:
            return painter.strip([(" ", ""), *line], width + 1)
        mark = ("▌", "live" if has_focus else "faint")
        return painter.strip([mark, *line], width + 1, "cursor" if has_focus else "resting")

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
        index = self.scroll_offset.y + event.y
        if index < len(self.items):
            self.go_to(index)
            if event.chain == 2:
                self.action_choose()
