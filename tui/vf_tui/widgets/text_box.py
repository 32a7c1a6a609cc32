"""A box of text to edit, in place or in the user's editor."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from textual import events
from textual.app import SuspendNotSupported
from textual.message import Message
from textual.widgets import TextArea

from vf_engine.errors import InputError
from vf_tui.render.safe import clean

_MOST_CHARS = 30_000
"""Laying out more would stall the screen."""
_TOO_LONG = "(too long to edit here; open it in your editor)"


class TextBox(TextArea):
    DEFAULT_CSS = """
    TextBox, TextBox:focus { height: auto; max-height: 6; border: none; padding: 0; }
    TextBox { background: $surface; }
    TextBox:focus { background: $panel; }
    """

    @dataclass
    class Submitted(Message):
        """Enter was pressed in a box where that doesn't start a line."""

    def __init__(
        self, text: str = "", *, placeholder: str = "", enter_submits: bool = False
    ) -> None:
        super().__init__(placeholder=clean(placeholder), highlight_cursor_line=False)
        self.cursor_blink = False
        self.choices: list[str] = []
        """What the up and down arrows step through."""
        self._enter_submits = enter_submits
        self._initial = self._value = self._shown = ""
        self.value = self._initial = text

    @property
    def value(self) -> str:
        """Control characters are shown as escapes, and stay what they were until an edit."""
        return self._value if self.text == self._shown else self.text

    @value.setter
    def value(self, text: str) -> None:
        self.read_only = len(text) > _MOST_CHARS
        self.load_text(_TOO_LONG if self.read_only else clean(text))
        self._value, self._shown = text, self.text

    @property
    def edited(self) -> str | None:
        """None while it holds what it began with."""
        return None if self.value == self._initial else self.value

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter" and self._enter_submits:
            self.post_message(self.Submitted())
        elif event.key in ("ctrl+j", "shift+enter") and not self.read_only:
            self.insert("\n")
        elif event.key in ("up", "down") and self.choices:
            step = 1 if event.key == "down" else -1
            place = self.choices.index(self.value) + step if self.value in self.choices else 0
            self.value = self.choices[place % len(self.choices)]
            self.move_cursor(self.document.end)
        else:
            return
        event.stop()
        event.prevent_default()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The box is a few lines high, so pages are left to the dialog."""
        return not action.startswith("cursor_page")

    def open_in_editor(self) -> None:
        """Raises InputError."""
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        before = self.value
        try:
            with TemporaryDirectory(prefix="vf-tui-") as folder:
                (path := Path(folder, "text.txt")).write_bytes(before.encode(errors="replace"))
                status = self._run([*shlex.split(editor), str(path)])
                text = path.read_bytes().decode(errors="replace")
        except (OSError, ValueError, SuspendNotSupported) as error:
            raise InputError(f"can't run {editor}: {error}; $EDITOR names another") from None
        if status:
            raise InputError(f"{editor} exited with status {status}, so the text is as it was")
        # Editors end the last line.
        self.value = text if before.endswith("\n") else text.removesuffix("\n")

    def _run(self, command: list[str]) -> int:
        # An error that left `suspend` would leave the terminal as the editor's.
        with self.app.suspend():
            try:
                return subprocess.call(command)
            except OSError as error:
                failure = error
        raise failure
