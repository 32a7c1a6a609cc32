"""Dialogs that take some typing: a line of text, or a choice from a list."""

from collections.abc import Callable
from math import inf
from typing import TypeVar

from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from vf_engine.errors import InputError
from vf_tui.render.lines import Line, sized
from vf_tui.render.safe import clean
from vf_tui.screens.common.base import MainScreen
from vf_tui.widgets.input_bar import InputBar
from vf_tui.widgets.row_list import RowList

ResultT = TypeVar("ResultT")
_NAME_CELLS = 28
_MOST_ROWS = 20


class Dialog(ModalScreen[ResultT | None]):
    """Its result is None for Esc."""

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog #above { padding: 0 1 1 1; }
    Dialog > Vertical {
        width: 78; max-width: 100%; height: auto; max-height: 90%;
        border: round $primary; background: $background;
    }
    """
    beat_seconds = inf
    """How soon it wants to look again, if sooner than the screen under it."""

    def look_again(self) -> None:
        """At each beat."""

    def on_screen_resume(self) -> None:
        self.post_message(MainScreen.Shown())


class TextDialog(Dialog[str]):
    """Asks for a line of text."""

    def __init__(
        self,
        label: str,
        text: str,
        hint: str,
        check: Callable[[str], object] = str,
        above: str = "",
    ) -> None:
        """`check` raises InputError for text that won't do."""
        super().__init__()
        self._check = check
        self._above = above
        self._hint = hint
        self._bar = InputBar(label, "", lambda _: self._remark(), text=text)

    def compose(self) -> ComposeResult:
        with Vertical():
            if self._above:
                yield Static(Content(clean(self._above)), id="above")
            yield self._bar

    def on_mount(self) -> None:
        self._bar.edit()

    def _problem(self) -> str | None:
        try:
            self._check(self._bar.text)
        except InputError as error:
            return str(error)
        return None

    def _remark(self) -> Line:
        problem = self._problem()
        return [(problem, "bad") if problem else (self._hint, "dim")]

    @on(InputBar.Changed)
    def _changed(self) -> None:
        self._bar.redraw()

    @on(InputBar.Closed)
    def _typing_ended(self, event: InputBar.Closed) -> None:
        if not (event.accepted and self._problem()):
            self.dismiss(self._bar.text if event.accepted else None)


class Picker(Dialog[str]):
    """Asks for one of a list of names."""

    PLACEHOLDER = "type to narrow the list"
    # From the top, so that the input stays where it is as the list shrinks.
    DEFAULT_CSS = "Picker { align: center top; } Picker > Vertical { margin-top: 2; }"

    def __init__(
        self, label: str, choices: Callable[[], dict[str, str]], *, takes_any_text: bool = False
    ) -> None:
        """Each choice has a few words on it. More may turn up while the run is being read."""
        super().__init__()
        self._choices, self._takes_any_text = choices, takes_any_text
        empty = (
            "Enter takes it as typed: a path, or a term." if takes_any_text else "Nothing matches."
        )
        self._known: dict[str, str] = {}
        self._bar = InputBar(label, self.PLACEHOLDER, lambda width: [("─" * width, "faint")])
        self._list: RowList[str] = RowList(self.line, empty)
        self._list.can_focus = False

    def line(self, name: str, width: int) -> Line:
        cells = max(_NAME_CELLS, len(name) + 1)
        return [*sized([(name, "strong")], cells), (self._known[name], "dim")]

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_subtitle = "↑↓ move · enter chooses · esc goes back"
            yield from (self._bar, self._list)

    def on_mount(self) -> None:
        self.look_again()

    def look_again(self) -> None:
        if (choices := self._choices()) != self._known:
            self._known = choices
            self._narrow(self._list.item)

    def matching(self, typed: str) -> list[str]:
        """The best first."""
        typed = typed.lower()
        names = [name for name in self._known if typed in name.lower()]
        return sorted(names, key=lambda n: (n.lower() != typed, not n.lower().startswith(typed)))

    def _narrow(self, selected: str | None) -> None:
        names, room = self.matching(self._bar.text.strip()), self.app.size.height - 8
        self._list.styles.height = max(1, min(len(names), _MOST_ROWS, max(3, room)))
        self._list.show(names, selected)

    @on(InputBar.Changed)
    def _changed(self) -> None:
        self._narrow(None)

    @on(InputBar.Stepped)
    def _stepped(self, event: InputBar.Stepped) -> None:
        self._list.action_move(event.rows)

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        self.dismiss(self._list.item)

    @on(InputBar.Closed)
    def _typing_ended(self, event: InputBar.Closed) -> None:
        typed = self._bar.text.strip() if self._takes_any_text else ""
        if (name := self._list.item or typed) or not event.accepted:
            self.dismiss(name if event.accepted else None)
