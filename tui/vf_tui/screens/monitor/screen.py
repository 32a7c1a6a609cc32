"""The monitor: the run's figures, a row for each episode, and a preview of the selected one."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from textual import on
from textual.app import ComposeResult

from vf_engine.read.analysis.terms import spelled
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.activity import row_label
from vf_tui.render.blocks import note
from vf_tui.render.gists import Gists
from vf_tui.render.lines import Line, joined, ruled
from vf_tui.render.numbers import counted
from vf_tui.render.run_text import demo_source, summary_text
from vf_tui.screens.ask.part import Asking
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.sharing import copy, tell
from vf_tui.screens.episode.places import Place, latest_place, main_place, place_name
from vf_tui.screens.episode.reply.part import Replying
from vf_tui.screens.episode.screen import EpisodeScreen
from vf_tui.screens.episode.tabs.table import TABS
from vf_tui.screens.episode.tabs.transcript import Transcript
from vf_tui.screens.findings.screen import FindingsScreen
from vf_tui.screens.launch.loading import Opening
from vf_tui.screens.monitor.arranging import Arranging
from vf_tui.screens.monitor.header import Header
from vf_tui.screens.monitor.origins import Origins
from vf_tui.screens.monitor.rows import EpisodeTable
from vf_tui.screens.monitor.training import CurvesAsked, Training
from vf_tui.screens.overview.screen import OverviewScreen
from vf_tui.screens.parts.filtering import Filtering
from vf_tui.screens.parts.gists import GistsInView
from vf_tui.screens.parts.marking import Marking
from vf_tui.screens.parts.replaying import Replaying
from vf_tui.screens.parts.steering import Steering
from vf_tui.screens.search.screen import SearchScreen
from vf_tui.screens.side_by_side.screen import SideBySideScreen
from vf_tui.screens.tasks.screen import GroupsScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar, TallBar
from vf_tui.widgets.input_bar import InputBar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

_SHORT_LINES = 16
_LINES_FOR_A_PREVIEW = 14
_SMALL_RUN = 100
_NO_CALL = "No model call has reached the tap. A command's output is in the log."


class MonitorScreen(RunScreen):
    BINDINGS = [
        *Filtering.BINDINGS,
        *Steering.BINDINGS,
        *Marking.BINDINGS,
        *Replaying.BINDINGS,
        *Origins.BINDINGS,
        *Replying.BINDINGS,
        bind("escape,h,left", "back", "Clear the filter, or go back"),
        bind("l,right", "open", "Open the episode"),
        *(
            bind(tab.key, f"open('{name}')", tab.description, name=name)
            for name, tab in TABS.items()
        ),
        bind("c", "siblings", "Beside the task's other rollouts", name="compare"),
        bind("v", "toggle_preview", "Show or hide the preview"),
        *Arranging.BINDINGS,
        bind("y", "copy", "Copy the run's summary"),
        bind("f", "search", "Search every message"),
        bind("F", "findings", "Findings: what stands out"),
        *Asking.BINDINGS,
        *Training.BINDINGS,
        bind("t", "tasks", "Tasks, with the spread of their rewards"),
        bind("o", "overview", "Overview: statistics and settings"),
    ]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = """
    MonitorScreen RowList { height: 3fr; }
    MonitorScreen PageView { height: 2fr; }
    MonitorScreen.-no-preview .preview { display: none; }
    """
    OUTLASTS_ITS_RUN = True

    def __init__(
        self,
        watched: Watched,
        *,
        can_go_back: bool = False,
        opening: Opening | None = None,
        curves: CurvesAsked | None = None,
    ) -> None:
        super().__init__(watched)
        self._opening = opening
        self._has_opened = False
        self._kept: Row | None = None
        """The chosen episode of the replay that this one replaced, until it is listed again."""
        self._can_go_back = can_go_back
        self._header, self._gists = Header(watched), Gists(watched.reader)
        table = self._table = EpisodeTable(watched, self._gists)
        self.episodes: RowList[Row] = RowList(table.row)
        self._in_view = GistsInView(self._gists, watched, self.episodes, lambda row: [row])
        filtering = Filtering(self, results=self.episodes)
        self.filter_bar = filtering.bar
        self._steering = Steering(watched, self.selected_row)
        marking = Marking(self, self.selected_row, rows_to_export=lambda: self.episodes.items)
        self._replaying = Replaying(watched, self.selected_row)
        self._origins = Origins(watched, self.selected_row)
        self._replying = Replying(watched, self.selected_row)
        arranging = Arranging(self, self.filter_bar.apply)
        self._asking = Asking(watched, arranging.show_column)
        self.parts = [filtering, self._steering, marking, arranging, self._asking]
        self._training = Training(self, self.selected_row, curves)
        self.parts += [self._replaying, self._origins, self._replying, self._training]
        self._bars = [
            TallBar(self._header_lines),
            Bar(lambda width: [table.header(width - 2)], paper="bar"),
            Bar(self._preview_title, paper="bar").add_class("preview"),
            self.footer(),
        ]
        self._preview = PageView().add_class("preview")
        self._preview.can_focus = False
        self._transcript: Transcript | None = None
        self._wants_preview = True
        self._version = -1
        self._asked: Hashable = None
        self._has_chosen = False
        """Until the user moves, the cursor stays on the top row rather than on an episode."""

    def compose(self) -> ComposeResult:
        header, columns, preview_title, footer = self._bars
        yield from (header, self.filter_bar, columns, self.episodes)
        yield from (preview_title, self._preview, footer)

    def on_mount(self) -> None:
        self.tick()

    def on_resize(self) -> None:
        self._fit_list()
        self._update_preview()

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.filter_bar.apply)

    def on_unmount(self) -> None:
        self._asking.stop()
        if self.watched.replays:
            self.watched.replays.close()

    def _header_lines(self, width: int) -> list[Line]:
        lines = self._header.lines(width, is_short=self.app.size.height < _SHORT_LINES)
        return lines + self._asking.lines(width)

    @property
    def episode_on_screen(self) -> str | None:
        return row.id if (row := self.episodes.item) else None

    @property
    def is_busy(self) -> bool:
        return self._origins.is_loading or self._in_view.is_behind or super().is_busy

    def advance(self) -> None:
        super().advance()
        if self.is_mounted and self._in_view.advance():
            for bar in self._bars:
                bar.redraw()
        if self.is_mounted and self.is_active:
            self._origins.advance()
            self._bars[0].redraw()
            if not self._has_opened and self.episodes.items:
                self._has_opened = True
                self._open_first_view()
            is_touched = (
                self._has_chosen or self.watched.selection.text or self.filter_bar.is_editing
            )
            self._training.open_at_first(is_untouched=not is_touched)

    def _open_first_view(self) -> None:
        store, opening = self.watched.store, self._opening
        if (made := store.started.derivation) and made.kind == "fork":
            self.episodes.show(self.episodes.items, store.rows[0])
            self._origins.show_forks()
        elif opening and (rows := store.find(opening.episode)):
            self.episodes.show(self.episodes.items, rows[0])
            self.action_open(opening.tab)

    def start_over(self) -> None:
        is_kept = self.watched.replays and self._has_chosen
        self._kept = (self._kept or self.episodes.item) if is_kept else None
        self._has_chosen, self._version = bool(self._kept), -1
        self._table.start_over()
        if self.is_mounted:
            self.tick()

    def selected_row(self) -> Row | None:
        self._has_chosen = True
        return self.episodes.item

    def hints(self) -> Iterator[Hint]:
        store = self.watched.store
        yield from self._replying.hints()
        yield "choose", "open"
        yield from self._steering.urgent_hints()
        if self.watched.selection.text:
            yield "back", "clear"
        if demo_source(store) and not store.is_live:
            yield from self._replaying.hints()
        yield from self._training.hints()
        yield from self._origins.hints()
        yield "filter", "filter"
        yield from islice(self._steering.hints(), 1)
        yield from (("findings", "findings"), ("overview", "overview"))
        yield from (("tasks", "tasks"), ("search", "search"))

    def tick(self) -> None:
        selection = self.watched.select()
        if selection.version != self._version:
            asked = selection.text, selection.sort, selection.descending
            # A new question starts at the top, but taking a filter away keeps the place.
            if asked != self._asked and (selection.text or selection.sort):
                self._has_chosen = False
            self._version, self._asked = selection.version, asked
            is_tapped = self.watched.store.started.is_tapped
            none = _NO_CALL if is_tapped else "No episode is here yet."
            self.episodes.empty = "No episode matches." if selection.terms else none
            self.episodes.show(selection.rows, self._chosen_row(selection.rows))
            self._fit_list()
        self.filter_bar.redraw()
        self.episodes.refresh()
        self._update_preview()
        for bar in self._bars:
            bar.redraw()

    def _fit_list(self) -> None:
        """The preview takes the lines that a small run leaves, and none of a very short screen."""
        has_preview = self._wants_preview and self.app.size.height >= _LINES_FOR_A_PREVIEW
        self.set_class(not has_preview, "-no-preview")
        rows = len(self.watched.store.rows)
        is_small = rows < _SMALL_RUN and has_preview
        self.episodes.styles.max_height = max(3, rows) if is_small else None

    def _chosen_row(self, rows: Sequence[Row]) -> Row | None:
        if self._kept and (row := self.watched.counterpart(self._kept)) in rows:
            self._kept = None
            return row
        return self.episodes.item if self._has_chosen else None

    def _update_preview(self) -> None:
        row = self.episodes.item
        if row is None or self.has_class("-no-preview"):
            self._transcript = None
            self._preview.show([])
            return
        episode = self.watched.episode(row)
        locate = latest_place if row.status == "running" else main_place
        place = locate(episode.detail) if episode.is_caught_up else None
        if place is None:
            self._transcript = None
            waiting = (
                row.error
                or episode.detail.problem
                or ("Queued." if row.status == "queued" else "Nothing has been sent.")
            )
            self._preview.show(
                [note("none", waiting if episode.is_caught_up else "Loading…")], fresh=True
            )
            return
        if self._transcript is None or self._transcript.thread is not place.thread:
            self._transcript = Transcript(
                self.watched.store, row, episode.detail, place.thread, styled=False
            )
            self._preview.is_following = True
        self._preview.show(self._transcript.blocks())

    def _preview_title(self, width: int) -> list[Line]:
        row, transcript = self.episodes.item, self._transcript
        if row is None:
            return [ruled([], width)]
        name: Line = [(row_label(row), "strong")]
        if transcript and (place := place_name(Place(transcript.thread))) != "agent":
            name.append((f" {place}", "dim"))
        parts = [name]
        if replayed := row.tally.replayed_calls:
            parts.append([(f"{counted(replayed, 'call')} replayed", "accent")])
        if (gist := self._gists.known(row)) and gist.task:
            parts.append([(gist.task, "")])
        return [ruled(joined(parts), width)]

    @on(RowList.Moved)
    def _cursor_moved(self) -> None:
        self._has_chosen, self._kept = True, None
        self._update_preview()
        self._bars[2].redraw()
        if self._in_view.is_behind:
            self.wake()

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "back":
            return self._can_go_back or bool(self.watched.selection.text)
        return super().check_action(action, parameters)

    @on(InputBar.Stepped)
    def _stepped(self, event: InputBar.Stepped) -> None:
        self.episodes.action_move(event.rows)

    def action_findings(self) -> None:
        self.app.push_screen(FindingsScreen([self.watched], spelled(self.watched.selection.terms)))

    def action_search(self) -> None:
        self.app.push_screen(SearchScreen(self.watched))

    def action_tasks(self) -> None:
        self.app.push_screen(GroupsScreen(self.watched))

    def action_overview(self) -> None:
        self.app.push_screen(OverviewScreen(self.watched))

    def action_siblings(self) -> None:
        if row := self.selected_row():
            SideBySideScreen.of_episode(self.app, self.watched, row)

    def action_copy(self) -> None:
        reader = self.watched.reader
        summary = summary_text(reader.store, reader.shown, self.watched.now, reader)
        copy(self.app, summary, "the summary")

    def action_back(self) -> None:
        if self.watched.selection.text:
            self.watched.selection.text = ""
            self.filter_bar.apply()
            return
        self.watched.close()
        if self.watched.can_be_steered:
            tell(self.app, f"It goes on. Come back with: vf-tui {self.watched.reader.shown}")
        self.dismiss()

    def action_open(self, tab: str | None = None) -> None:
        if (row := self.selected_row()) is not None:
            tab = tab or ("request" if row.has_diverged else "transcript")
            self.app.push_screen(EpisodeScreen(self.watched, row, tab, self._step))

    def _step(self, step: int) -> Row | None:
        """The next or previous episode, with the cursor moved to it."""
        if self.watched.replays:
            self.tick()
        if 0 <= self.episodes.index + step < len(self.episodes.items):
            self.episodes.go_to(self.episodes.index + step)
            return self.episodes.item
        return None

    def action_toggle_preview(self) -> None:
        self._wants_preview = not self._wants_preview
        self._fit_list()
        self.tick()
