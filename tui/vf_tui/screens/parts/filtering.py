"""The keys that filter a run's episodes, and the line that the filter is typed in."""

from collections.abc import Callable

from textual import on
from textual.widget import Widget

from vf_engine.read.analysis.fields import field_choices
from vf_engine.read.analysis.filters import blind_spot, completions
from vf_engine.read.analysis.numbers import share
from vf_tui.keys import bind
from vf_tui.render.lines import Line, fitting
from vf_tui.render.numbers import score
from vf_tui.screens.common.base import Part, RunScreen
from vf_tui.screens.common.dialogs import Picker
from vf_tui.widgets.input_bar import InputBar

_ANY_WIDTH = 1 << 20


class FilterBar(InputBar):
    def __init__(self, screen: RunScreen, results: Widget) -> None:
        super().__init__(
            "filter",
            'reward<0.5 -retried said:"give up" called:TOOL …',
            remark=self._outcome,
            completions=lambda word: completions(word, screen.watched.scope),
        )
        self.display = False
        self._screen = screen
        self._watched = screen.watched
        self._results = results
        self._offered: list[str] = []
        """The completions that are listed under the text."""

    def apply(self) -> None:
        """Bring the screen and this bar in step with the selection."""
        self._screen.tick()
        self.show(self._watched.selection.text)
        self.redraw()
        self._screen.wake()

    def edit(self) -> None:
        self._watched.wants_measurements = True
        self._offered = [] if self.text else self.options
        super().edit()
        self._screen.wake()

    def _outcome(self, width: int) -> Line:
        watched, selection = self._watched, self._watched.selection
        if watched.readings.problem:
            return [(watched.readings.problem, "bad")]
        if not selection.is_ready:
            return [(watched.reading_words(), "dim")]
        offered = self._offered if self.is_editing else []
        if selection.problem and not offered:
            return [(selection.problem, "bad")]
        parts: list[tuple[int, Line]] = []
        if selection.terms:
            some, total = len(selection.rows), len(watched.store.rows)
            rewards = f" · reward {score(selection.reward)}"
            if selection.other_reward is not None:
                rewards += f" against {score(selection.other_reward)}"
            part = f" ({share(some, total)})" if total else ""
            parts.append((0, [(f"{some:,} of {total:,}{part}", ""), (rewards, "dim")]))
        if warning := blind_spot(selection.terms, watched.scope):
            parts.append((1, [(warning, "warn")]))
        if offered:
            parts.append((1, [("tab ", "key"), ("  ".join(offered)[: width - 8], "dim")]))
        else:
            parts.append((2, [("esc clears it", "dim")]))
        return fitting(parts, _ANY_WIDTH)

    @on(InputBar.Changed)
    def _typed(self, event: InputBar.Changed) -> None:
        self._watched.selection.text = event.text
        if event.text.endswith(" "):
            self._offered = []
        else:
            word = event.text.rpartition(" ")[2]
            self._offered = [option for option in self.options if option != word]
        self.apply()

    @on(InputBar.Closed)
    def _typing_ended(self, event: InputBar.Closed) -> None:
        self._offered = []
        if not (event.accepted and self._watched.selection.problem):
            self._screen.set_focus(self._results)
        self._screen.call_after_refresh(self.apply)


class Filtering(Part):
    """The screen lays out `bar`, and calls `bar.apply` when it changes the selection itself."""

    BINDINGS = [
        bind("slash", "filter", "Filter the episodes"),
        bind("right_square_bracket", "training_step(1)", "Next training step", name="next-step"),
        bind(
            "left_square_bracket",
            "training_step(-1)",
            "Previous training step",
            name="previous-step",
        ),
        bind("T", "training_kind", "Train, then eval, then both"),
    ]
    STEP_HINT = ("training_step(-1)|training_step(1)", "step")
    KIND_HINT = ("training_kind", "train/eval")

    def __init__(self, screen: RunScreen, results: Widget) -> None:
        """`results` takes the focus when the typing ends."""
        super().__init__(screen.watched)
        self.bar = FilterBar(screen, results)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Only a training run has steps and kinds."""
        return action == "filter" or bool(self.watched.store.cohorts)

    def action_filter(self) -> None:
        self.bar.edit()

    def action_training_step(self, direction: int) -> None:
        selection = self.watched.selection
        kind, current = selection.value_of("kind"), selection.value_of("step") or ""
        cohorts = self.watched.store.cohorts
        steps = sorted({c.step for c in cohorts if c.step is not None and kind in (None, c.kind)})
        if current.isdecimal():
            steps = [step for step in steps if (step - int(current)) * direction > 0]
        if steps:
            selection.add_terms(f"step:{steps[0 if direction > 0 else -1]}")
        else:
            selection.drop("step")
        self.bar.apply()

    def action_training_kind(self) -> None:
        selection = self.watched.selection
        if (kind := selection.value_of("kind")) == "eval":
            selection.drop("kind")
        else:
            selection.add_terms("kind:eval" if kind else "kind:train")
        self.bar.apply()


def pick_field(
    screen: RunScreen,
    label: str,
    take: Callable[[str], None],
    first: dict[str, str] | None = None,
    last: dict[str, str] | None = None,
) -> None:
    """One that the run has, or whatever is typed, such as `said:sorry`."""
    watched = screen.watched
    watched.wants_measurements = True

    def choices() -> dict[str, str]:
        fields = field_choices(watched.scope, is_measured=watched.has_measurements)
        return (first or {}) | fields | (first or {}) | (last or {})

    def chosen(name: str | None) -> None:
        if name is not None:
            take(name)
            screen.wake()

    screen.app.push_screen(Picker(label, choices, takes_any_text=True), chosen)
    screen.wake()
