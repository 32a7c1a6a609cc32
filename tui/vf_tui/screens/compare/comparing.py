"""What both compare screens share: reading the runs, and choosing the metric and the filter."""

from collections.abc import Callable, Iterator

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.field_types import ReadNumber
from vf_engine.read.analysis.fields import metric_choices, number_field
from vf_engine.read.analysis.task_content import Side
from vf_engine.read.analysis.terms import parse
from vf_engine.read.reader import RunReader, run_for
from vf_tui.keys import bind
from vf_tui.render.blocks import note
from vf_tui.render.lines import Line
from vf_tui.screens.common.base import MainScreen, Part
from vf_tui.screens.common.dialogs import Picker, TextDialog
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView


class Comparing(Part):
    """A live run is compared as it stood when the screen opened."""

    BINDINGS = [
        bind("M", "metric", "Compare on another metric"),
        bind("slash", "filter", "Compare only the episodes that pass a filter"),
    ]

    def __init__(
        self,
        screen: MainScreen,
        runs: list[Watched],
        *,
        clear: Callable[[], None],
        compare: Callable[[], Iterator[None]],
    ) -> None:
        """`clear` takes away figures that no longer hold, and `compare` shows new ones."""
        super().__init__(runs[0])
        self.runs, self.metric, self.where = runs, number_field("reward"), ""
        self.slices = ["", ""]
        """Where the two runs are one, the filter that makes each side."""
        self.sides: list[Side] = []
        self.page = PageView()
        self._screen, self._clear, self._compare = screen, clear, compare
        self._job: Iterator[None] | None = self._work()
        self._measuring: Iterator[None] | None = None

    @property
    def readers(self) -> list[RunReader]:
        return [run.reader for run in self.runs]

    @property
    def metrics(self) -> list[ReadNumber]:
        return [self.metric.reader_if_any(run.scope) for run in self.runs]

    @property
    def is_busy(self) -> bool:
        return bool(self._job or self._measuring)

    def _work(self) -> Iterator[None]:
        self.page.show([note("reading", "Reading the runs…")])
        self._clear()
        self._redraw()
        for reader in self.readers:
            while not reader.is_caught_up:
                reader.catch_up(SLICE_SECONDS)
                yield
        terms = parse(self.where)
        needs = self.metric.needs | filters.needs([*terms, *parse(" ".join(self.slices))])
        if needs.measurements:
            yield from self._measure()
        for run in self.runs:
            yield from needs.meet(run.scope)
        for run in self.runs[len(self.sides) :]:
            own = parse(self.slices[len(self.sides)]) if any(self.slices) else []
            side = Side(run.reader, filters.select(run.store.rows, [*terms, *own], run.scope))
            yield from side.steps()
            self.sides.append(side)
        yield from self._compare()
        self._redraw()

    def _redraw(self) -> None:
        for bar in self._screen.query(Bar):
            bar.redraw()

    def _measure(self) -> Iterator[None]:
        for run in self.runs:
            while not run.reader.measure(SLICE_SECONDS):
                yield
            run.has_measurements = True

    def title_bar(self, subject: Callable[[], str]) -> Bar:
        def draw(_width: int) -> list[Line]:
            where = f" · where {self.where}" if self.where else ""
            return [[(" Compare ", "strong"), (subject(), "dim"), (where, "warn")]]

        return Bar(draw, paper="bar")

    def advance(self) -> None:
        try:
            if self._job and run_for(SLICE_SECONDS, self._job):
                self._job = None
            elif not self._job and self._measuring and run_for(SLICE_SECONDS, self._measuring):
                self._measuring = None
        except OSError as error:
            self._job = self._measuring = None
            self.page.show([note("problem", f"Can't read a run: {error}", "bad")])
        except InputError as error:
            self._job = None
            self.page.show([note("problem", f"Can't filter: {error}", "bad")])

    def action_filter(self) -> None:
        def entered(text: str | None) -> None:
            if text is not None:
                self.where, self.sides = text.strip(), []
                self._job = self._work()

        hint = "such as step:3 kind:eval · enter applies it to every run"
        self._screen.app.push_screen(TextDialog("filter", self.where, hint, parse), entered)

    def action_metric(self) -> None:
        def choices() -> dict[str, str]:
            return metric_choices([run.scope for run in self.runs if run.has_measurements])

        def chosen(name: str | None) -> None:
            if name is not None:
                self.metric, self._job = number_field(name), self._work()

        self._measuring = self._measure()
        self.advance()
        self._screen.app.push_screen(Picker("compare on", choices), chosen)
        self._screen.wake()

    def swap(self) -> None:
        if not self._job:
            self.runs, self._job = self.runs[::-1], self._work()
            self.slices.reverse()
            self.sides = self.sides[::-1] if len(self.sides) == len(self.runs) else []
            self._screen.wake()
