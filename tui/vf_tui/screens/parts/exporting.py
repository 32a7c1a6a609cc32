"""The key that exports what a screen is about: its episodes, one of them, or a finding."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.terms import parse, spelled
from vf_engine.read.outline.turn_range import ALL_TURNS, TurnRange
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.export import FORMATS, HAVE_TURNS, export
from vf_tui.render.export_choice import ExportChoice
from vf_tui.render.numbers import counted
from vf_tui.screens.common.base import Part
from vf_tui.screens.common.dialogs import TextDialog
from vf_tui.screens.common.question import Question
from vf_tui.screens.common.sharing import save_gradually, tell
from vf_tui.watched import Watched

_FORMATS = {name[0]: name for name in FORMATS}
"""By their keys."""
_TURNS = "t"


def choice_of(watched: Watched, rows: Sequence[Row]) -> ExportChoice:
    """Of one episode, or of those that pass the run's filter."""
    selection, is_lone = watched.selection, len(rows) == 1
    where = "" if is_lone else spelled(selection.terms)
    return ExportChoice(rows, where, is_named=is_lone, columns=[*selection.readers])


def choice_where(watched: Watched, where: str) -> ExportChoice:
    """Of a filter, such as a finding's, whose needs have been met. Raises InputError."""
    return ExportChoice(filters.select([*watched.store.rows], parse(where), watched.scope), where)


class Exporting(Part):
    BINDINGS = [bind("e", "export", "Export a page to share, transcripts or a table")]

    def __init__(self, watched: Watched, chosen: Callable[[], ExportChoice] | None = None) -> None:
        """`chosen` may raise InputError. Without it, the listed episodes are exported."""
        super().__init__(watched)
        self._chosen = chosen or (lambda: choice_of(watched, watched.select().rows))

    def action_export(self) -> None:
        try:
            choice = self._chosen()
        except InputError as error:
            tell(self.app, str(error), failed=True)
            return
        reader = self.watched.reader
        if not (reader.is_caught_up or reader.store.is_live or choice.is_named):
            tell(self.app, "The run is still being read. Try again in a moment.", failed=True)
            return
        if not choice.rows:
            tell(self.app, "There is no episode to export.", failed=True)
            return
        # In the order that they are stored, which is far quicker to read.
        self._ask(replace(choice, rows=sorted(choice.rows, key=lambda row: row.number)))

    def _ask(self, choice: ExportChoice) -> None:
        what = choice.rows[0].id if choice.is_named else counted(len(choice.rows), "episode")
        answers = {key: FORMATS[name] for key, name in _FORMATS.items()}
        if choice.turns != ALL_TURNS:
            what = f"turns {choice.turns} of {what}"
            answers = {key: text for key, text in answers.items() if _FORMATS[key] in HAVE_TURNS}
        elif choice.is_named:
            answers[_TURNS] = "Only some of its turns…"
        elif choice.where:
            what = f"the {what} of `{choice.where}`"

        def answered(key: str | None) -> None:
            if key == _TURNS:
                self._ask_for_turns(choice)
            elif key is not None:
                self._save(choice, _FORMATS[key])

        question = f"Export {what} into the current folder, as:"
        self.app.push_screen(Question(question, answers), answered)

    def _ask_for_turns(self, choice: ExportChoice) -> None:
        def entered(text: str | None) -> None:
            if text is not None:
                self._ask(replace(choice, turns=TurnRange.parse(text)))

        hint = "such as 3, 3-7 or 3-"
        self.app.push_screen(TextDialog("turns", "", hint, TurnRange.parse), entered)

    def _save(self, choice: ExportChoice, format: str) -> None:
        which = choice.rows[0].id if len(choice.rows) == 1 else "export"
        stem = f"{self.watched.reader.path.absolute().name[:100]}-{which}"
        save_gradually(self.app, stem, f".{format}", export(choice, self.watched.scope, format))
