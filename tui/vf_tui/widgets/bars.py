"""Bars: a few lines that are drawn afresh for the width at hand."""

from collections.abc import Callable
from dataclasses import dataclass

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from vf_tui.render.lines import Line, width_of
from vf_tui.widgets.painter import painter_of


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; }"

    def __init__(
        self, draw: Callable[[int], list[Line]], id: str | None = None, paper: str = "paper"
    ) -> None:
        super().__init__(id=id)
        self._paper = paper
        self._width = 0
        self._draw = draw
        self._lines: list[Line] = []

    def redraw(self) -> None:
        width = self.size.width
        lines = self._draw(width) if width else []
        # The same words still have to be padded, or cut, to a new width.
        if (lines, width) != (self._lines, self._width):
            self._lines, self._width = lines, width
            self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else []
        return painter_of(self.app).strip(line, self._width, self._paper)


class TallBar(Bar):
    """It is as high as its lines are many, and takes no room without any."""

    def redraw(self) -> None:
        super().redraw()
        if self._width:
            self.styles.height = len(self._lines)


@dataclass(frozen=True)
class Button:
    line: Line
    action: str
    """Run on the screen when it is clicked."""


class ButtonBar(Bar):
    def __init__(self, buttons: Callable[[int], list[Button]]) -> None:
        super().__init__(self._lay_out, paper="bar")
        self._buttons = buttons
        self._shown: list[Button] = []

    def _lay_out(self, width: int) -> list[Line]:
        self._shown = self._buttons(width)
        return [[span for button in self._shown for span in button.line]]

    async def on_click(self, event: events.Click) -> None:
        edge = 0
        for button in self._shown:
            edge += width_of(button.line)
            if event.x < edge:
                await self.app.run_action(button.action, self.screen)
                return
