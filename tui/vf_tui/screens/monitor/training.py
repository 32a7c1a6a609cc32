"""The monitor's keys for curves, and for following a task across steps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from textual.message import Message

from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.screens.common.base import Hint, Part, RunScreen
from vf_tui.screens.curves.screen import CurvesScreen
from vf_tui.screens.curves.task import TaskStepsScreen
from vf_tui.screens.parts.filtering import Filtering
from vf_tui.watched import Watched


@dataclass
class CurvesAsked:
    """What `vf-tui curves` was given."""

    others: list[Watched] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    where: str = ""


@dataclass
class SlicesChosen(Message):
    """Two slices of a run are to be compared."""

    watched: Watched
    slices: tuple[str, str]
    where: str


class Training(Part):
    BINDINGS = [
        bind("H", "curves", "Curves, by step or over time"),
        bind("B", "task_steps", "This task across the training steps"),
    ]

    def __init__(
        self, screen: RunScreen, selected_row: Callable[[], Row | None], asked: CurvesAsked | None
    ) -> None:
        super().__init__(screen.watched)
        self._screen, self._selected_row, self._asked = screen, selected_row, asked
        self._is_decided = False

    def hints(self) -> Iterator[Hint]:
        if self.watched.store.has_steps:
            yield from (("curves", "curves"), Filtering.STEP_HINT)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "curves" or self.watched.store.has_steps

    def open_at_first(self, *, is_untouched: bool) -> None:
        """A training run opens on its curves, if it has two steps to draw a line between."""
        if self._is_decided:
            return
        store = self.watched.store
        steps = {each.step for each in store.cohorts if each.kind == "train"} - {None}
        is_trained = len(steps) > 1 and store.totals.episodes > 0
        is_wanted = is_untouched and (is_trained or self._asked is not None)
        self._is_decided = is_wanted or not is_untouched or self.watched.reader.is_caught_up
        if is_wanted:
            self.action_curves()

    def action_curves(self) -> None:
        asked, self._asked = self._asked or CurvesAsked(), None
        self._is_decided, app = True, self._screen.app

        def compare(watched: Watched, slices: tuple[str, str], where: str) -> None:
            app.post_message(SlicesChosen(watched, slices, where))

        runs = [self.watched, *asked.others]
        app.push_screen(CurvesScreen(runs, compare, asked.names, asked.where))

    def action_task_steps(self) -> None:
        if row := self._selected_row():
            self._screen.app.push_screen(TaskStepsScreen(self.watched, row))
