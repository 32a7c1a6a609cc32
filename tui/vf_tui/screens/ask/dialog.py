"""The question and the model, and then what it would cost. Nothing is sent before that is shown."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Label

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.read.analysis.labels import new_question
from vf_engine.read.analysis.terms import spelled
from vf_tui.launching.asking import AskProcess, AskRequest
from vf_tui.render.labels import estimate_text
from vf_tui.render.lines import Line
from vf_tui.screens.common.base import Hint
from vf_tui.screens.common.form import Form
from vf_tui.screens.common.question import Question
from vf_tui.watched import Watched
from vf_tui.widgets.bars import TallBar
from vf_tui.widgets.painter import painter_of
from vf_tui.widgets.text_box import TextBox

_TRIAL = 10
_BOXES = {
    "question": ("Question", "Did it give up before trying?"),
    "name": ("Name", "gave_up, for the field label.gave_up"),
    "answer": ("Answer", "yes-no, number, or choices such as logic,typo,other"),
    "model": ("Model", "the one that reads the transcripts"),
    "url": ("URL", "http://localhost:8000/v1; empty for Prime's or OPENAI_BASE_URL"),
    "key_var": ("Key in", "the variable that holds its key, if it needs one"),
    "flags": ("Flags", "more of ask's, such as --max-cost 2 --schema"),
}


class AskDialog(Form):
    DEFAULT_CSS = """
    AskDialog VerticalScroll { height: auto; max-height: 60vh; margin-bottom: 1; }
    """
    beat_seconds = 0.1

    def __init__(
        self, watched: Watched, last: AskRequest, start: Callable[[AskRequest, list[str]], None]
    ) -> None:
        """`start` is given what was typed, and the command's arguments."""
        super().__init__()
        self._watched, self._start = watched, start
        self._where = spelled(watched.selection.terms)
        self._boxes = {
            name: TextBox(text, placeholder=_BOXES[name][1], enter_submits=True)
            for name, text in asdict(last).items()
        }
        self._estimating: tuple[AskProcess, AskRequest, list[str]] | None = None
        self._problem: str | None = None
        self._outlook = TallBar(self._outlook_lines)

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title = "Ask a model about each episode"
            with VerticalScroll(can_focus=False):
                yield from (Horizontal(Label(_BOXES[n][0]), box) for n, box in self._boxes.items())
            yield self._outlook

    def hints(self) -> Iterator[Hint]:
        yield from (("submit", "estimate"), ("app.focus_next", "next"), ("dismiss", "back"))

    def _outlook_lines(self, width: int) -> list[Line]:
        which = f"those where {self._where}" if self._where else "every finished episode"
        said: Line = [(f"About {which}. Nothing is sent until you have seen the cost.", "dim")]
        if self._estimating:
            said = [("Estimating…", "dim")]
        elif self._problem:
            said = [(f"✗ {self._problem}", "bad")]
        return [*painter_of(self.app).wrap(said, width), self.key_line(width)]

    def action_submit(self) -> None:
        if self._estimating:
            return
        request = AskRequest(**{name: box.value.strip() for name, box in self._boxes.items()})
        try:
            new_question(request.name, request.question, request.answer)
            arguments = request.arguments(self._watched.reader.path, self._where)
            process = AskProcess([*arguments, "--dry-run", "--json"])
            self._estimating, self._problem = (process, request, arguments), None
        except InputError as error:
            self._problem = str(error)
        self._outlook.redraw()

    def look_again(self) -> None:
        if self._estimating is None or self._estimating[0].status is None:
            return
        (process, request, arguments), self._estimating = self._estimating, None
        try:
            self._confirm(json.loads(process.output), request, arguments)
        except ValueError:
            self._problem = process.last_words or "it could not be estimated"
        self._outlook.redraw()

    def _confirm(self, estimate: Json, request: AskRequest, arguments: list[str]) -> None:
        answers = {"t": f"Try it on {_TRIAL} episodes"} if estimate["episodes"] > _TRIAL else {}
        answers["a"] = f"Ask about all {estimate['episodes']:,}"
        if self._watched.store.is_live:
            answers["f"] = "Ask about all, and about each new one"
        flags = {"t": ["-n", str(_TRIAL)], "a": [], "f": ["--follow"]}

        def chosen(key: str | None) -> None:
            if key:
                self.dismiss()
                self._start(request, arguments + flags[key])

        self.app.push_screen(Question(f"Send {estimate_text(**estimate)}?", answers), chosen)
