"""The key that rescores or replays the run on screen, as a new run."""

from collections.abc import Callable
from functools import partial

from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.launching.process import Launch
from vf_tui.launching.setups import Replay
from vf_tui.launching.watching import ReplayWatch
from vf_tui.render.watch_status import files_text
from vf_tui.screens.common.base import Hint, Part
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.launch.loading import Opening
from vf_tui.screens.launch.replay_dialog import ReplayChoice, ReplayDialog
from vf_tui.screens.launch.starting import NOT_RECORDED, TAPPED, can_be_replayed, start_from
from vf_tui.watched import Watched


class Replaying(Part):
    BINDINGS = [bind("u", "replay", "Rescore or replay on new code")]

    def __init__(
        self,
        watched: Watched,
        selected_row: Callable[[], Row | None],
        open_tab: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`open_tab` names the tab that the selected episode is open on, if it is."""
        super().__init__(watched)
        self._selected_row, self._open_tab = selected_row, open_tab

    def is_worth_listing(self, action: str) -> bool:
        return can_be_replayed(self.watched.reader)

    def hints(self) -> list[Hint]:
        watched = self.watched
        is_of_use = watched.store.totals.episodes and not watched.replays
        return [("replay", "replay")] if is_of_use and can_be_replayed(watched.reader) else []

    def action_replay(self) -> None:
        parent, store = self.watched.reader, self.watched.store
        if not isinstance(parent, JournalRun):
            tell(self.app, NOT_RECORDED, failed=True)
        elif store.started.is_tapped:
            tell(self.app, TAPPED, failed=True)
        elif not store.totals.episodes:
            tell(self.app, "No episode has finished yet.")
        else:
            row, files = self._selected_row(), [file.path for file in store.started.sources]
            dialog = ReplayDialog(self._sets(row), files_text(files))
            self.app.push_screen(dialog, partial(self._start, parent, row, files))

    def _sets(self, row: Row | None) -> dict[str, list[Row] | None]:
        sets: dict[str, list[Row] | None] = {f"all {self.watched.store.totals.episodes:,}": None}
        selection = self.watched.select()
        if selection.terms and (listed := [each for each in selection.rows if each.is_finished]):
            sets[f"the {len(listed):,} filtered"] = listed
        if row and row.is_finished:
            sets[f"only {row.id}"] = [row]
        return sets

    def _start(
        self, parent: JournalRun, row: Row | None, files: list[str], choice: ReplayChoice | None
    ) -> None:
        if choice is None:
            return
        replay = Replay(
            "rescore" if choice.way == "rescore" else "replay",
            parent.path.absolute(),
            None if choice.rows is None else tuple(sorted(each.number for each in choice.rows)),
            live=choice.live,
            play_first=(row.id,) if row else (),
        )
        tab = self._open_tab()
        start_from(
            self.app,
            parent,
            replay.kind.capitalize(),
            lambda: ReplayWatch(replay, {}, files) if choice.way == "watch" else Launch(replay, {}),
            goes_live=choice.live,
            opening=Opening(row.id, tab) if row and tab else None,
        )
