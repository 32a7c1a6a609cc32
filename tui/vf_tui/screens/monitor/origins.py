"""The monitor's keys for a run that was made from another."""

from collections.abc import Callable, Iterator

from vf_engine.errors import InputError
from vf_engine.read.analysis.turn_rewards import rewards_by_turn
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.screens.common.base import Hint, Part
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.side_by_side.original import BesideOriginalScreen, open_parent, original_of
from vf_tui.screens.turns.screen import TurnsScreen
from vf_tui.watched import Watched


class Origins(Part):
    BINDINGS = [
        bind("c", "original", "Beside the episode that it was made from"),
        bind("B", "by_turn", "Mean reward by the turn that was forked at"),
    ]

    def __init__(self, watched: Watched, selected_row: Callable[[], Row | None]) -> None:
        super().__init__(watched)
        self._selected_row = selected_row
        self._original: Watched | None = None
        """While it is being read."""

    @property
    def is_loading(self) -> bool:
        return self._original is not None

    @property
    def _has_several_turns(self) -> bool:
        rows = self.watched.store.rows
        first, last = (rows[0].origin, rows[-1].origin) if rows else (None, None)
        return bool(first and last and first.forked_at != last.forked_at)

    def hints(self) -> Iterator[Hint]:
        yield from (("by_turn", "by turn"), ("original", "original"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "by_turn":
            return self._has_several_turns
        return self.watched.store.started.derivation is not None

    def show_forks(self) -> None:
        """What a fork run opens on."""
        if self._has_several_turns:
            self.action_by_turn()
        else:
            self.action_original()

    def action_by_turn(self) -> None:
        if rewards := rewards_by_turn(self.watched.store):
            self.app.push_screen(TurnsScreen(self.watched, rewards))

    def action_original(self) -> None:
        if derivation := self.watched.store.started.derivation:
            try:
                self._original = open_parent(derivation)
            except InputError as error:
                tell(self.app, f"The original can't be shown: {error}", failed=True)
            self.advance()

    def advance(self) -> None:
        if (parent := self._original) is None:
            return
        parent.advance()
        if not parent.reader.is_caught_up:
            return
        self._original, selected = None, self._selected_row()
        rows = self.watched.select().rows
        if selected and selected.origin and selected.origin.forked_at:
            rows = sorted(rows, key=lambda row: row.number)
        pairs = [(original, row) for row in rows if (original := original_of(parent, row))]
        if pairs:
            index = next((n for n, (_, row) in enumerate(pairs) if row is selected), 0)
            self.app.push_screen(BesideOriginalScreen(parent, self.watched, pairs, index))
