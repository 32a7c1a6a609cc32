"""The run's statistics. Choosing a line lists the episodes behind it."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine import jsonio
from vf_engine.read.analysis.figures import Overview
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS, overview_of
from vf_tui.keys import bind
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, fixed, heading, note
from vf_tui.render.overview import Choice, overview_sections, overview_text
from vf_tui.render.workers import WORKER_COLUMNS, blockers_text, worker_rows
from vf_tui.rest import Rest
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.job import Job
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import copy
from vf_tui.screens.parts.filtering import Filtering
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView


class OverviewScreen(RunScreen):
    BINDINGS = [
        *Filtering.BINDINGS,
        bind("escape,h,left,o", "dismiss", "Back", name="back"),
        bind("y", "copy", "Copy the overview"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = "OverviewScreen PageView { height: 1fr; }"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        watched.wants_measurements = True
        self._view = PageView()
        filtering = Filtering(self, results=self._view)
        self.filter_bar, self.parts = filtering.bar, [filtering]
        self._title = Bar(
            lambda width: [title_line(watched.reader, "Overview", width)], paper="bar"
        )
        self._figures: Overview | None = None
        self._job = Job(watched, Rest(times=6, at_least=1.0))
        settings = jsonio.pretty(watched.reader.settings())
        self._settings = heading("settings", "Settings", bodies.json_body(settings))
        if settings == "{}":
            self._settings = heading("settings", "Settings", None, "none are saved with this run")

    def compose(self) -> ComposeResult:
        yield from (self._title, self.filter_bar, self._view, self.footer())

    def on_mount(self) -> None:
        self.filter_bar.apply()

    def on_resize(self) -> None:
        self._show()

    def hints(self) -> Iterator[Hint]:
        yield from (("activate", "list these episodes"), ("dismiss", "back"), ("filter", "filter"))
        yield from (Filtering.STEP_HINT, Filtering.KIND_HINT)
        yield "copy", "copy"

    @property
    def is_busy(self) -> bool:
        return self._job.is_busy or super().is_busy

    def advance(self) -> None:
        super().advance()
        selection = self.watched.select()
        is_ready = self.watched.has_measurements and selection.is_ready
        if is_ready and self._job.advance(selection.text, selection.version, self._work):
            self._show()
        if not self._figures:
            self.tick()

    def tick(self) -> None:
        self.watched.select()
        if not self._figures:
            self._view.show([note("reading", self._job.problem or self.watched.reading_words())])
        self.filter_bar.redraw()
        self._title.redraw()

    def _work(self) -> Iterator[None]:
        yield from OVERVIEW_NEEDS.meet(self.watched.scope)
        self._figures = yield from overview_of(self.watched.selection.rows, self.watched.scope)

    def _show(self) -> None:
        if not self._figures:
            return
        blocks: list[Block] = []
        for title, remark, items in overview_sections(self._figures, self.size.width - 2):
            blocks.append(heading(title, title, None, remark))
            blocks += [
                Block((title, place), body=fixed([line]), gap=False, opens=choice)
                for place, (line, choice) in enumerate(items)
            ]
        if rows := worker_rows(self.watched.store):
            table, blockers = bodies.table(WORKER_COLUMNS, rows), blockers_text(self.watched.store)
            blocks.append(heading("workers", "Workers", table, blockers))
        self._view.show([*blocks, self._settings])

    @on(PageView.Opened)
    def _chosen(self, event: PageView.Opened) -> None:
        choice = event.target
        assert isinstance(choice, Choice)
        selection = self.watched.selection
        selection.add_terms(choice.filter)
        if choice.sort:
            selection.sort, selection.descending = choice.sort, choice.descending
        self.dismiss()

    def action_copy(self) -> None:
        if self._figures:
            copy(self.app, overview_text(self._figures), "the overview")
