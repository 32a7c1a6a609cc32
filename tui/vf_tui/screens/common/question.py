"""A question with a few answers, each on one key."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from vf_tui.render.safe import clean


class _Answer(Static):
    def __init__(self, key: str, meaning: str) -> None:
        super().__init__(Content.assemble((f"{key:<5}", "bold $primary"), clean(meaning)))
        self._key = key

    def on_click(self) -> None:
        self.screen.dismiss(None if self._key == "esc" else self._key)


class Question(ModalScreen[str | None]):
    """Its result is the key that was pressed, or None for Esc."""

    DEFAULT_CSS = """
    Question { align: center middle; }
    Question Vertical {
        width: 64; max-width: 100%; height: auto; padding: 0 2;
        border: round $primary; background: $background;
    }
    Question #asked { margin-bottom: 1; text-style: bold; }
    """

    def __init__(self, question: str, answers: dict[str, str]) -> None:
        super().__init__()
        self._question = question
        self._answers = answers

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(Content(clean(self._question)), id="asked")
            for key, meaning in {**self._answers, "esc": "Go back"}.items():
                yield _Answer(key, meaning)

    def on_key(self, event: events.Key) -> None:
        if event.key == "escape" or event.key in self._answers:
            event.stop()
            self.dismiss(None if event.key == "escape" else event.key)
