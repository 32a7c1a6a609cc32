"""A dialog with boxes to type in."""

from collections.abc import Iterator

from textual import on

from vf_engine.errors import InputError
from vf_tui.keys import bind
from vf_tui.render.lines import Line, fitting
from vf_tui.screens.common.base import Hint, key_label
from vf_tui.screens.common.dialogs import Dialog
from vf_tui.screens.common.help import HelpScreen
from vf_tui.screens.common.offers import offers
from vf_tui.screens.common.sharing import tell
from vf_tui.widgets.text_box import TextBox


class Form(Dialog[None], inherit_bindings=False):
    BINDINGS = [
        bind("ctrl+s", "submit", "Send it", name="submit-form"),
        bind("tab", "app.focus_next", "Next box", name="next-box"),
        bind("shift+tab", "app.focus_previous", "Previous box", name="previous-box"),
        bind("ctrl+o", "editor", "Edit the box in $EDITOR"),
        bind("escape", "dismiss", "Close", name="close-form"),
        bind("f1", "help", "Show every key", name="form-help"),
    ]
    AUTO_FOCUS = "TextBox"
    DEFAULT_CSS = """
    Form > Vertical { width: 120; max-height: 100%; padding: 0 1; }
    Form Horizontal { height: auto; }
    Form Label { width: 10; text-style: bold; }
    """

    def hints(self) -> Iterator[Hint]:
        """The most useful first."""
        yield from ()

    def key_line(self, width: int) -> Line:
        keys = {"enter": "enter"} | {each.binding.action: each.first_key for each in offers(self)}
        hints = [*self.hints(), ("help", "help")]
        labels = [key_label(keys[action], word) for action, word in hints if action in keys]
        return fitting([*enumerate(labels)], width, ("", ""))

    @on(TextBox.Submitted)
    def _submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        raise NotImplementedError

    def action_editor(self) -> None:
        if isinstance(box := self.focused, TextBox):
            try:
                box.open_in_editor()
            except InputError as error:
                tell(self.app, str(error), failed=True)

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(offers(self)))
