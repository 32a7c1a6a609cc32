"""A screen with two pages beside each other."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from vf_tui.keys import bind
from vf_tui.render.lines import Line
from vf_tui.screens.common.base import MainScreen
from vf_tui.screens.common.sharing import copy
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView


class TwoPages(MainScreen):
    BINDINGS = [
        bind("escape", "dismiss", "Back", name="back"),
        bind("tab,shift+tab,h,l,left,right", "switch_pane", "Switch sides"),
        bind("y", "copy", "Copy the block"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = """
    TwoPages Horizontal > Vertical { width: 1fr; }
    TwoPages Horizontal > Vertical:first-child { border-right: vkey $foreground 15%; }
    TwoPages PageView { height: 1fr; }
    """

    def __init__(self, left: Callable[[int], Line], right: Callable[[int], Line]) -> None:
        """Each side's title."""
        super().__init__()
        self.views = PageView(), PageView()
        self.titles = (
            Bar(lambda width: [left(width)], paper="bar"),
            Bar(lambda width: [right(width)], paper="bar"),
        )

    def compose(self) -> ComposeResult:
        yield Horizontal(*map(Vertical, self.titles, self.views))
        yield self.footer()

    @property
    def side(self) -> int:
        return int(self.views[1].has_focus)

    def action_switch_pane(self) -> None:
        self.set_focus(self.views[1 - self.side])

    def action_copy(self) -> None:
        if block := self.views[self.side].block:
            copy(self.app, block.text(), "the block")
