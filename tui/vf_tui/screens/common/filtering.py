"""The keys that filter and sort a run's episodes."""

from textual import on

from vf_engine.read.analysis.fields import FIELDS
from vf_engine.read.analysis.filters import blind_spot, completions
from vf_tui.keys import bind
from vf_tui.render.lines import Line, fitting
from vf_tui.render.numbers import score
from vf_tui.screens.common.base import RunScreen
from vf_tui.screens.common.dialogs import Picker
from vf_tui.screens.common.run_header import measuring_words
from vf_tui.watched import Watched
from vf_tui.widgets.input_bar import InputBar

_GROUP = "Narrowing the list"
_USUAL = "as usual"
_LOW_FIRST = ("reward", "task", "rollout", "step", "status", "ended")


class NarrowingScreen(RunScreen):
    BINDINGS = [
        bind("slash", "filter", "Filter the episodes", _GROUP),
        bind("right_square_bracket", "training_step(1)", "Next training step", _GROUP, "next-step"),
        bind(
            "left_square_bracket",
            "training_step(-1)",
            "Previous training step",
            _GROUP,
            "previous-step",
        ),
        bind("T", "training_kind", "Train, then eval, then both", _GROUP),
    ]

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self.filter_bar = InputBar(
            "filter",
            "status:failed reward<0.5 -retried …",
            self._remark,
            lambda word: completions(word, watched.scope),
        )
        self.filter_bar.display = False
        self._options: list[str] = []

    def focus_list(self) -> None:
        raise NotImplementedError

    def _remark(self, width: int) -> Line:
        watched, selection = self.watched, self.watched.selection
        if selection.needs_measurements and not watched.has_measurements:
            return [(measuring_words(watched.reader), "dim")]
        options = self._options if self.filter_bar.is_editing else []
        if selection.problem and not options:
            return [(selection.problem, "bad")]
        count = f"{len(selection.rows):,} of {len(watched.store.rows):,}"
        parts: list[tuple[int, Line]] = [
            (
                0,
                [(count, ""), (f" · reward {score(selection.reward)}", "dim")]
                * bool(selection.terms),
            ),
            (1, [(spot, "warn")] if (spot := blind_spot(selection.terms, watched.scope)) else []),
            (1, [("tab ", "key"), ("  ".join(options)[: width - 8], "dim")] if options else []),
            (2, [("esc clears it", "dim")] if not options else []),
        ]
        return fitting(parts, 1 << 20)

    def filter_changed(self) -> None:
        self.tick()
        self.filter_bar.show(self.watched.selection.text)
        self.filter_bar.redraw()
        self.post_message(self.Shown())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not action.startswith("training_") or bool(self.watched.store.cohorts)

    @on(InputBar.Changed)
    def _typed(self, event: InputBar.Changed) -> None:
        self.watched.selection.text = event.text
        word = event.text.rpartition(" ")[2]
        options = self.filter_bar.options
        self._options = (
            [option for option in options if option != word] if word or not event.text else []
        )
        self.filter_changed()

    @on(InputBar.Closed)
    def _typing_ended(self, event: InputBar.Closed) -> None:
        self._options = []
        if not (event.accepted and self.watched.selection.problem):
            self.focus_list()
        self.call_after_refresh(self.filter_changed)

    def action_filter(self) -> None:
        self.watched.wants_measurements = True
        self._options = self.filter_bar.options if not self.filter_bar.text else []
        self.filter_bar.edit()
        self.post_message(self.Shown())

    def action_training_step(self, direction: int) -> None:
        selection = self.watched.selection
        kind, current = selection.value_of("kind"), selection.value_of("step") or ""
        cohorts = self.watched.store.cohorts
        steps = sorted({c.step for c in cohorts if c.step is not None and kind in (None, c.kind)})
        if current.isdecimal():
            steps = [step for step in steps if (step - int(current)) * direction > 0]
        if steps:
            selection.narrow(f"step:{steps[0 if direction > 0 else -1]}")
        else:
            selection.drop("step")
        self.filter_changed()

    def action_training_kind(self) -> None:
        selection = self.watched.selection
        if (kind := selection.value_of("kind")) == "eval":
            selection.drop("kind")
        else:
            selection.narrow("kind:eval" if kind else "kind:train")
        self.filter_changed()

    def action_sort(self) -> None:
        watched = self.watched
        watched.wants_measurements = True

        def choices() -> dict[str, str]:
            hidden: tuple[str, ...] = () if watched.store.is_live else ("idle", "context")
            hidden += () if watched.store.cohorts else ("step",)
            measures = watched.scope.measure_names() if watched.has_measurements else []
            return {
                **{name: words for name, (words, _) in FIELDS.items() if name not in hidden},
                "status": "and then its error or its stop",
                **dict.fromkeys(measures, "a reward part or a metric"),
                _USUAL: "the order that it opened in",
            }

        def chosen(name: str | None) -> None:
            if name is not None:
                watched.selection.sort = None if name == _USUAL else name
                watched.selection.descending = name not in _LOW_FIRST
                self.filter_changed()

        self.app.push_screen(Picker("sort by", choices), chosen)
        self.post_message(self.Shown())

    def action_reverse(self) -> None:
        selection = self.watched.selection
        selection.descending = not (selection.sort and selection.descending)
        selection.sort = selection.sort or "task"
        self.filter_changed()
