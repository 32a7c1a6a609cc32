"""The tokens, with a cursor on one."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from textual import events
from textual.message import Message

from vf_tui.keys import MOVEMENT, bind
from vf_tui.render.lines import Line
from vf_tui.render.token_flow import TokenFlow
from vf_tui.widgets.bars import Bar

_MARGIN = 3


class TokenView(Bar, can_focus=True):
    BINDINGS = [
        *MOVEMENT,
        bind("h,left", "token(-1)", "Previous token", name="left"),
        bind("l,right", "token(1)", "Next token", name="right"),
        bind("left_square_bracket", "passage(-1)", "Previous message", name="previous-turn"),
        bind("right_square_bracket", "passage(1)", "Next message", name="next-turn"),
    ]
    DEFAULT_CSS = "TokenView { height: 1fr; }"

    @dataclass
    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__(self._lay_out)
        self.flow: TokenFlow | None = None
        self.notice: Line = []
        """What is shown while there is no flow."""
        self.cursor = 0
        self._top = 0

    def _lay_out(self, _width: int) -> list[Line]:
        if (flow := self.flow) is None:
            return [[], [(" ", ""), *self.notice]]
        row, height = flow.row_of(self.cursor), self.size.height
        margin = min(_MARGIN, height // 3)
        top = max(min(self._top, row - margin), row + margin + 1 - height)
        self._top = max(0, min(top, len(flow.rows) - height))
        shown = range(self._top, min(len(flow.rows), self._top + height))
        return [[(" ", ""), *flow.line(index, self.cursor)] for index in shown]

    def go_to(self, position: int) -> None:
        if self.flow:
            self.cursor = max(0, min(position, len(self.flow.tokens) - 1))
        self.redraw()
        self.post_message(self.Moved())

    def action_token(self, step: int) -> None:
        self.go_to(self.cursor + step)

    def action_move(self, rows: int) -> None:
        if self.flow:
            self.go_to(self.flow.below(self.cursor, rows))

    def action_page(self, pages: float) -> None:
        self.action_move(round(pages * self.size.height / 2))

    def action_first(self) -> None:
        self._top = 0
        self.go_to(0)

    def action_last(self) -> None:
        self.go_to(len(self.flow.tokens) if self.flow else 0)

    def action_passage(self, step: int) -> None:
        if self.flow:
            starts = self.flow.starts
            at = (
                bisect_right(starts, self.cursor)
                if step > 0
                else bisect_left(starts, self.cursor) - 1
            )
            self.go_to(starts[max(0, min(at, len(starts) - 1))])

    def on_mouse_scroll_down(self) -> None:
        self.action_move(2)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-2)

    def on_click(self, event: events.Click) -> None:
        if (
            self.flow
            and (found := self.flow.token_at(self._top + event.y, event.x - 1)) is not None
        ):
            self.go_to(found)
