"""The monitor: the run's figures, a row for each episode, and a preview of the selected one."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine.store.rows import Row
from vf_tui.keys import bind
from vf_tui.screens.base import Hint
from vf_tui.screens.episode import EpisodeScreen
from vf_tui.screens.steering import SteeringScreen
from vf_tui.text.blocks import note
from vf_tui.text.lines import Line, width_of
from vf_tui.views.episode_rows import EpisodeTable, row_label
from vf_tui.views.places import Place, latest_place, main_place, place_name
from vf_tui.views.run_header import header_lines
from vf_tui.views.transcript import Transcript
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList


class MonitorScreen(SteeringScreen):
    BINDINGS = [
        bind("escape,h,left", "back", "Back to the browser"),
        bind("l,right", "open", "Open the episode"),
        bind("1", "open('transcript')", "Open its transcript"),
        bind("2", "open('request')", "Open its requests"),
        bind("3", "open('sampling')", "Open its sampling"),
        bind("4", "open('context')", "Open its context"),
        bind("5", "open('retries')", "Open its retries"),
        bind("6", "open('score')", "Open its score"),
        bind("v", "toggle_preview", "Show or hide the preview"),
    ]
    DEFAULT_CSS = """
    MonitorScreen #header { height: 4; }
    MonitorScreen RowList { height: 3fr; min-height: 3; }
    MonitorScreen PageView { height: 2fr; }
    MonitorScreen.-short #header { height: 3; }
    MonitorScreen.-no-preview .preview { display: none; }
    """
    VERTICAL_BREAKPOINTS = [(0, "-short"), (16, "-tall")]

    def __init__(self, watched: Watched, *, can_go_back: bool = False) -> None:
        super().__init__(watched)
        self._can_go_back = can_go_back
        table = EpisodeTable(watched.store)
        self.episodes: RowList[Row] = RowList(
            lambda row, width: table.row(row, watched.now, width), "No episode is here yet."
        )
        self._bars = [
            Bar(lambda width: header_lines(watched.reader, watched.now, width), id="header"),
            Bar(lambda width: [table.header(width - 2)], paper="bar"),
            Bar(self._preview_title).add_class("preview"),
            self.footer(),
        ]
        self._preview = PageView().add_class("preview")
        self._preview.can_focus = False
        self._transcript: Transcript | None = None
        self._order_version = -1
        self._has_chosen = False
        """Until the user moves, the cursor stays on the top row rather than on an episode."""

    def compose(self) -> ComposeResult:
        header, columns, preview_title, footer = self._bars
        yield from (header, columns, self.episodes, preview_title, self._preview, footer)

    def on_mount(self) -> None:
        self.tick()

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.tick)

    def selected_row(self) -> Row | None:
        self._has_chosen = True
        return self.episodes.item

    def hints(self) -> Iterator[Hint]:
        yield "choose", "open"
        yield "back", "runs"
        yield "app.quit", "quit"
        yield from self.steering_hints()
        yield "open('request')", "request"
        yield "open('sampling')", "sampling"
        yield "open('context')", "context"
        yield "open('retries')", "retries"
        yield "open('score')", "score"
        yield "log", "log"
        yield "toggle_preview", "preview"

    def tick(self) -> None:
        store = self.watched.store
        if store.order_version != self._order_version:
            self._order_version = store.order_version
            selected = self.episodes.item if self._has_chosen else None
            self.episodes.show(self.watched.ordered_rows(), selected)
        self.episodes.refresh()
        self._update_preview()
        for bar in self._bars:
            bar.redraw()

    def _update_preview(self) -> None:
        row = self.episodes.item
        if row is None or self.has_class("-no-preview"):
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
        title: Line = [("━ ", "faint"), (f"{row_label(row)} " if row else "", "strong")]
        if transcript:
            title.append((f"{place_name(Place(transcript.thread))} ", "dim"))
        return [[*title, ("━" * (width - width_of(title)), "faint")]]

    @on(RowList.Moved)
    def _cursor_moved(self) -> None:
        self._has_chosen = True
        self._update_preview()
        self._bars[2].redraw()

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or self._can_go_back

    def action_back(self) -> None:
        self.watched.reader.close()
        self.dismiss()

    def action_open(self, tab: str = "transcript") -> None:
        if (row := self.selected_row()) is not None:
            self.app.push_screen(EpisodeScreen(self.watched, row, tab, self._step))

    def _step(self, step: int) -> Row | None:
        """The next or previous episode, with the cursor moved to it."""
        if 0 <= self.episodes.index + step < len(self.episodes.items):
            self.episodes.go_to(self.episodes.index + step)
            return self.episodes.item
        return None

    def action_toggle_preview(self) -> None:
        self.toggle_class("-no-preview")
        self.tick()
