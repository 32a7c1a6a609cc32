"""A line to type in, with a line under it for what came of it."""

from collections.abc import Callable
from dataclasses import dataclass
from os.path import commonprefix

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import Input, Label

from vf_tui.keys import bind
from vf_tui.render.lines import Line
from vf_tui.render.safe import clean_line
from vf_tui.widgets.bars import Bar


class InputBar(Vertical):
    BINDINGS = [
        bind("escape", "cancel", "Clear it, and leave", name="clear"),
        bind("tab", "complete", "Complete the word"),
        bind("down", "step(1)", "Down the list", name="down-while-typing"),
        bind("up", "step(-1)", "Up the list", name="up-while-typing"),
    ]
    DEFAULT_CSS = """
    InputBar { height: 2; }
    InputBar Horizontal { height: 1; }
    InputBar Label { padding: 0 1; color: $primary; text-style: bold; }
    InputBar Input, InputBar Input:focus {
        width: 1fr; padding: 0; background: $background; background-tint: $background 0%;
    }
    """

    @dataclass
    class Changed(Message):
        text: str

    @dataclass
    class Closed(Message):
        accepted: bool

    @dataclass
    class Stepped(Message):
        rows: int

    def __init__(
        self,
        label: str,
        placeholder: str,
        remark: Callable[[int], Line],
        completions: Callable[[str], list[str]] = lambda word: [],
        text: str = "",
    ) -> None:
        super().__init__()
        self._label = Label(label, markup=False)
        self._input = Input(clean_line(text), placeholder, compact=True, select_on_focus=False)
        self._input.cursor_blink = False
        self._remark = Bar(lambda width: [[(" ", ""), *remark(width - 2)]])
        self._completions = completions

    def compose(self) -> ComposeResult:
        yield from (Horizontal(self._label, self._input), self._remark)

    @property
    def text(self) -> str:
        return self._input.value

    @property
    def is_editing(self) -> bool:
        return self._input.has_focus

    @property
    def options(self) -> list[str]:
        """For the word at the end."""
        return self._completions(self.text.rpartition(" ")[2])

    def show(self, text: str) -> None:
        """For a change that wasn't typed."""
        if not self.is_editing:
            with self._input.prevent(Input.Changed):
                self._input.value = clean_line(text)
            self.display = bool(text)

    def edit(self) -> None:
        self.display = True
        self._input.cursor_position = len(self.text)
        # At once, so that the keys that follow in the same burst are typed into it.
        self.screen.set_focus(self._input)

    def redraw(self) -> None:
        self._remark.redraw()

    @on(Input.Changed)
    def _changed(self, event: Input.Changed) -> None:
        event.stop()
        self.post_message(self.Changed(self.text))

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.post_message(self.Closed(True))

    def action_cancel(self) -> None:
        self._input.value = ""
        self.post_message(self.Closed(False))

    def action_complete(self) -> None:
        if options := self.options:
            head, space, word = self.text.rpartition(" ")
            shared = commonprefix(options)  # noqa: RUF071
            self._input.value = (
                head + space + clean_line(shared if len(shared) > len(word) else options[0])
            )
            self._input.cursor_position = len(self.text)

    def action_step(self, rows: int) -> None:
        self.post_message(self.Stepped(rows))
