"""Runs compared: two task by task, or many in a table."""

from collections.abc import Callable, Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.comparison import Comparison, Pair, varying_settings
from vf_engine.read.analysis.fields import FIELDS, Field, field_if_any, is_score, needs_measurements
from vf_engine.read.analysis.ranking import Ranking
from vf_engine.read.analysis.task_content import Side
from vf_engine.read.reader import run_for
from vf_tui.keys import bind
from vf_tui.render.blocks import Block, fixed, note
from vf_tui.render.comparison import PairTable, RunTable, comparison_lines, run_name, setting_lines
from vf_tui.render.lines import Line, plain
from vf_tui.screens.common.base import Hint, MainScreen
from vf_tui.screens.common.dialogs import Entry, Picker
from vf_tui.screens.common.sharing import copy, tell
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.screens.side_by_side.screen import Rollouts, SideBySideScreen
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.painter import painter_of
from vf_tui.widgets.row_list import RowList

_METRICS = ("reward", "turns", "tokens", "cost", "time", "retries", "compactions", "latency")


class _Comparing(MainScreen):
    """A live run is compared as it stood when the screen opened."""

    BINDINGS = [
        bind("escape", "dismiss", "Back", name="back"),
        bind("m", "metric", "Compare on another metric"),
        bind("slash", "filter", "Compare only the episodes that pass a filter"),
    ]
    AUTO_FOCUS = "RowList"

    def __init__(self, runs: list[Watched], metric: str = "reward", where: str = "") -> None:
        super().__init__()
        self.runs, self.metric, self.where = runs, metric, where
        self.sides: list[Side] = []
        self.page = PageView()
        self.page.can_focus = False
        self._job: Iterator[None] | None = self._all_work()
        self._measuring: Iterator[None] | None = None

    def work(self) -> Iterator[None]:
        raise NotImplementedError

    def _all_work(self) -> Iterator[None]:
        self.page.show([note("reading", "Reading the runs…")])
        self.clear()
        self._redraw()
        for run in self.runs:
            while not run.reader.is_caught_up:
                run.reader.catch_up(SLICE_SECONDS)
                yield
        terms = filters.parse(self.where)
        if needs_measurements(self.metric) or any(term.needs_measurements for term in terms):
            yield from self._measure()
        for run in self.runs[len(self.sides) :]:
            side = Side(run.reader, filters.select(run.store.rows, terms, run.scope))
            yield from side.steps()
            self.sides.append(side)
        yield from self.work()
        self._redraw()

    def _redraw(self) -> None:
        for bar in self.query(Bar):
            bar.redraw()

    def _measure(self) -> Iterator[None]:
        for run in self.runs:
            while not run.reader.measure(SLICE_SECONDS):
                yield
            run.has_measurements = True

    @property
    def metrics(self) -> list[Field]:
        return [field_if_any(self.metric, run.scope) for run in self.runs]

    def title_bar(self, subject: Callable[[], str]) -> Bar:
        def draw(_width: int) -> list[Line]:
            where = f" · where {self.where}" if self.where else ""
            return [[(" Compare ", "strong"), (subject(), "dim"), (where, "warn")]]

        return Bar(draw, paper="bar")

    def clear(self) -> None:
        """Take away figures that no longer hold."""
        raise NotImplementedError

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
        except InputError as error:
            self._job = None
            self.page.show([note("problem", f"Can't filter: {error}", "bad")])

    def action_filter(self) -> None:
        def entered(text: str | None) -> None:
            if text is not None:
                self.where, self.sides, self._job = text.strip(), [], self._all_work()

        hint = "such as step:3 kind:eval · enter applies it to every run"
        self.app.push_screen(Entry("filter", self.where, hint, filters.parse), entered)

    def action_metric(self) -> None:
        def choices() -> dict[str, str]:
            names = (
                n for run in self.runs if run.has_measurements for n in run.scope.measure_names()
            )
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

    def __init__(self, runs: list[Watched], metric: str = "reward", where: str = "") -> None:
        super().__init__(runs, metric, where)
        self.page.can_focus = True
        self._summary: list[Line] = []
        self._table = PairTable(runs[0].reader)
        self.pairs: RowList[Pair] = RowList(lambda pair, width: self._table.line(pair, width))

    def compose(self) -> ComposeResult:
        yield self.title_bar(lambda: f"on {self.metric}, task by task")
        yield from (self.page, Bar(lambda width: [self._table.header(width)], paper="bar"))
        yield from (self.pairs, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "side by side"), ("dismiss", "back"), ("metric", "metric"))
        yield from (
            ("filter", "filter"),
            ("swap", "swap"),
            ("switch_pane", "pane"),
            ("copy", "copy"),
        )

    def clear(self) -> None:
        self.pairs.empty = ""
        self.pairs.show([], None)

    def work(self) -> Iterator[None]:
        comparison = Comparison(*self.sides)
        yield from comparison.steps(*self.metrics, is_score=is_score(self.metric))
        report = comparison.report()
        self._summary = comparison_lines(report, [run.reader for run in self.runs], self.metric)
        self.page.show([Block("summary", body=fixed(self._summary))], fresh=True)
        self.on_resize()
        self._table = PairTable(self.runs[0].reader)
        self.pairs.empty = "No task has a value in both runs."
        self.pairs.show(comparison.pairs, None)

    def on_resize(self) -> None:
        """The summary takes the rows that it needs at this width, and the tasks get the rest."""
        if self._summary:
            painter, width = painter_of(self.app), max(8, self.app.size.width - 2)
            rows = sum(len(painter.wrap(line, width)) for line in self._summary)
            self.page.styles.max_height = rows + 1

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
            self.runs, self._job = self.runs[::-1], self._all_work()
            self.sides = self.sides[::-1] if len(self.sides) == 2 else []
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
        self._table = RunTable(Ranking(), {}, self.metric)
        self.rows: RowList[int] = RowList(lambda index, width: self._table.line(index, width))
        self._columns = Bar(lambda width: [self._table.header(width)], paper="bar")

    def compose(self) -> ComposeResult:
        yield self.title_bar(lambda: f"{len(self.runs)} runs on {self.metric}")
        yield from (self._columns, self.rows, Bar(lambda width: [[("━" * width, "faint")]]))
        yield from (self.page, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "open"), ("compare", "against baseline"), ("baseline", "baseline"))
        yield from (
            ("dismiss", "back"),
            ("metric", "metric"),
            ("filter", "filter"),
            ("copy", "copy"),
        )

    def clear(self) -> None:
        self.rows.show([], None)

    def work(self) -> Iterator[None]:
        ranking = Ranking()
        yield from ranking.steps(self.sides, self.metrics, is_score=is_score(self.metric))
        readers, baseline = [run.reader for run in self.runs], self._table.baseline
        self._table = RunTable(ranking, varying_settings(readers), self.metric)
        self._table.baseline = baseline
        self.rows.show(self._table.order, None)
        self._moved()

    @on(RowList.Moved)
    def _moved(self) -> None:
        if (index := self.rows.item) is not None:
            own = {key: [values[index]] for key, values in self._table.settings.items()}
            lines: list[Line] = [[(self.runs[index].reader.shown, "dim")]]
            lines += [*self._table.remarks(index), *setting_lines(own)]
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
            self.app.push_screen(PairsScreen(pair, self.metric, self.where))

    def action_columns(self, direction: int) -> None:
        table = self._table
        table.first_setting = max(0, min(table.first_setting + direction, len(table.settings) - 1))
        self._columns.redraw()
        self.rows.refresh()

    def action_copy(self) -> None:
        lines = self._table.lines(self.size.width)
        copy(self.app, "\n".join(plain(line).rstrip() for line in lines), "the table")
