"""The settings that a run was made with."""

from collections.abc import Iterator

from textual.app import ComposeResult

from vf_engine import jsonio
from vf_tui.keys import bind
from vf_tui.render import bodies
from vf_tui.render.blocks import Block
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import copy
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView


class SettingsScreen(RunScreen):
    BINDINGS = [
        bind("escape,h,left", "dismiss", "Back", name="back"),
        bind("y", "copy", "Copy the settings"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = "SettingsScreen PageView { height: 1fr; }"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._text = jsonio.pretty(watched.reader.settings())

    def compose(self) -> ComposeResult:
        view = PageView()
        view.show([Block("settings", body=bodies.json_body(self._text))])
        yield Bar(lambda width: [title_line(self.watched.reader, "Settings", width)], paper="bar")
        yield from (view, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (("dismiss", "back"), ("copy", "copy"))

    def action_copy(self) -> None:
        copy(self.app, self._text, "the settings")
