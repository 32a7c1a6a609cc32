"""Runs compared: two task by task, or many in a table."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine.analysis.comparison import Comparison, Pair, Side, standing, varying_settings
from vf_engine.analysis.fields import FIELDS, Field, field_if_any, needs_facts
from vf_engine.jsonio import Json
from vf_engine.readers.base import run_for
from vf_tui.keys import bind
from vf_tui.screens.base import Hint, MainScreen
from vf_tui.screens.dialogs import Picker
from vf_tui.screens.monitor import MonitorScreen
from vf_tui.screens.sharing import copy, tell
from vf_tui.screens.side_by_side import Rollouts, SideBySideScreen
from vf_tui.text.blocks import Block, fixed, note
from vf_tui.text.lines import Line, plain
from vf_tui.views.comparison import PairTable, RunTable, comparison_lines, run_name, setting_lines
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

_METRICS = ("reward", "turns", "tokens", "cost", "time", "retries", "compactions", "latency")


class _Comparing(MainScreen):
    """A live run is compared as it stood when the screen opened."""

    BINDINGS = [
        bind("escape", "dismiss", "Back", name="back"),
        bind("m", "metric", "Compare on another metric"),
    ]
    AUTO_FOCUS = "RowList"

    def __init__(self, runs: list[Watched], metric: str = "reward") -> None:
        super().__init__()
        self.runs, self.metric = runs, metric
        self.page = PageView()
        self.page.can_focus = False
        self._job: Iterator[None] | None = self._all_work()
        self._measuring: Iterator[None] | None = None

    def work(self) -> Iterator[None]:
        raise NotImplementedError

    def _all_work(self) -> Iterator[None]:
        self.page.show([note("reading", "Reading the runs…")])
        for run in self.runs:
            while not run.reader.is_caught_up:
                run.reader.catch_up(SLICE_SECONDS)
                yield
        yield from self._measure() if needs_facts(self.metric) else ()
        yield from self.work()
        for bar in self.query(Bar):
            bar.redraw()

    def _measure(self) -> Iterator[None]:
        for run in self.runs:
            while not run.reader.measure(SLICE_SECONDS):
                yield
            run.has_facts = True

    def metric_of(self, run: Watched) -> Field:
        return field_if_any(self.metric, run.scope)

    @property
    def is_busy(self) -> bool:
        return bool(self._job or self._measuring)

    def advance(self) -> None:
        try:
            if self._job and run_for(SLICE_SECONDS, self._job):
                self._job = None
            elif not self._job and self._measuring and run_for(SLICE_SECONDS, self._measuring):
                self._measuring = None
        except OSError as error:
            self._job = self._measuring = None
            self.page.show([note("problem", f"Can't read a run: {error}", "bad")])

    def action_metric(self) -> None:
        def choices() -> dict[str, str]:
            names = (n for run in self.runs if run.has_facts for n in run.scope.measure_names())
            built_in = {name: FIELDS[name][0] for name in _METRICS}
            return built_in | dict.fromkeys(names, "a reward part or a metric")

        def chosen(name: str | None) -> None:
            if name is not None:
                self.metric, self._job = name, self._all_work()

        self._measuring = self._measure()
        self.advance()
        self.app.push_screen(Picker("compare on", choices), chosen)
        self.post_message(self.Shown())


class PairsScreen(_Comparing):
    BINDINGS = [
        bind("x", "swap", "Swap the two runs"),
        bind("tab,shift+tab", "switch_pane", "Switch between the tasks and the settings"),
        bind("y", "copy", "Copy the comparison"),
    ]
    DEFAULT_CSS = """
    PairsScreen PageView { height: 2fr; max-height: 16; }
    PairsScreen RowList { height: 3fr; min-height: 3; }
    """

    def __init__(self, runs: list[Watched], metric: str = "reward") -> None:
        super().__init__(runs, metric)
        self.page.can_focus = True
        self._sides: list[Side] = []
        self._table = PairTable(runs[0].reader)
        self.pairs: RowList[Pair] = RowList(lambda pair, width: self._table.line(pair, width))

    def compose(self) -> ComposeResult:
        yield Bar(
            lambda _: [[(" Compare ", "strong"), (f"on {self.metric}, task by task", "dim")]],
            paper="bar",
        )
        yield from (self.page, Bar(lambda width: [self._table.header(width)], paper="bar"))
        yield from (self.pairs, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "side by side"), ("dismiss", "back"), ("metric", "metric"))
        yield from (("swap", "swap"), ("switch_pane", "pane"), ("copy", "copy"))

    def work(self) -> Iterator[None]:
        for run in self.runs[len(self._sides) :]:
            yield from (side := Side(run.reader, run.store.rows)).steps()
            self._sides.append(side)
        comparison = Comparison(*self._sides)
        yield from comparison.steps(*map(self.metric_of, self.runs))
        report = comparison.report()
        lines = comparison_lines(report, [run.reader for run in self.runs], self.metric)
        self.page.show([Block("summary", body=fixed(lines))], fresh=True)
        self.page.styles.max_height = len(lines) + 1
        self._table = PairTable(self.runs[0].reader)
        self.pairs.empty = "No task has a value in both runs. Tasks are paired by their content."
        self.pairs.show(comparison.pairs, None)

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        if pair := self.pairs.item:
            # The two rollouts that best show the change.
            ranked = [
                sorted(g.rows, key=lambda r: (r.score is None, r.score)) for g in (pair.a, pair.b)
            ]
            higher = int(pair.delta > 0)
            ranked[higher] = (pair.a, pair.b)[higher].extremes()
            sides = (
                Rollouts(run, rows, f"{label} · {run_name(run.reader)}")
                for run, rows, label in zip(self.runs, ranked, "AB", strict=True)
            )
            self.app.push_screen(SideBySideScreen(*sides))

    def action_switch_pane(self) -> None:
        self.set_focus(self.page if self.pairs.has_focus else self.pairs)

    def action_swap(self) -> None:
        if not self._job:
            self.runs, self._sides, self._job = self.runs[::-1], self._sides[::-1], self._all_work()
            self.post_message(self.Shown())

    def action_copy(self) -> None:
        copy(self.app, self.page.page.blocks[0].text(), "the comparison")


class RunTableScreen(_Comparing):
    BINDINGS = [
        bind("space", "baseline", "Make the run the baseline"),
        bind("c", "compare", "Compare the run with the baseline, task by task"),
        bind("l,right", "columns(1)", "Later settings", name="right"),
        bind("h,left", "columns(-1)", "Earlier settings", name="left"),
        bind("y", "copy", "Copy the table"),
    ]
    DEFAULT_CSS = """
    RunTableScreen RowList { height: 3fr; min-height: 3; }
    RunTableScreen PageView { height: 2fr; }
    """

    def __init__(self, runs: list[Watched]) -> None:
        super().__init__(runs)
        self._table = RunTable([], [], {}, self.metric)
        self.rows: RowList[int] = RowList(lambda index, width: self._table.line(index, width))
        self._columns = Bar(lambda width: [self._table.header(width)], paper="bar")

    def compose(self) -> ComposeResult:
        yield Bar(
            lambda _: [
                [(" Compare ", "strong"), (f"{len(self.runs)} runs on {self.metric}", "dim")]
            ],
            paper="bar",
        )
        yield from (self._columns, self.rows, Bar(lambda width: [[("━" * width, "faint")]]))
        yield from (self.page, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "open"), ("compare", "against baseline"), ("baseline", "baseline"))
        yield from (("dismiss", "back"), ("metric", "metric"), ("copy", "copy"))

    def work(self) -> Iterator[None]:
        standings: list[Json] = []
        for run in self.runs:
            standings.append(standing(run.reader, run.store.rows, self.metric_of(run)))
            yield
        readers, baseline = [run.reader for run in self.runs], self._table.baseline
        self._table = RunTable(readers, standings, varying_settings(readers), self.metric)
        self._table.baseline = baseline
        self.rows.show(self._table.order, None)
        self._moved()

    @on(RowList.Moved)
    def _moved(self) -> None:
        if (index := self.rows.item) is not None:
            own = {key: [values[index]] for key, values in self._table.settings.items()}
            lines: list[Line] = [[(self.runs[index].reader.shown, "dim")], *setting_lines(own)]
            self.page.show([Block("settings", body=fixed(lines))], fresh=True)

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        if (index := self.rows.item) is not None:
            self.app.push_screen(MonitorScreen(self.runs[index], can_go_back=True))

    def action_baseline(self) -> None:
        self._table.baseline = self.rows.item or 0
        self.rows.refresh()

    def action_compare(self) -> None:
        if (index := self.rows.item) is None or index == self._table.baseline:
            tell(self.app, "This is the baseline; choose another run to hold against it.")
        else:
            pair = [self.runs[self._table.baseline], self.runs[index]]
            self.app.push_screen(PairsScreen(pair, self.metric))

    def action_columns(self, direction: int) -> None:
        table = self._table
        table.first_setting = max(0, min(table.first_setting + direction, len(table.settings) - 1))
        self._columns.redraw()
        self.rows.refresh()

    def action_copy(self) -> None:
        copy(self.app, "\n".join(plain(line).rstrip() for line in self._table.lines()), "the table")
