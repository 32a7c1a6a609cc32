"""The keys that confirm or correct a model's answer about the episode."""

from collections.abc import Callable, Iterator

from vf_engine.errors import InputError
from vf_engine.read.analysis.labels import Answer, Label, LabelSet, Review
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.screens.common.base import Hint, Part, RunScreen
from vf_tui.screens.common.dialogs import Picker, TextDialog
from vf_tui.screens.common.sharing import tell
from vf_tui.widgets.page_view import PageView


class Reviewing(Part):
    BINDINGS = [
        bind("full_stop", "confirm_label", "Confirm the model's label"),
        bind("V", "correct_label", "Correct the model's label"),
    ]

    def __init__(self, screen: RunScreen, view: PageView, row: Callable[[], Row]) -> None:
        super().__init__(screen.watched)
        self._redraw, self._view, self._row = screen.tick, view, row

    def hints(self) -> Iterator[Hint]:
        yield from (("confirm_label", "confirm"), ("correct_label", "correct"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._chosen() is not None

    def _chosen(self) -> tuple[LabelSet, Label] | None:
        """The one under the cursor, or else the first."""
        labels, block = self.watched.labels.of(self._row()), self._view.block
        at_cursor = (each for each in labels if block and block.about is each[1])
        return next(at_cursor, labels[0] if labels else None)

    def _review(self, label: Label, answer: Answer) -> None:
        try:
            self.watched.labels.add(Review(label.name, label.episode, answer))
        except OSError as error:
            tell(self.app, f"Can't save it: {error}", failed=True)
        self._redraw()

    def action_confirm_label(self) -> None:
        if chosen := self._chosen():
            answers, label = chosen
            if label.episode in answers.reviews:
                self._review(label, None)
            elif label.answer is None:
                self.action_correct_label()
            else:
                self._review(label, label.answer)

    def action_correct_label(self) -> None:
        if (chosen := self._chosen()) is None:
            return
        answers, label = chosen
        question = answers.question

        def check(text: str) -> None:
            if question.parse(text) is None:
                raise InputError("give a number")

        def entered(text: str | None) -> None:
            if text is not None:
                self._review(label, question.parse(text))

        if question.choices is None:
            self.app.push_screen(TextDialog(label.name, "", "enter saves it", check), entered)
            return
        others = {choice: "" for choice in question.choices if choice != label.answer}
        if len(others) == 1:
            entered(*others)
        else:
            self.app.push_screen(Picker(label.name, lambda: others), entered)
