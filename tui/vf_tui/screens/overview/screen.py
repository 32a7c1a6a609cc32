"""The run's statistics as a dashboard. Choosing a bar lists the episodes behind it."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine import jsonio
from vf_engine.jsonio import Json
from vf_engine.read.analysis.figures import Overview
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS, overview_of
from vf_tui.keys import bind
from vf_tui.render.lines import Line, fitting, spread
from vf_tui.render.numbers import counted
from vf_tui.render.overview import overview_panels, overview_text
from vf_tui.render.panels import Entry, Panel
from vf_tui.render.workers_panel import workers_panel
from vf_tui.rest import Rest
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.job import Job
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import copy
from vf_tui.screens.overview.dashboard import Dashboard
from vf_tui.screens.overview.settings import SettingsScreen
from vf_tui.screens.parts.exporting import Exporting
from vf_tui.screens.parts.filtering import Filtering
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar

_SETTINGS = "Settings"
_TELLING_SETTINGS = ("sampling", "max_turns", "rollouts", "args")
_MOST_SETTINGS = 6
_LONGEST_SETTING = 34


class OverviewScreen(RunScreen):
    BINDINGS = [
        *Filtering.BINDINGS,
        *Exporting.BINDINGS,
        bind("escape,o", "dismiss", "Back", name="back"),
        bind("dollar_sign", "settings", "Show the run's settings"),
        bind("y", "copy", "Copy the overview"),
    ]
    AUTO_FOCUS = "Dashboard"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        watched.wants_measurements = True
        self.dashboard = Dashboard()
        filtering = Filtering(self, results=self.dashboard)
        self.filter_bar, self.parts = filtering.bar, [filtering, Exporting(watched)]
        self._bars = [
            Bar(lambda width: [title_line(watched.reader, "Overview", width)], paper="bar"),
            Bar(self._under_cursor),
            self.footer(),
        ]
        self._figures: Overview | None = None
        self._job = Job(watched, Rest(times=6, at_least=1.0))
        self._settings = _settings_panel(watched.reader.settings())

    def compose(self) -> ComposeResult:
        title, *below = self._bars
        yield from (title, self.filter_bar, self.dashboard, *below)

    def on_mount(self) -> None:
        self.filter_bar.apply()

    def hints(self) -> Iterator[Hint]:
        if stop := self.dashboard.stop:
            if stop.box.panel.title == _SETTINGS:
                yield "choose", "all settings"
            elif stop.spot.entry.choice:
                yield "choose", "episodes"
            yield "panel(1)", "panel"
        yield from (("dismiss", "back"), ("filter", "filter"), ("export", "share"))
        yield Filtering.STEP_HINT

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
            self.dashboard.notice = [(self._job.problem or self.watched.reading_words(), "dim")]
            self.dashboard.redraw()
        self.filter_bar.redraw()
        self._redraw()

    @on(Dashboard.Moved)
    def _redraw(self) -> None:
        for bar in self._bars:
            bar.redraw()

    def _work(self) -> Iterator[None]:
        yield from OVERVIEW_NEEDS.meet(self.watched.scope)
        self._figures = yield from overview_of(self.watched.selection.rows, self.watched.scope)

    def _show(self) -> None:
        if self._figures:
            panels = overview_panels(self._figures)
            extra = workers_panel(self.watched.store), self._settings
            self.dashboard.show([*panels, *(each for each in extra if each.entries)])

    def _under_cursor(self, width: int) -> list[Line]:
        """A bar's figures, which a chart has no room for, and the filter that it stands for."""
        if (stop := self.dashboard.stop) is None:
            return []
        entry, parts = stop.spot.entry, list[tuple[int, Line]]()
        if stop.spot.is_upright:
            parts.append((0, [(entry.name, "strong")]))
            for head, cell in zip(stop.box.panel.heads, entry.cells, strict=True):
                parts.append((1, [(f"{head} ", "dim"), (cell, "")]))
        if entry.choice:
            parts.append((2, [("filter ", "dim"), (entry.choice.filter, "accent")]))
        below = self.dashboard.panels_below
        more = f" ↓ {counted(below, 'more panel')} " if below else ""
        return [spread([(" ", ""), *fitting(parts, width - len(more) - 1)], [(more, "dim")], width)]

    @on(Dashboard.Chosen)
    def _chosen(self) -> None:
        if (stop := self.dashboard.stop) is None:
            return
        if stop.box.panel.title == _SETTINGS:
            self.action_settings()
        elif choice := stop.spot.entry.choice:
            selection = self.watched.selection
            selection.add_terms(choice.filter)
            if choice.sort:
                selection.sort, selection.descending = choice.sort, choice.descending
            self.dismiss()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "settings":
            return bool(self._settings.entries)
        return super().check_action(action, parameters)

    def action_settings(self) -> None:
        self.app.push_screen(SettingsScreen(self.watched))

    def action_copy(self) -> None:
        if self._figures:
            copy(self.app, overview_text(self._figures), "the overview")


def _settings_panel(settings: Json) -> Panel:
    """A few short ones, those first that most often explain a result."""
    every = jsonio.dotted(settings)
    texts = {key: jsonio.inline(value).strip('"') for key, value in every.items()}
    short = [
        key
        for key, text in texts.items()
        if every[key] != [] and len(key + text) < _LONGEST_SETTING
    ]
    short.sort(key=lambda key: ([word not in key for word in _TELLING_SETTINGS], key.count(".")))
    entries = [Entry(key, [texts[key]], ink="dim") for key in short[:_MOST_SETTINGS]]
    if more := len(every) - len(entries):
        entries.append(Entry("…", [f"{more:,} more"], ink="dim"))
    return Panel(_SETTINGS, entries)
