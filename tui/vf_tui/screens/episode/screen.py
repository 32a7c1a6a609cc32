"""One episode: its tree beside a tab."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message

from vf_engine.read.analysis.labels import Quote
from vf_engine.read.analysis.patterns import Pattern, escaped
from vf_engine.read.store.recorded import RecordedRequest
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.gists import Gists
from vf_tui.render.lines import Line
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.episode.forking import Forking
from vf_tui.screens.episode.header import episode_title, tab_buttons
from vf_tui.screens.episode.hints import reading_hints
from vf_tui.screens.episode.places import Place, request_at
from vf_tui.screens.episode.reply.part import Replying
from vf_tui.screens.episode.reviewing import Reviewing
from vf_tui.screens.episode.selection import Selection
from vf_tui.screens.episode.sharing import Sharing
from vf_tui.screens.episode.skimming import Skimming
from vf_tui.screens.episode.tabs.tab import Tab, TranscriptLayout
from vf_tui.screens.episode.tabs.table import TABS, TRANSCRIPT, EpisodePages
from vf_tui.screens.episode.tabs.transcript import turn_key
from vf_tui.screens.episode.tree_pane import TreePane
from vf_tui.screens.episode.turning import Turning
from vf_tui.screens.parts.marking import Marking
from vf_tui.screens.parts.replaying import Replaying
from vf_tui.screens.parts.steering import Steering
from vf_tui.screens.tokens.screen import TokensScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar, ButtonBar
from vf_tui.widgets.find_bar import FindBar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

_QUOTED_WORDS = 8


@dataclass
class SiblingsAsked(Message):
    """The app is to show the episode beside another rollout of its task."""

    watched: Watched
    row: Row


class EpisodeScreen(RunScreen):
    BINDINGS = [
        *Steering.BINDINGS,
        *Marking.BINDINGS,
        *Sharing.BINDINGS,
        *Replaying.BINDINGS,
        *Forking.BINDINGS,
        *Replying.BINDINGS,
        *TreePane.BINDINGS,
        *Turning.BINDINGS,
        *Skimming.BINDINGS,
        *Reviewing.BINDINGS,
        *(
            bind(tab.key, f"tab('{name}')", tab.description, name=name)
            for name, tab in TABS.items()
        ),
        bind("escape", "back", "Back"),
        bind("n", "episode(1)", "Next episode; while finding, next match", name="next-episode"),
        bind("p", "episode(-1)", "Previous episode", name="previous-episode"),
        bind("slash", "find", "Find in the tab"),
        bind("N", "previous_match", "Previous match"),
        bind("c", "compare", "Beside the other rollouts"),
        bind("number_sign", "tokens", "Token by token, with logprobs"),
    ]
    AUTO_FOCUS = "PageView"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (76, "-medium"), (150, "-wide")]
    DEFAULT_CSS = """
    EpisodeScreen RowList { width: 32; height: 1fr; border-right: vkey $foreground 15%; }
    EpisodeScreen.-narrow RowList { width: 22; }
    EpisodeScreen.-wide RowList { width: 46; }
    EpisodeScreen PageView { width: 1fr; height: 1fr; }
    """

    def __init__(
        self, watched: Watched, row: Row, tab: str, step: Callable[[int], Row | None]
    ) -> None:
        """`tab` is a name in `TABS`, and `step` gives the next (1) or previous (-1) episode."""
        super().__init__(watched)
        self._step = step
        self._gists = Gists(watched.reader)
        self.tab = TABS[tab]
        self._transcript_layout = TranscriptLayout()
        self.view = PageView()
        self._tree = TreePane(watched, self.view)
        self._find = FindBar(self.view)
        self._sought: tuple[Pattern, int] | None = None
        self._bars = [
            Bar(self._title),
            ButtonBar(lambda width: tab_buttons(self.tab.name, self.row, width)),
            self.footer(),
        ]
        sharing = Sharing(watched, self)
        self._replaying = Replaying(watched, lambda: self.row, open_tab=lambda: self.tab.name)
        self._replying = Replying(watched, lambda: self.row)
        self._reviewing = Reviewing(self, self.view, lambda: self.row)
        self._forking = Forking(watched, self, self._request_in_view, sharing.action_copy_curl)
        self.parts = [
            Steering(watched, selected_row=lambda: self.row, is_in_episode=True),
            Marking(self, selected_row=lambda: self.row, rows_to_export=lambda: [self.row]),
            Turning(watched, self, self._select),
            Skimming(watched, lambda: self._pages.episode, self._show_in_transcript),
            *(sharing, self._replaying, self._replying, self._reviewing, self._forking, self._tree),
        ]
        self._load(row)

    def _load(self, row: Row) -> None:
        self.row, self._task_words = row, self._gists.task(row)
        self.detail = self.watched.episode(row).detail
        self._pages = EpisodePages(self.watched.store, row, self.detail)
        episode = self._pages.episode
        episode.layout, episode.labels = self._transcript_layout, self.watched.labels
        self._tree.load(episode)
        self._selection = Selection(follows_work=row.status in ("queued", "running"))
        self._came_from: tuple[Tab, Hashable] | None = None
        self.view.page.folds.clear()
        self.view.is_following = False

    def compose(self) -> ComposeResult:
        title, tabs, footer = self._bars
        yield from (title, tabs, Horizontal(self._tree.nodes, self.view), self._find, footer)

    def on_mount(self) -> None:
        self.tick()

    def on_resize(self) -> None:
        self._tree.show_or_hide()

    def on_descendant_focus(self) -> None:
        self._tree.show_or_hide()
        self._bars[0].redraw()

    @property
    def episode_on_screen(self) -> str:
        return self.row.id

    @property
    def place(self) -> Place | None:
        return self._selection.place

    @place.setter
    def place(self, place: Place | None) -> None:
        self._selection.place = place

    def start_over(self) -> None:
        if row := self.watched.counterpart(self.row):
            self.row = row
            self._selection.expect_new_replay()

    def _title(self, width: int) -> list[Line]:
        place = self.place if self.tab is TRANSCRIPT and not self._tree.nodes.display else None
        return [episode_title(self.watched, self.row, self._task_words, place, width)]

    @property
    def request(self) -> RecordedRequest | None:
        return request_at(self.place)

    def seek(self, pattern: Pattern, message: int) -> None:
        """Once it has loaded, go to the pattern in that message."""
        self._sought, self._selection.follows_work = (pattern, message), False

    def _go_to_match(self, pattern: Pattern, message: int) -> None:
        self._transcript_layout.is_brief = False
        if holder := self.detail.holder(message):
            self._select(Place(*holder))
        if block := next((b for b in self.view.page.blocks if b.message == message), None):
            self.view.reveal(block.key)
        self._find.use(pattern)

    def hints(self) -> Iterator[Hint]:
        block = self.view.block
        if not (block and isinstance(block.opens, RecordedRequest)):
            yield from self._replying.hints()
        yield "back", "back"
        if self.tab is TRANSCRIPT:
            yield from self._reviewing.hints()
        yield from reading_hints(self._pages.episode, self.tab, block)
        if not self._tree.nodes.display and len(self._tree.nodes.items) > 2:
            yield "switch_pane", "tree"
        if not self._find.is_active:
            yield "episode(1)|episode(-1)", "episode"
        if self.tab.has_tree:
            yield from self._forking.hints()
        yield from self._replaying.hints()
        yield "find", "find"

    def tick(self) -> None:
        episode, selection = self.watched.episode(self.row), self._selection
        has_ended = self.row.status not in ("queued", "running") and episode.is_caught_up
        if selection.waits_for_new_replay(has_ended=has_ended):
            self._bars[0].redraw()
            return
        if episode.detail is not self.detail:
            self.detail = episode.detail
            self._pages.replace(self.row, self.detail)
            selection.carry_over(self.detail)
        selection.update(self.detail, is_loaded=episode.is_caught_up, has_ended=has_ended)
        self._tree.update(self.place, goes_with_tab=self.tab.has_tree)
        update = self._pages.update(
            self.tab.name, self.place, is_loaded=episode.is_caught_up, now=self.watched.now
        )
        if update:
            blocks, is_new_page = update
            self.view.show(blocks, fresh=is_new_page)
            if is_new_page:
                self.view.is_following = selection.follows_work and self.tab is TRANSCRIPT
                if not selection.follows_work:
                    self._reveal_turn()
        for bar in self._bars:
            bar.redraw()
        if self._sought and episode.is_caught_up:
            self.call_after_refresh(self._go_to_match, *self._sought)
            self._sought = None

    def _reveal_turn(self) -> None:
        if self.tab is TRANSCRIPT and self.place:
            if self.place.request:
                request = self.place.request
                stretch = self._pages.episode.summaries.repeats(request.thread).get(request, [])
                # With one line a turn, the first of some repeats stands for them all.
                for each in (*stretch[:1], request):
                    self.view.reveal(turn_key(each))
            elif self.view.page.blocks:
                self.view.reveal(self.view.page.blocks[0].key)

    def _select(self, place: Place, *, unfold: bool = True) -> None:
        self._selection.move_to(place)
        if unfold:
            self._tree.reveal(place)
        self.tick()
        self._reveal_turn()

    def _show_in_transcript(self, place: Place | None) -> None:
        self.tab = TRANSCRIPT
        if place:
            self._select(place)
        else:
            self.tick()

    @on(RowList.Moved)
    def _tree_moved(self) -> None:
        if (node := self._tree.nodes.item) and node.place:
            self._select(node.place, unfold=False)

    @on(RowList.Chosen)
    def _tree_chosen(self) -> None:
        self._tree.choose()

    @on(PageView.Moved)
    def _view_moved(self) -> None:
        if self.tab is not TRANSCRIPT:
            return
        self._selection.follows_work = self.view.is_following and self.row.status == "running"
        self._select_turn_at_cursor()
        for bar in self._bars:
            bar.redraw()

    def _select_turn_at_cursor(self) -> None:
        if (block := self.view.block) and isinstance(request := block.about, RecordedRequest):
            self.place = Place(request.thread, request)
            self._tree.reveal(self.place)

    @on(PageView.Opened)
    def _link_followed(self, event: PageView.Opened) -> None:
        if isinstance(event.target, RecordedRequest):
            self._replying.action_reply(event.target.event.request)
            return
        if isinstance(quote := event.target, Quote) and quote.message is not None:
            words = map(escaped, quote.text.split()[:_QUOTED_WORDS])
            self._go_to_match(Pattern(r"\s+".join(words)), quote.message)
            return
        assert isinstance(event.target, Place)
        self._transcript_layout.is_brief = False
        if self.tab is not TRANSCRIPT and self.view.block:
            self._came_from = self.tab, self.view.block.key
            self.tab = TRANSCRIPT
        self._select(event.target)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "previous_match":
            return self._find.is_active
        return super().check_action(action, parameters)

    def action_back(self) -> None:
        if self._find.is_active:
            self._find.use(None)
            return
        if self._came_from is None:
            self.dismiss()
            return
        tab, key = self._came_from
        self._show_tab(tab)
        self.view.reveal(key)

    def action_tab(self, name: str) -> None:
        self._show_tab(TABS[name])

    def _request_in_view(self) -> RecordedRequest | None:
        in_view = [block.about for block in self.view.in_view]
        if self.tab is TRANSCRIPT and self.request not in in_view:
            self._select_turn_at_cursor()
        return self.request

    def _show_tab(self, tab: Tab) -> None:
        if tab.has_page_per_request:
            self._request_in_view()
            # A request that kept changing under the reader could not be read.
            self._selection.follows_work = False
        self.tab, self._came_from = tab, None
        if not tab.has_tree:
            self.view.focus()
        self.tick()

    def action_episode(self, step: int) -> None:
        if self._find.is_active and step > 0:
            self._find.step(1)
        elif row := self._step(step):
            self._load(row)
            self.tick()

    def action_find(self) -> None:
        self._find.edit()

    def action_previous_match(self) -> None:
        self._find.step(-1)

    def action_tokens(self) -> None:
        request = self._request_in_view()
        message = next(iter(request.outputs), None) if request else None
        self.app.push_screen(TokensScreen(self.watched, self.row, message))

    def action_compare(self) -> None:
        self.post_message(SiblingsAsked(self.watched, self.row))
