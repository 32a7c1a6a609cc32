"""The keys that sort the list, choose its columns, and group it by a field."""

from collections.abc import Callable

from vf_engine.read.analysis.columns import Column
from vf_tui.keys import bind
from vf_tui.screens.common.base import Part, RunScreen
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.parts.filtering import pick_field
from vf_tui.screens.values.screen import ValuesScreen

_USUAL = "as usual"


class Arranging(Part):
    BINDINGS = [
        bind("s", "sort", "Sort the episodes"),
        bind("S", "reverse", "Reverse the order"),
        bind("vertical_line", "columns", "Add a column, or take one away"),
        bind("d", "group_by", "Divide the episodes by a field"),
    ]

    def __init__(self, screen: RunScreen, apply: Callable[[], None]) -> None:
        """`apply` brings the screen in step with the selection."""
        super().__init__(screen.watched)
        self._screen, self._apply = screen, apply

    def action_sort(self) -> None:
        def chosen(name: str) -> None:
            self.watched.selection.sort_by(None if name == _USUAL else name)
            self._apply()

        pick_field(self._screen, "sort by", chosen, last={_USUAL: "the order that it opened in"})

    def action_reverse(self) -> None:
        selection = self.watched.selection
        selection.descending = not (selection.sort and selection.descending)
        selection.sort = selection.sort or "task"
        self._apply()

    def show_column(self, name: str) -> None:
        self.watched.show_columns([*dict.fromkeys([*self.watched.selection.columns, name])])
        self._apply()

    def action_columns(self) -> None:
        shown = self.watched.selection.columns

        def chosen(name: str) -> None:
            if name in shown:
                self.watched.show_columns([other for other in shown if other != name])
                self._apply()
            elif problem := Column.named(name).problem:
                tell(self.app, problem, failed=True)
            else:
                self.show_column(name)

        pick_field(
            self._screen, "column", chosen, first=dict.fromkeys(shown, "✓ enter takes it away")
        )

    def action_group_by(self) -> None:
        def chosen(name: str) -> None:
            self.app.push_screen(ValuesScreen(self.watched, name))

        pick_field(self._screen, "group by", chosen)
