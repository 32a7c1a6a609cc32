"""Runs compared: two task by task, or many in a table."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from vf_engine.read.analysis.comparison import Pair, compare_two
from vf_engine.read.analysis.fields import number_field
from vf_engine.read.analysis.groups import Group
from vf_engine.read.analysis.ranking import RankedRuns, rank_runs
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.blocks import Block, fixed
from vf_tui.render.comparison import (
    PairTable,
    RankingTable,
    changes_panel,
    paired_lines,
    run_name,
    setting_lines,
)
from vf_tui.render.lines import Line, plain
from vf_tui.render.panel_grid import Box
from vf_tui.render.panels import Panel
from vf_tui.screens.common.base import Hint, MainScreen
from vf_tui.screens.common.sharing import copy, tell
from vf_tui.screens.compare.comparing import Comparing
from vf_tui.screens.findings.screen import FindingsScreen
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.screens.side_by_side.screen import Rollouts, SideBySideScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.painter import painter_of
from vf_tui.widgets.row_list import RowList

_CHART_CELLS, _CHART_ROWS = 60, 11
_CHART_FROM = 130, 30
"""The smallest screen that has room for the chart."""


def _worst_first(group: Group) -> list[Row]:
    return sorted(group.rows, key=lambda row: (row.score is None, row.score))


class PairsScreen(MainScreen):
    BINDINGS = [
        bind("escape", "dismiss", "Back", name="back"),
        *Comparing.BINDINGS,
        bind("S", "swap", "Swap the two runs"),
        bind("F", "findings", "Findings: how the two runs' episodes differ"),
        bind("tab,shift+tab", "switch_pane", "Switch between the tasks and the settings"),
        bind("y", "copy", "Copy the comparison"),
    ]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = """
    PairsScreen Horizontal { height: 2; max-height: 40%; }
    PairsScreen PageView { width: 1fr; height: 1fr; }
    PairsScreen RowList { height: 1fr; }
    """

    def __init__(
        self,
        runs: list[Watched],
        metric: str = "reward",
        where: str = "",
        slices: tuple[str, str] = ("", ""),
    ) -> None:
        super().__init__()
        self._comparing = Comparing(self, runs, clear=self._clear, compare=self._compare)
        self._comparing.metric, self._comparing.where = number_field(metric), where
        self._comparing.slices = [*slices]
        self.page, self.parts = self._comparing.page, [self._comparing]
        self._summary: list[Line] = []
        self._changes: Panel | None = None
        self._chart = Bar(self._chart_lines)
        self._chart.styles.width, self._chart.styles.height = _CHART_CELLS, _CHART_ROWS
        self._top = Horizontal(self.page, self._chart)
        self._table = PairTable(runs[0].reader)
        self.pairs: RowList[Pair] = RowList(lambda pair, width: self._table.line(pair, width))

    def compose(self) -> ComposeResult:
        yield self._comparing.title_bar(lambda: f"on {self._comparing.metric.name}, task by task")
        yield from (self._top, Bar(lambda width: [self._table.header(width)], paper="bar"))
        yield from (self.pairs, self.footer())

    def hints(self) -> Iterator[Hint]:
        if self.pairs.item:
            yield "choose", "side by side"
        yield from (("dismiss", "back"), ("findings", "findings"), ("metric", "metric"))
        yield from (("filter", "filter"), ("swap", "swap"))

    @property
    def is_busy(self) -> bool:
        return self._comparing.is_busy

    def advance(self) -> None:
        self._comparing.advance()

    def _clear(self) -> None:
        self.pairs.empty, self._changes = "", None
        self.pairs.show([], None)

    def _compare(self) -> Iterator[None]:
        comparing = self._comparing
        figures, pairs = yield from compare_two(
            comparing.sides, comparing.metrics, is_score=comparing.metric.is_score
        )
        self._summary = paired_lines(
            figures, comparing.readers, comparing.metric.name, comparing.slices
        )
        self.page.show([Block("summary", body=fixed(self._summary))], fresh=True)
        yield
        self._changes = changes_panel(pairs) if figures.changed else None
        self._table = PairTable(comparing.readers[0], pairs)
        self.on_resize()
        self.pairs.empty = "No task has a value in both runs."
        self.pairs.show(pairs, None)

    def on_resize(self) -> None:
        """The summary takes the rows that it needs at this width, and the tasks get the rest."""
        (width, height), (least_width, least_height) = self.app.size, _CHART_FROM
        has_chart = bool(self._changes) and width >= least_width and height >= least_height
        self._chart.display = has_chart
        if self._summary:
            painter, width = painter_of(self.app), max(8, width - 2 - has_chart * _CHART_CELLS)
            rows = sum(len(painter.wrap(line, width)) for line in self._summary)
            self._top.styles.height = max(rows + 1, has_chart * _CHART_ROWS)

    def _chart_lines(self, width: int) -> list[Line]:
        if self._changes is None:
            return []
        return Box(self._changes, 0, 0, width, _CHART_ROWS).lines(is_focused=False)

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        if pair := self.pairs.item:
            # The two rollouts that best show the change.
            if pair.delta > 0:
                ranked = [_worst_first(pair.a), pair.b.extremes()]
            else:
                ranked = [pair.a.extremes(), _worst_first(pair.b)]
            sides = (
                Rollouts(run, rows, f"{label} · {own or run_name(run.reader)}")
                for run, rows, label, own in zip(
                    self._comparing.runs, ranked, "AB", self._comparing.slices, strict=True
                )
            )
            self.app.push_screen(SideBySideScreen(*sides))

    def action_switch_pane(self) -> None:
        self.set_focus(self.page if self.pairs.has_focus else self.pairs)

    def action_findings(self) -> None:
        def list_episodes(run: Watched) -> None:
            self.app.push_screen(MonitorScreen(run, can_go_back=True))

        if not self._comparing.is_busy:
            runs, where = self._comparing.runs, self._comparing.where
            a, b = self._comparing.slices
            self.app.push_screen(
                FindingsScreen(runs[:1] if a else runs, where, list_episodes, (a, b))
            )

    def action_swap(self) -> None:
        self._comparing.swap()

    def action_copy(self) -> None:
        copy(self.app, self.page.page.blocks[0].text(), "the comparison")


class RunTableScreen(MainScreen):
    BINDINGS = [
        bind("escape", "dismiss", "Back", name="back"),
        *Comparing.BINDINGS,
        bind("space", "baseline", "Make the run the baseline"),
        bind("c", "compare", "Compare the run with the baseline, task by task"),
        bind("l,right", "columns(1)", "Later settings", name="right"),
        bind("h,left", "columns(-1)", "Earlier settings", name="left"),
        bind("y", "copy", "Copy the table"),
    ]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = """
    RunTableScreen RowList { height: 3fr; min-height: 3; }
    RunTableScreen PageView { height: 2fr; }
    """

    def __init__(self, runs: list[Watched]) -> None:
        super().__init__()
        self._comparing = Comparing(self, runs, clear=self._clear, compare=self._compare)
        self.page, self.parts = self._comparing.page, [self._comparing]
        self.page.can_focus = False
        self._table = RankingTable(RankedRuns([], {}), [], [], "reward")
        self.rows: RowList[int] = RowList(lambda index, width: self._table.line(index, width))
        self._columns = Bar(lambda width: [self._table.header(width)], paper="bar")

    def compose(self) -> ComposeResult:
        yield self._comparing.title_bar(
            lambda: f"{len(self._comparing.runs)} runs on {self._comparing.metric.name}"
        )
        yield from (self._columns, self.rows, Bar(lambda width: [[("─" * width, "faint")]]))
        yield from (self.page, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield "choose", "open"
        if self.rows.item != self._table.baseline:
            yield from (("compare", "against ◆"), ("baseline", "make it ◆"))
        yield from (("dismiss", "back"), ("metric", "metric"), ("filter", "filter"))

    @property
    def is_busy(self) -> bool:
        return self._comparing.is_busy

    def advance(self) -> None:
        self._comparing.advance()

    def _clear(self) -> None:
        self.rows.show([], None)

    def _compare(self) -> Iterator[None]:
        comparing, baseline = self._comparing, self._table.baseline
        ranking, order = yield from rank_runs(
            comparing.sides, comparing.metrics, is_score=comparing.metric.is_score
        )
        self._table = RankingTable(ranking, order, comparing.readers, comparing.metric.name)
        self._table.baseline = baseline
        self.rows.show(self._table.order, None)
        self.rows.styles.max_height = len(order) + 1
        self._moved()

    @on(RowList.Moved)
    def _moved(self) -> None:
        if (index := self.rows.item) is not None:
            own = {key: [values[index]] for key, values in self._table.settings.items()}
            lines: list[Line] = [[(self._comparing.runs[index].reader.shown, "dim")]]
            lines += [*self._table.remarks(index), *setting_lines(own)]
            self.page.show([Block("settings", body=fixed(lines))], fresh=True)
            self.redraw_footer()

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        if (index := self.rows.item) is not None:
            self.app.push_screen(MonitorScreen(self._comparing.runs[index], can_go_back=True))

    def action_baseline(self) -> None:
        self._table.baseline = self.rows.item or 0
        self.redraw_footer()
        self.rows.refresh()

    def action_compare(self) -> None:
        if (index := self.rows.item) is None or index == self._table.baseline:
            tell(self.app, "This is the baseline; choose another run to hold against it.")
        else:
            pair = [self._comparing.runs[self._table.baseline], self._comparing.runs[index]]
            self.app.push_screen(
                PairsScreen(pair, self._comparing.metric.name, self._comparing.where)
            )

    def action_columns(self, direction: int) -> None:
        table = self._table
        table.first_setting = max(0, min(table.first_setting + direction, len(table.settings) - 1))
        self._columns.redraw()
        self.rows.refresh()

    def action_copy(self) -> None:
        lines = self._table.lines(self.size.width)
        copy(self.app, "\n".join(plain(line).rstrip() for line in lines), "the table")
