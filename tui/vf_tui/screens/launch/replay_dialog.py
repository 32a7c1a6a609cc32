"""Choosing how to play a run again, and which of its episodes."""

from dataclasses import dataclass
from typing import Literal

from textual.app import ComposeResult
from textual.containers import Vertical

from vf_engine.read.store.rows import Row
from vf_tui.render.lines import Line, joined, sized
from vf_tui.screens.common.dialogs import Dialog
from vf_tui.widgets.bars import TallBar

Way = Literal["rescore", "replay", "watch"]


@dataclass(frozen=True)
class ReplayChoice:
    way: Way
    rows: list[Row] | None
    """None is all."""
    live: bool


class ReplayDialog(Dialog[ReplayChoice]):
    BINDINGS = [
        ("escape", "dismiss"),
        ("s", "choose('rescore')"),
        ("r", "choose('replay')"),
        ("w", "choose('watch')"),
        ("e,tab", "episodes"),
        ("l", "live"),
    ]

    def __init__(self, sets: dict[str, list[Row] | None], files: str) -> None:
        """`sets` are the episodes to choose from, by name."""
        super().__init__()
        self._sets, self._files = sets, files
        self._chosen = 0
        self._live = False
        self._bar = TallBar(self._lines)

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title = "Check today's code against this run"
            frame.border_subtitle = "it makes a new run · esc goes back"
            yield self._bar

    def _lines(self, _width: int) -> list[Line]:
        def line(key: str, name: str, rest: Line) -> Line:
            return [(f"  {key}  ", "key"), *sized([(name, "strong")], 18), *rest]

        def options(names: list[str], chosen: int) -> Line:
            each: list[Line] = [[(f"○ {name}", "dim")] for name in names]
            each[chosen] = [(f"● {names[chosen]}", "")]
            return joined(each, ("  ", ""))

        return [
            line("s", "Rescore", [("rewards and metrics only; no agent or tool runs", "dim")]),
            line("r", "Replay", [("the whole env, on the recorded replies", "dim")]),
            line("w", "Replay and watch", [(f"at each save of {self._files}", "dim")]),
            [],
            line("e", "Episodes", options([*self._sets], self._chosen)),
            line(
                "l",
                "If not recorded",
                options(["stop", "go live, which may cost money"], self._live),
            ),
        ]

    def action_episodes(self) -> None:
        self._chosen = (self._chosen + 1) % len(self._sets)
        self._bar.redraw()

    def action_live(self) -> None:
        self._live = not self._live
        self._bar.redraw()

    def action_choose(self, way: Way) -> None:
        self.dismiss(ReplayChoice(way, [*self._sets.values()][self._chosen], self._live))
