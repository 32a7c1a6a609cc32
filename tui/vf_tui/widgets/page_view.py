"""A scrolling, foldable view of a page, with a cursor."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from vf_engine.read.analysis.patterns import Pattern
from vf_tui.keys import MOVEMENT, bind
from vf_tui.render.blocks import Block
from vf_tui.render.lines import Line, shifted, width_of
from vf_tui.widgets.finding import find
from vf_tui.widgets.page import GAP, Page, Position
from vf_tui.widgets.painter import painter_of

_TOP = Position(0, GAP)
_WHEEL_ROWS = 3


class PageView(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS = [
        *MOVEMENT,
        bind("J", "jump(1)", "Next block", name="next-block"),
        bind("K", "jump(-1)", "Previous block", name="previous-block"),
        bind("enter", "activate", "Open a link, or fold"),
        bind("space", "fold", "Fold or unfold the block"),
        bind("z", "fold_all", "Fold or unfold all"),
        bind("U", "wrap", "Unwrap or wrap long lines"),
        bind("less_than_sign", "shift(-1)", "Unwrapped, scroll left", name="scroll-left"),
        bind("greater_than_sign", "shift(1)", "Unwrapped, scroll right", name="scroll-right"),
    ]

    @dataclass
    class Moved(Message):
        """The user moved the cursor."""

    @dataclass
    class Opened(Message):
        target: object

    def __init__(self, id: str | None = None, *, has_cursor: bool = True) -> None:
        """Without a cursor, the keys that move it scroll the page."""
        super().__init__(id=id)
        self._has_cursor = has_cursor
        self.page = Page()
        self.is_following = False
        """Whether the view stays at the end as the page grows."""
        self._top = self._cursor = _TOP
        self._visible: list[Position] | None = None
        self._thumb = range(0)
        self._shift = 0
        """Cells that are scrolled out to the left."""

    @property
    def block(self) -> Block | None:
        """The block under the cursor."""
        return self.page.blocks[self._cursor.block] if self._positions() else None

    @property
    def in_view(self) -> list[Block]:
        indices = dict.fromkeys(position.block for position in self._positions())
        return [self.page.blocks[index] for index in indices]

    def show(self, blocks: list[Block], *, fresh: bool = False) -> None:
        """Unless it is `fresh`, the page is a newer state of the last, and the view stays put."""
        old = self.page.blocks
        self.page.replace(blocks)

        def carried(position: Position) -> Position:
            if fresh or position.block >= len(old):
                return _TOP
            key = old[position.block].key
            unmoved = position.block < len(blocks) and blocks[position.block].key == key
            index = position.block if unmoved else self.page.index_of(key)
            if index is None:
                # What takes the place of a notice, such as "Loading…", is read from its heading.
                return _TOP if len(old) == 1 and not old[0].head else position
            return position._replace(block=index)

        self._top, self._cursor = carried(self._top), carried(self._cursor)
        self._invalidate()

    def reveal(self, key: Hashable) -> None:
        if (index := self.page.index_of(key)) is not None:
            self.is_following = False
            self._top = self._cursor = self.page.start_of(index)
            self._invalidate()

    def highlight(self, pattern: Pattern | None) -> None:
        self.page.highlight(pattern)
        self._invalidate()

    def find(self, direction: int) -> bool:
        """Go to a match of the highlighted pattern, if there is one. Raises InputError."""
        page, visible = self.page, self._positions()
        found = (
            find(page, page.pattern, self._cursor, direction) if visible and page.pattern else None
        )
        if found:
            if found not in visible:
                self._top = self._step(found, -(self.size.height // 3) or -1)
            self._go(found)
        return found is not None

    def _invalidate(self) -> None:
        self._visible = None
        self.refresh()

    def on_resize(self) -> None:
        self._invalidate()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._visible = None

    def _step(self, position: Position, rows: int) -> Position:
        steps = islice(self.page.walk(position, 1 if rows > 0 else -1), abs(rows) + 1)
        return deque(steps, maxlen=1)[0]

    def _positions(self) -> list[Position]:
        """What is on screen. Finding it also brings the top and the cursor into range."""
        page, (width, height) = self.page, self.size
        if self._visible is not None:
            return self._visible
        if not page.blocks or width < 8 or not height:
            return []
        page.lay_out(painter_of(self.app), width - 2)
        self._cursor = page.end if self.is_following else page.clamp(self._cursor)
        self._top = min(page.clamp(self._top), self._cursor)
        visible = list(islice(page.walk(self._top, 1), height))
        if self._cursor not in visible or len(visible) < height:
            bottom = max(self._cursor, visible[-1])
            visible = list(islice(page.walk(bottom, -1), height))[::-1]
            self._top = visible[0]
        self._visible = visible
        self._thumb = self._scrollbar(visible, height)
        return visible

    def _scrollbar(self, visible: list[Position], height: int) -> range:
        at_top = self._step(visible[0], -1) == visible[0]
        at_end = self._step(visible[-1], 1) == visible[-1]
        if at_top and at_end:
            return range(0)
        start, end = (self.page.fraction(visible[index]) * height for index in (0, -1))
        size = max(1, min(height - 1, round(end - start)))
        first = height - size if at_end else min(height - size, int(start))
        return range(first, first + size)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Looked up once for the frame, not for each line.
        self._frame = painter_of(self.app), self.size.width, self._positions(), self.has_focus
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        painter, width, visible, has_focus = self._frame
        if y >= len(visible):
            return painter.strip([], width)
        position = visible[y]
        is_cursor = position == self._cursor and has_focus and self._has_cursor
        row = self.page.rows(position.block, position.line)[position.row]
        if self._shift and position.line >= 0:
            row = shifted(row, self._shift)
        line: Line = [("▌" if is_cursor else " ", "live"), *row]
        edge = "▐" if y in self._thumb else " "
        return painter.strip(line, width, "resting" if is_cursor else "paper", edge)

    def _go(self, position: Position, *, follow: bool = False) -> None:
        self._cursor, self.is_following = position, follow
        self._invalidate()
        self.post_message(self.Moved())

    def action_move(self, rows: int) -> None:
        if not self._has_cursor:
            self._scroll(rows)
        elif self._positions():
            position = self._step(self._cursor, rows)
            self._go(self._step(position, rows) if position.line == GAP else position)

    def action_page(self, pages: float) -> None:
        self._scroll(round(pages * max(1, self.size.height - 1)))

    def _scroll(self, rows: int) -> None:
        if rows and self._positions():
            self._top = self._step(self._top, rows)
            self._go(self._step(self._cursor, rows) if self._has_cursor else self._top)

    def action_first(self) -> None:
        self._go(_TOP)

    def action_last(self) -> None:
        self._go(self._cursor, follow=True)

    def action_jump(self, step: int) -> None:
        if self._positions():
            index = self._cursor.block
            if step > 0 or self._cursor <= self.page.start_of(index):
                index = max(0, min(index + step, len(self.page.blocks) - 1))
            self._go(self.page.start_of(index))

    def action_activate(self) -> None:
        if self.block and self.block.opens is not None:
            self.post_message(self.Opened(self.block.opens))
        else:
            self.action_fold()

    def action_fold(self) -> None:
        if (block := self.block) and block.foldable:
            self.page.fold(block, not self.page.is_folded(block))
            self._go(self.page.start_of(self._cursor.block))

    def action_fold_all(self) -> None:
        foldable = [block for block in self.page.blocks if block.foldable]
        # What is in view decides, so that the key is seen to do something.
        in_view = [block for block in self.in_view if block.foldable]
        folded = not all(map(self.page.is_folded, in_view or foldable))
        for block in foldable:
            self.page.fold(block, folded)
        self._invalidate()

    def action_wrap(self) -> None:
        self.page.set_wrapping(not self.page.wraps)
        self._shift = 0
        self._invalidate()

    def action_shift(self, direction: int) -> None:
        if not self.page.wraps:
            rows = (row for at in self._positions() for row in self.page.rows(at.block, at.line))
            most = max(map(width_of, rows), default=0) - self.size.width + 2
            self._shift = max(0, min(most, self._shift + direction * (self.size.width // 2)))
            self._invalidate()

    def on_mouse_scroll_down(self) -> None:
        self._scroll(_WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-_WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        visible = self._positions()
        if self._thumb and event.x == self.size.width - 1:
            self._top = self.page.at_fraction(event.y / max(1, self.size.height - 1))
            self._go(self._top)
        elif event.y < len(visible):
            position = visible[event.y]
            self._go(position)
            if (
                position == self.page.start_of(position.block)
                and self.page.blocks[position.block].head
            ):
                self.action_activate()
