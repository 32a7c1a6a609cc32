"""Searching the page in a view."""

from textual import on

from vf_engine.errors import InputError
from vf_engine.read.analysis.patterns import Pattern
from vf_tui.render.lines import Line
from vf_tui.widgets.input_bar import InputBar
from vf_tui.widgets.page_view import PageView


class FindBar(InputBar):
    def __init__(self, view: PageView) -> None:
        super().__init__("find", "a regular expression", lambda _: self._outcome)
        self._view = view
        self._outcome: Line = []
        self.display = False

    @property
    def is_active(self) -> bool:
        return self._view.page.pattern is not None

    def use(self, pattern: Pattern | None) -> None:
        """Go to the first match from the cursor on."""
        self._view.highlight(pattern)
        self.show(pattern.source if pattern else "")
        self._outcome = []
        if pattern:
            self.step(0)
        self.redraw()

    def step(self, direction: int) -> None:
        try:
            found = self._view.find(direction)
            keys = "enter keeps it" if self.is_editing else "n next · N previous"
            self._outcome = [(f"{keys} · esc clears it", "dim") if found else ("no match", "warn")]
        except InputError as error:
            self._view.highlight(None)
            self._outcome = [(str(error), "bad")]
        self.redraw()

    @on(InputBar.Changed)
    def _typed(self, event: InputBar.Changed) -> None:
        event.stop()
        try:
            self.use(Pattern(event.text) if event.text else None)
        except InputError as error:
            self._view.highlight(None)
            self._outcome = [(str(error), "bad")]
            self.redraw()

    @on(InputBar.Stepped)
    def _stepped(self, event: InputBar.Stepped) -> None:
        self.step(event.rows)

    @on(InputBar.Closed)
    def _typing_ended(self) -> None:
        self.screen.set_focus(self._view)
        self.call_after_refresh(self.use, self._view.page.pattern)
