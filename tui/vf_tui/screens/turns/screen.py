"""Where an episode was lost or won: its forks' mean reward, turn by turn."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine.read.analysis.turn_rewards import TurnRewards, rewards_by_turn
from vf_tui.keys import bind
from vf_tui.render.lines import Line, fitting
from vf_tui.render.run_text import calls_text, origin_text, progress_words
from vf_tui.render.turn_rewards import TurnChart, original_text, step_text
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.run_header import title_line
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar, TallBar
from vf_tui.widgets.row_list import RowList


class TurnsScreen(RunScreen):
    BINDINGS = [bind("escape,h,left", "dismiss", "To the list of forks", name="back")]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = "TurnsScreen RowList { height: 1fr; }"

    def __init__(self, watched: Watched, rewards: TurnRewards) -> None:
        super().__init__(watched)
        self._chart = TurnChart(rewards)
        self._version = -1
        self._turns: RowList[int] = RowList(
            lambda place, width: self._chart.line(self._chart.rewards.turns[place], width)
        )
        step = rewards.largest_step
        places = range(len(rewards.turns))
        self._turns.show(
            places, next((p for p in places if step and rewards.turns[p].turn == step.turn), None)
        )
        self._bars = [
            Bar(lambda width: [title_line(watched.reader, "Reward by turn", width)], paper="bar"),
            TallBar(self._findings),
            Bar(lambda width: [self._chart.header(width - 2)], paper="bar"),
            TallBar(self._legend),
            self.footer(),
        ]

    def compose(self) -> ComposeResult:
        title, findings, columns, legend, footer = self._bars
        yield from (title, findings, columns, self._turns, legend, footer)

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "this turn's forks"), ("dismiss", "all forks"))

    def _findings(self, width: int) -> list[Line]:
        store = self.watched.store
        parts: list[tuple[int, Line]] = [
            (1, [(origin_text(store), "accent")]),
            (0, [(progress_words(store.totals, store.planned), ""), (" forks", "dim")]),
            (2, [("calls ", "dim"), (calls_text(store), "")]),
        ]
        reason: list[Line] = [[(f" {store.reason}", "bad")]] if store.reason else []
        so_far = "so far, " if store.is_live else ""
        return [
            [(" ", ""), *fitting(parts, width - 2)],
            [(f" {so_far}{step_text(self._chart.rewards)}", "strong")],
            *reason,
        ]

    def _legend(self, _width: int) -> list[Line]:
        original = original_text(self._chart.rewards)
        marks: Line = [
            (" ●", "key"),
            (" mean  ", "dim"),
            ("━━", "live"),
            (" 95% interval  ", "dim"),
        ]
        return [
            [*marks, ("│", "accent"), (f" {original}", "dim")],
            [(" A drop or a rise after a turn is the work of that turn's reply.", "dim")],
        ]

    def tick(self) -> None:
        store = self.watched.store
        if store.order_version != self._version and (rewards := rewards_by_turn(store)):
            self._version, self._chart = store.order_version, TurnChart(rewards)
            self._turns.refresh()
        for bar in self._bars:
            bar.redraw()

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        turn = self._chart.rewards.turns[self._turns.index].turn
        self.watched.selection.add_terms(f"forked_at:{turn}")
        self.dismiss()
