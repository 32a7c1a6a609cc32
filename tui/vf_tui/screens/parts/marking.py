"""The keys that star, annotate and export episodes, the same wherever one is selected."""

from collections.abc import Callable, Iterator, Sequence

from vf_engine import jsonio
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.export import FORMATS, export
from vf_tui.render.numbers import counted
from vf_tui.screens.common.base import Part, RunScreen
from vf_tui.screens.common.dialogs import TextDialog
from vf_tui.screens.common.question import Question
from vf_tui.screens.common.sharing import copy, save_gradually, tell

_GROUP = "Keeping and sharing"


class Marking(Part):
    BINDINGS = [
        bind("asterisk", "star", "Star the episode, or take its star away", _GROUP),
        bind("A", "annotate", "Add a note to the episode", _GROUP),
        bind("e", "export", "Export to a file", _GROUP),
        bind("O", "copy_raw", "Copy the episode's JSON as it is stored", _GROUP),
    ]

    def __init__(
        self,
        screen: RunScreen,
        selected_row: Callable[[], Row | None],
        rows_to_export: Callable[[], Sequence[Row]],
    ) -> None:
        super().__init__(screen.watched)
        self._redraw = screen.tick
        self._selected_row = selected_row
        self._rows_to_export = rows_to_export

    def _mark(self, row: Row, *, starred: bool | None = None, text: str | None = None) -> None:
        try:
            self.watched.notes.change(row, starred=starred, text=text)
        except OSError as error:
            tell(self.app, f"Can't save it: {error}", failed=True)
        self._redraw()

    def action_star(self) -> None:
        if row := self._selected_row():
            self._mark(row, starred=not self.watched.notes.is_starred(row))

    def action_annotate(self) -> None:
        if (row := self._selected_row()) is None:
            return

        def entered(text: str | None) -> None:
            if text is not None:
                self._mark(row, text=text.strip())

        hint = f"on {row.id} · enter saves it · esc leaves it as it was"
        self.app.push_screen(TextDialog("note", self.watched.notes.text(row), hint), entered)

    def action_copy_raw(self) -> None:
        if row := self._selected_row():
            try:
                copy(self.app, jsonio.pretty(self.watched.reader.raw(row)), f"{row.id} as JSON")
            except (OSError, ValueError, RecursionError) as error:
                tell(self.app, f"Can't read it: {error}", failed=True)

    def action_export(self) -> None:
        # In the order that they are stored, which is far quicker to read.
        rows = sorted(self._rows_to_export(), key=lambda row: row.number)
        formats = {name[0]: name for name in FORMATS}

        def chosen(key: str | None) -> None:
            if key is not None:
                which = rows[0].id if len(rows) == 1 else "export"
                stem = f"{self.watched.reader.path.absolute().name[:100]}-{which}"
                save_gradually(self.app, stem, f".{formats[key]}", self._pieces(rows, formats[key]))

        if rows:
            answers = {key: FORMATS[name] for key, name in formats.items()}
            question = f"Export {counted(len(rows), 'episode')} into the current folder, as:"
            self.app.push_screen(Question(question, answers), chosen)

    def _pieces(self, rows: list[Row], format: str) -> Iterator[str]:
        watched = self.watched
        return export(
            watched.reader, rows, watched.scope, format, columns=[*watched.selection.readers]
        )
