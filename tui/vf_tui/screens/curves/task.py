"""One task across the steps of a training run."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult

from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import Chart, Point, Series
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.charts import Legend, Plot, View, value_text
from vf_tui.render.frames import shares, side_by_side
from vf_tui.render.gists import Gists
from vf_tui.render.lines import Line
from vf_tui.render.marks import episode_mark
from vf_tui.render.numbers import score
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.side_by_side.screen import Rollouts, SideBySideScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.row_list import RowList


class _Visit(NamedTuple):
    """The task's rollouts in one step."""

    step: int
    rows: tuple[Row, ...]

    @property
    def reward(self) -> float | None:
        return mean([row.score for row in self.rows if row.score is not None])

    @property
    def length(self) -> float | None:
        return mean([row.tally.output_tokens for row in self.rows if row.tally.output_tokens])


class TaskStepsScreen(RunScreen):
    BINDINGS = [
        bind("escape,h,left", "dismiss", "Back", name="back"),
        bind("space", "baseline", "Make this step the one that others are read beside"),
    ]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = """
    TaskStepsScreen #charts { height: 40%; }
    TaskStepsScreen RowList { height: 1fr; }
    """

    def __init__(self, watched: Watched, row: Row) -> None:
        super().__init__(watched)
        self._row = row
        self._seen: object = None
        self._baseline: int | None = None
        self._visits: RowList[_Visit] = RowList(self._line, "It has not finished in any step.")
        prompt = Gists(watched.reader).task(row)
        heads = f"{'step':>8} {'reward':>7} {'tokens':>7}  each rollout"
        self._bars = [
            Bar(lambda width: [title_line(watched.reader, f"Task {row.task}", width)], paper="bar"),
            Bar(lambda _width: [[(f" {prompt}", "dim")]]),
            Bar(self._charts, id="charts"),
            Bar(lambda _width: [[(heads, "dim")]], paper="bar"),
            self.footer(),
        ]

    def compose(self) -> ComposeResult:
        yield from (*self._bars[:-1], self._visits, self._bars[-1])

    def on_mount(self) -> None:
        self.tick()

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "beside step A"), ("baseline", "make it A"), ("dismiss", "back"))

    def tick(self) -> None:
        store, own = self.watched.store, self._row
        if (seen := (store.totals.episodes, len(store.annotated))) != self._seen:
            self._seen, steps = seen, defaultdict(list)
            for row in [row for row in store.rows if row.task == own.task and row.is_finished]:
                is_same = row.cohort and own.cohort and row.cohort[:2] == own.cohort[:2]
                if is_same and row.cohort and row.cohort.step is not None:
                    steps[row.cohort.step].append(row)
            visits = [_Visit(step, tuple(steps[step])) for step in sorted(steps)]
            self._visits.show(visits, self._visits.item or next(reversed(visits), None))
        self._redraw()

    @on(RowList.Moved)
    def _redraw(self) -> None:
        for bar in self._bars:
            bar.redraw()

    @property
    def _early(self) -> _Visit:
        visits = self._visits.items
        return next((each for each in visits if each.step == self._baseline), visits[0])

    def _line(self, visit: _Visit, _width: int) -> Line:
        figures = (
            f"{visit.step:>6} {score(visit.reward):>7} {value_text(visit.length, 'amount'):>7}"
        )
        line: Line = [("A" if visit == self._early else " ", "key"), (figures, "")]
        for row in visit.rows:
            glyph, ink = episode_mark(self.watched.store, row)
            line += [(f"  {glyph} ", ink), (score(row.score), "dim")]
        return line

    def _charts(self, width: int) -> list[Line]:
        if (chosen := self._visits.item) is None:
            return []
        visits, series = self._visits.items, partial(Series, "", "", "")
        rewards = [Point(v.step, v.reward, 1) for v in visits if v.reward is not None]
        lengths = [Point(v.step, v.length, 1) for v in visits if v.length is not None]
        charts = [
            Chart("reward", "score", [series(rewards)] if rewards else []),
            Chart("output_tokens", "amount", [series(lengths)] if lengths else []),
        ]
        view = View(Axis("step"), visits[0].step, visits[-1].step, Legend(charts))
        height = self.query_one("#charts").size.height
        sizes = zip(charts, shares(width, len(charts)), strict=True)
        plots = (Plot(chart, view, cells, height) for chart, cells in sizes)
        return side_by_side([plot.lines((chosen.step, chosen.step)) for plot in plots])

    def action_baseline(self) -> None:
        if visit := self._visits.item:
            self._baseline = visit.step
            self._visits.refresh()

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        visits, chosen = self._visits.items, self._visits.item
        if chosen is None or not visits[1:]:
            tell(self.app, "This task has been in only one step.")
            return
        if chosen == self._early:
            chosen = visits[0] if chosen == visits[-1] else visits[-1]
        pair = sorted((self._early, chosen), key=lambda visit: visit.step)
        sides = (Rollouts(self.watched, [*each.rows], f"step {each.step}") for each in pair)
        self.app.push_screen(SideBySideScreen(*sides))
