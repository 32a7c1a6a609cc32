"""The keys that star, annotate and export episodes, the same wherever one is selected."""

from collections.abc import Callable, Sequence

from vf_engine import jsonio
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.screens.common.base import Part, RunScreen
from vf_tui.screens.common.dialogs import TextDialog
from vf_tui.screens.common.sharing import copy, tell
from vf_tui.screens.parts.exporting import Exporting, choice_of


class Marking(Part):
    BINDINGS = [
        bind("asterisk", "star", "Star the episode, or take its star away"),
        bind("A", "annotate", "Add a note to the episode"),
        *Exporting.BINDINGS,
        bind("O", "copy_raw", "Copy the episode's JSON as it is stored"),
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
        self._exporting = Exporting(
            screen.watched, lambda: choice_of(screen.watched, rows_to_export())
        )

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
        self._exporting.action_export()
