"""Curves of one run or several, with the first one's trends under them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from textual import on
from textual.app import ComposeResult

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.curves.kinds import NO_VARIANCE, Curve
from vf_engine.read.analysis.findings.leads import Finding
from vf_engine.read.analysis.terms import parse, spelled
from vf_engine.read.formats.base import names_in
from vf_engine.read.formats.opening import open_run
from vf_tui.keys import bind
from vf_tui.render.charts import axis_name, place_text
from vf_tui.render.export_choice import ExportChoice
from vf_tui.render.findings import filter_line, finding_line, findings_text
from vf_tui.render.lines import Line, fitting, spread, width_of
from vf_tui.render.numbers import counted
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.dialogs import Picker, TextDialog
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import copy, tell
from vf_tui.screens.curves.board import Board
from vf_tui.screens.curves.grid import ChartGrid
from vf_tui.screens.findings.screen import FindingsScreen
from vf_tui.screens.parts.exporting import Exporting, choice_where
from vf_tui.screens.parts.filtering import pick_field
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar, TallBar
from vf_tui.widgets.painter import painter_of

CompareSlices = Callable[[Watched, tuple[str, str], str], None]
_BEAT_SECONDS = 0.25
_MOST_NEIGHBOURS = 200
_MOST_LEGEND_LINES = 3


class CurvesScreen(RunScreen):
    """It lies over the run's monitor, which lists whatever it chooses."""

    BINDINGS = [
        bind("escape,H", "dismiss", "To the list of episodes", name="back"),
        bind("enter", "episodes", "List the episodes under the cursor", name="choose"),
        bind("n", "trend(1)", "Show the next trend", name="next-trend"),
        bind("N", "trend(-1)", "Show the previous trend", name="previous-trend"),
        bind("vertical_line", "add_curve", "Add a curve: a field, a filter or a trainer's metric"),
        bind("delete,backspace", "remove_curve", "Remove this curve"),
        bind("ampersand", "overlay", "Overlay another run, or take one away"),
        bind("c", "compare", "Compare the two ends of the range, task by task"),
        bind("slash", "where", "Only the episodes that pass a filter", name="filter"),
        bind("F", "findings", "Findings: what stands out"),
        *Exporting.BINDINGS,
        bind("y", "copy", "Copy the trends"),
    ]
    AUTO_FOCUS = "ChartGrid"

    def __init__(
        self, runs: list[Watched], compare: CompareSlices, names: list[str], where: str = ""
    ) -> None:
        super().__init__(runs[0])
        self._compare = compare
        self.grid = ChartGrid()
        self._board = Board(runs, self.grid.show, names)
        self._board.where = where
        self.parts = [Exporting(runs[0], self._to_export)]
        self._trend: str | None = None
        """The filter of the one that was last shown."""
        self._wanted: str | None = None
        """The curve to go to, once it is there."""
        self._bars = [
            Bar(lambda width: [title_line(self.watched.reader, "Curves", width)], paper="bar"),
            TallBar(self._status),
            TallBar(self._trend_lines),
            self.footer(),
        ]

    def compose(self) -> ComposeResult:
        title, status, trends, footer = self._bars
        yield from (title, status, self.grid, trends, footer)

    def on_screen_resume(self) -> None:
        # It looks for trends itself.
        self.watched.vigil.is_paused = True

    def on_screen_suspend(self) -> None:
        self.watched.vigil.is_paused = False

    def on_unmount(self) -> None:
        self.watched.vigil.is_paused = False
        for run in self._board.runs[1:]:
            run.close()

    def hints(self) -> Iterator[Hint]:
        yield "episodes", "episodes"
        if self._board.trends:
            yield "trend(1)", "trend"
        if self._trend:
            yield "export", "share"
        if self.grid.has_range:
            yield from (("compare", "compare ends"), ("zoom", "zoom"))
        yield from (("cursor(-1)|cursor(1)", axis_name(self.grid.axis)), ("dismiss", "list"))
        yield from (("chart(1)", "chart"), ("range", "range"), ("add_curve", "add a curve"))

    @property
    def is_busy(self) -> bool:
        return self._board.is_busy or super().is_busy

    @property
    def beat_seconds(self) -> float:
        is_live = any(run.store.is_live for run in self._board.runs)
        return _BEAT_SECONDS if is_live else super().beat_seconds

    def advance(self) -> None:
        if not self._board.is_sketching:
            super().advance()
        self._board.advance()
        if self._wanted in (names := [chart.name for chart in self.grid.charts]):
            self.grid.index, self._wanted = names.index(self._wanted), None
            self.grid.redraw()
        self._redraw()

    @on(ChartGrid.Moved)
    def _redraw(self) -> None:
        for bar in self._bars:
            bar.redraw()

    def _status(self, width: int) -> list[Line]:
        grid, board = self.grid, self._board
        place = "nothing has finished"
        if chosen := grid.chosen:
            ends = " to ".join(dict.fromkeys(place_text(grid.axis, each) for each in chosen))
            place = f"{axis_name(grid.axis)} {ends}" + (", the latest" if grid.is_following else "")
        reading = f"reading, {len(self.watched.store.rows):,} so far" if board.is_loading else ""
        if board.is_sketch:
            reading = f"rough, from its index; {reading}"
        damage, hidden = len(self.watched.reader.damage), grid.hidden_charts
        notes = (
            (0, place if chosen or not board.is_busy else "", "strong"),
            (0, reading, "warn"),
            (1, f"where {board.where}" if board.where else "", "warn"),
            (1, f"smoothed over {grid.smoothing}" if grid.smoothing > 1 else "", "dim"),
            (1, "zoomed" if grid.zoomed else "", "dim"),
            (2, counted(hidden, "more chart") if hidden else "", "dim"),
            (0, f"{counted(damage, 'line')} skipped" if damage else "", "bad"),
        )
        left = fitting([(rank, [(text, ink)]) for rank, text, ink in notes if text], width - 2)
        legend = grid.legend.lines(width - 1)
        if legend[1:] or width_of(left) + width_of(legend[0]) + 3 > width:
            return [[(" ", ""), *line] for line in (left, *legend[:_MOST_LEGEND_LINES])]
        return [spread([(" ", ""), *left], legend[0], width)]

    def _trend_lines(self, width: int) -> list[Line]:
        trends = self._board.trends
        if not self.watched.store.has_steps:
            return []
        if problem := self._board.trend_problem:
            return [[(f" {problem}", "bad")]]
        if not trends:
            words = "Looking for trends…" if trends is None else "No trend stands out from chance."
            return [[(f" {words}", "dim")]]
        room = max(1, min(len(trends), self.app.size.height // 8))
        at = self._trend_index
        start = max(0, min(at or 0, len(trends) - room))
        lines: list[Line] = []
        for place, trend in list(enumerate(trends))[start : start + room]:
            if place != at:
                lines.append([(" ! ", "warn"), *finding_line(trend)])
                continue
            wrap, cells = painter_of(self.app).wrap, max(8, width - 4)
            rows = [*wrap(finding_line(trend), cells), *wrap(filter_line(trend), cells)[:2]]
            lines += [
                [("▌", "live"), ("  " if n else "! ", "warn"), *row] for n, row in enumerate(rows)
            ]
        if more := len(trends) - room:
            lines[-1] = spread(lines[-1], [(f" +{more} more ", "warn")], width)
        return lines

    @property
    def _trend_index(self) -> int | None:
        found = (
            at for at, each in enumerate(self._board.trends or ()) if each.filter == self._trend
        )
        return next(found, None)

    def action_trend(self, step: int) -> None:
        if not (trends := self._board.trends):
            return
        at = self._trend_index
        trend: Finding = trends[(min(0, step) if at is None else at + step) % len(trends)]
        assert trend.curve is not None and trend.onset is not None
        self._trend = trend.filter
        self.grid.choose_from(trend.onset)
        self._add(trend.curve, for_good=False)

    def _add(self, name: str, *, for_good: bool = True) -> None:
        names = self._board.names
        if name not in names:
            self._board.choose([names[0], name, *names[1:]], for_good=for_good)
        self._board.wanted.add(name)
        self._wanted = name
        self.wake()

    def action_add_curve(self) -> None:
        logged = {name for run in self._board.runs for name in run.reader.trainer.metrics}

        def take(name: str) -> None:
            try:
                if name not in logged:
                    _ = Curve.named(name).needs
            except InputError as error:
                tell(self.app, str(error), failed=True)
            else:
                self._add(name)

        last = {NO_VARIANCE: "the share of groups whose rewards are all equal"}
        pick_field(self, "curve", take, last=last | dict.fromkeys(sorted(logged), "the trainer's"))

    def action_remove_curve(self) -> None:
        """Taking away the last one brings back the usual ones."""
        if chart := self.grid.chart:
            self._board.choose([name for name in self._board.names if name != chart.name])
            self.wake()

    def action_episodes(self) -> None:
        if (chosen := self.grid.chosen) and (chart := self.grid.chart):
            parts = (self._board.where, self.grid.axis.filter(*chosen), spelled(chart.terms))
            self.watched.selection.text = " ".join(filter(None, parts))
            self.dismiss()

    def action_compare(self) -> None:
        chosen, axis = self.grid.chosen, self.grid.axis
        if not chosen or chosen[0] == chosen[1]:
            tell(self.app, "Choose a range first: its two ends are compared.")
            return
        first, last = (axis.filter(place, place) for place in chosen)
        self._compare(self.watched, (first, last), self._board.where)

    def action_where(self) -> None:
        def entered(text: str | None) -> None:
            if text is not None:
                self._board.where = text.strip()
                self.wake()

        def check(text: str) -> None:
            filters.needs(parse(text))

        hint = "such as env:NAME · empty for every episode"
        self.app.push_screen(TextDialog("filter", self._board.where, hint, check), entered)

    def action_overlay(self) -> None:
        board, own = self._board, self.watched.reader.path.absolute()
        shown = {str(run.reader.path): run for run in board.runs[1:]}
        beside = [own.parent / name for name in sorted(names_in(own.parent))[:_MOST_NEIGHBOURS]]
        folder = self.watched.reader.path.parent
        choices = {str(folder / path.name): "" for path in beside if path != own and path.is_dir()}
        choices |= dict.fromkeys(shown, "on screen: take it away")

        def chosen(typed: str | None) -> None:
            if typed in shown:
                board.overlay([run for run in board.runs if run is not shown[typed]])
                shown[typed].close()
            elif typed:
                try:
                    other = Watched(open_run(Path(typed).expanduser()), self.watched.clock)
                except InputError as error:
                    tell(self.app, str(error), failed=True)
                    return
                board.overlay([*board.runs, other])
            self.wake()

        self.app.push_screen(Picker("overlay", lambda: choices, takes_any_text=True), chosen)

    def action_findings(self) -> None:
        """In this screen's place, so that a finding is listed by the monitor."""
        self.app.switch_screen(FindingsScreen([self.watched], self._board.where))

    def _to_export(self) -> ExportChoice:
        """The charts, with the episodes of the trend that was last shown."""
        choice = choice_where(self.watched, self._trend or self._board.where)
        return replace(choice, curves=[chart.name for chart in self.grid.charts])

    def action_copy(self) -> None:
        copy(self.app, findings_text(self._board.trends or ()), "the trends")
