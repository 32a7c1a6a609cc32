"""One episode: its tree beside a tab."""

from collections.abc import Callable, Hashable, Iterator
from time import monotonic

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from vf_engine.read.analysis.labels import Quote
from vf_engine.read.analysis.patterns import Pattern, escaped
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedRequest
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.lines import Line
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.episode.forking import Forking
from vf_tui.screens.episode.header import episode_title, tab_buttons
from vf_tui.screens.episode.places import (
    Place,
    latest_place,
    main_place,
    place_at,
    request_at,
    same_place,
)
from vf_tui.screens.episode.reply.part import Replying
from vf_tui.screens.episode.reviewing import Reviewing
from vf_tui.screens.episode.sharing import Sharing
from vf_tui.screens.episode.skimming import Skimming
from vf_tui.screens.episode.tabs.tab import Tab, TranscriptLayout
from vf_tui.screens.episode.tabs.table import TABS, EpisodePages
from vf_tui.screens.episode.tabs.transcript import compaction_key, turn_key
from vf_tui.screens.episode.tree import EpisodeTree, Node
from vf_tui.screens.episode.tree_keys import TreeKeys
from vf_tui.screens.episode.turning import Turning
from vf_tui.screens.parts.marking import Marking
from vf_tui.screens.parts.replaying import Replaying
from vf_tui.screens.parts.steering import Steering
from vf_tui.screens.side_by_side.screen import SideBySideScreen
from vf_tui.screens.tokens.screen import TokensScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar, ButtonBar
from vf_tui.widgets.find_bar import FindBar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

_TRANSCRIPT = TABS["transcript"]
"""Links lead to it, and its cursor moves the selection."""
_QUOTED_WORDS = 8
_STAY_SECONDS = 1.0
"""How long the last replay's page is kept for the next to finish, so that it doesn't flicker."""


class EpisodeScreen(RunScreen):
    BINDINGS = [
        *Steering.BINDINGS,
        *Marking.BINDINGS,
        *Sharing.BINDINGS,
        *Replaying.BINDINGS,
        *Forking.BINDINGS,
        *Replying.BINDINGS,
        bind("escape", "back", "Back"),
        *(
            bind(tab.key, f"tab('{name}')", f"{tab.title} tab", name=name)
            for name, tab in TABS.items()
        ),
        *TreeKeys.BINDINGS,
        *Turning.BINDINGS,
        *Skimming.BINDINGS,
        *Reviewing.BINDINGS,
        bind("c", "compare", "Beside the task's other rollouts"),
        bind("percent_sign", "compaction", "Next compaction"),
        bind("n", "episode(1)", "Next episode; while finding, next match", name="next-episode"),
        bind("p", "episode(-1)", "Previous episode", name="previous-episode"),
        bind("slash", "find", "Find in the tab"),
        bind("N", "previous_match", "Previous match"),
        bind("m", "markdown", "Render Markdown and code"),
        bind("number_sign", "tokens", "Token by token, with logprobs"),
        bind("v", "tree", "Show or hide the tree"),
    ]
    AUTO_FOCUS = "PageView"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (76, "-medium"), (120, "-wide"), (150, "-widest")]
    DEFAULT_CSS = """
    EpisodeScreen RowList { width: 23; height: 1fr; border-right: vkey $foreground 15%; }
    EpisodeScreen.-narrow RowList { width: 18; }
    EpisodeScreen.-wide RowList { width: 32; }
    EpisodeScreen.-widest RowList { width: 44; }
    EpisodeScreen PageView { width: 1fr; height: 1fr; }
    """

    def __init__(
        self, watched: Watched, row: Row, tab: str, step: Callable[[int], Row | None]
    ) -> None:
        """`tab` is a name in `TABS`, and `step` gives the next (1) or previous (-1) episode."""
        super().__init__(watched)
        self._step = step
        self.tab = TABS[tab]
        self._styled = False
        self._transcript_layout = TranscriptLayout()
        self._wants_tree = True
        self.tree_list: RowList[Node] = RowList(lambda node, width: self._tree.line(node, width))
        self.view = PageView()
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
        self._skimming = Skimming(watched, lambda: self._pages.episode, self._show_in_transcript)
        self._reviewing = Reviewing(self, self.view, lambda: self.row)
        self._tree_keys = TreeKeys(watched, lambda: self._tree, self.tree_list, self.view)
        self.parts = [
            Steering(watched, selected_row=lambda: self.row, is_in_episode=True),
            Marking(self, selected_row=lambda: self.row, rows_to_export=lambda: [self.row]),
            Turning(watched, self, self._select),
            Forking(watched, self, self._request_in_view, sharing.action_copy_curl),
            *(sharing, self._replaying, self._replying, self._skimming, self._reviewing),
            self._tree_keys,
        ]
        self._load(row)

    def _load(self, row: Row) -> None:
        self.row = row
        self.detail = self.watched.episode(row).detail
        self._pages = EpisodePages(self.watched.store, row, self.detail)
        view = self._pages.episode
        view.layout, view.labels = self._transcript_layout, self.watched.labels
        self._tree = EpisodeTree(lambda: view.summaries)
        self.place: Place | None = None
        self._follows_work = row.status in ("queued", "running")
        """Until the user moves, the selection goes wherever the episode is at work."""
        self._came_from: tuple[Tab, Hashable] | None = None
        self._tree_version = -1
        self._stays_until = 0.0
        self._is_on_old_replay = False
        self._left_at: Place | None = None
        """Where the user was in the replay that this one replaced, until they move."""
        self.view.page.folds.clear()
        self.view.is_following = False

    def compose(self) -> ComposeResult:
        title, tabs, footer = self._bars
        yield from (title, tabs, Horizontal(self.tree_list, self.view), self._find, footer)

    def on_mount(self) -> None:
        self.tick()

    @property
    def episode_on_screen(self) -> str:
        return self.row.id

    def start_over(self) -> None:
        if row := self.watched.counterpart(self.row):
            self.row, self._follows_work = row, False
            self._left_at = self._left_at or self.place
            self._stays_until, self._is_on_old_replay = monotonic() + _STAY_SECONDS, True

    def _title(self, width: int) -> list[Line]:
        watched, row = self.watched, self.row
        return [episode_title(watched.store, row, watched.notes.of(row), watched.now, width)]

    @property
    def request(self) -> RecordedRequest | None:
        return request_at(self.place)

    def seek(self, pattern: Pattern, message: int) -> None:
        """Once it has loaded, go to the pattern in that message."""
        self._sought, self._follows_work = (pattern, message), False

    def _go_to_match(self, pattern: Pattern, message: int) -> None:
        self._transcript_layout.is_brief = False
        if holder := self.detail.holder(message):
            self._select(Place(*holder))
        if block := next((b for b in self.view.page.blocks if b.message == message), None):
            self.view.reveal(block.key)
        self._find.use(pattern)

    def hints(self) -> Iterator[Hint]:
        block = self.view.block
        if is_on_a_wait := bool(block and isinstance(block.opens, RecordedRequest)):
            yield "activate", "reply"
        else:
            yield from self._replying.hints()
        yield "back", "back"
        if self.tab is _TRANSCRIPT:
            yield from self._reviewing.hints()
        if self.tab.has_tree:
            yield from (("turn(-1)|turn(1)", "turn"), ("fork", "fork"))
        else:
            yield from self._replaying.hints()
        if self.tab.has_page_per_request:
            yield from Sharing.REQUEST_HINTS
        elif self.tab.has_tree:
            yield "agent", "agent"
            if self.row.tally.compactions:
                yield "compaction", "compaction"
        if not is_on_a_wait:
            yield "activate", "open" if self.tab.has_links or (block and block.opens) else "fold"
        calls = self.request.calls if self.request else ()
        if self.watched.store.has_steps or any(call.end and call.end.logprobs for call in calls):
            yield "tokens", "tokens"
        yield "find", "find"
        if self.tab is _TRANSCRIPT:
            yield from self._skimming.hints()
            yield "markdown", "markdown"
        if self.tree_list.display:
            yield "switch_pane", "pane"
        yield from (("episode(1)", "next"), ("episode(-1)", "previous"))
        yield from (("copy", "copy"), ("save", "save"))
        if self.tab.has_tree:
            yield from self._replaying.hints()

    def tick(self) -> None:
        episode = self.watched.episode(self.row)
        has_ended = self.row.status not in ("queued", "running") and episode.is_caught_up
        self._is_on_old_replay &= monotonic() < self._stays_until and not has_ended
        if self._is_on_old_replay:
            self._bars[0].redraw()
            return
        if episode.detail is not self.detail:
            self._take(episode.detail)
        if self._left_at:
            self.place = same_place(self.detail, self._left_at)
            self._left_at = None if has_ended else self._left_at
        if self._follows_work:
            self.place = latest_place(self.detail)
        elif self.place is None and episode.is_caught_up:
            self.place = main_place(self.detail)
        if self._tree_version != self.detail.version:
            self._update_tree()
        self.tree_list.display = self._wants_tree and self.tab.has_tree
        update = self._pages.update(
            self.tab.name,
            self.place,
            styled=self._styled,
            is_loaded=episode.is_caught_up,
            now=self.watched.now,
        )
        if update:
            blocks, is_new_page = update
            self.view.show(blocks, fresh=is_new_page)
            if is_new_page:
                self.view.is_following = self._follows_work and self.tab is _TRANSCRIPT
                if not self._follows_work:
                    self._reveal_turn()
        for bar in self._bars:
            bar.redraw()
        if self._sought and episode.is_caught_up:
            self.call_after_refresh(self._go_to_match, *self._sought)
            self._sought = None

    def _take(self, detail: EpisodeDetail) -> None:
        """The same episode, read again."""
        self.detail, self._tree_version = detail, -1
        self._pages.replace(self.row, detail)
        if self.place:
            self.place = place_at(detail, self.place.address)

    def _update_tree(self) -> None:
        self._tree_version = self.detail.version
        nodes, nearest = self._tree.nodes(), None
        if self.place:
            subject = self.place.request or self.place.thread
            shown = {node.subject for node in nodes}
            # A selection that is folded away is shown on the nearest node above it.
            nearest = next(
                (s for s in (subject, *self._tree.ancestors(subject)) if s in shown), None
            )
        self.tree_list.show(nodes, Node(nearest) if nearest else None)

    def _reveal_turn(self) -> None:
        if self.tab is _TRANSCRIPT and self.place:
            if self.place.request:
                request = self.place.request
                stretch = self._pages.episode.summaries.repeats(request.thread).get(request, [])
                # With one line a turn, the first of some repeats stands for them all.
                for each in (*stretch[:1], request):
                    self.view.reveal(turn_key(each))
            elif self.view.page.blocks:
                self.view.reveal(self.view.page.blocks[0].key)

    def _select(self, place: Place, *, unfold: bool = True) -> None:
        self.place, self._follows_work = place, False
        self._left_at = place if self._is_on_old_replay else None
        if unfold:
            self._tree.reveal(place.request or place.thread)
            self._update_tree()
        self.tick()
        self._reveal_turn()

    def _show_in_transcript(self, place: Place) -> None:
        self.tab = _TRANSCRIPT
        self._select(place)

    @on(RowList.Moved)
    def _tree_moved(self) -> None:
        if (node := self.tree_list.item) and node.place:
            self._select(node.place, unfold=False)

    @on(RowList.Chosen)
    def _tree_chosen(self) -> None:
        self._tree_keys.choose()

    @on(PageView.Moved)
    def _view_moved(self) -> None:
        if self.tab is not _TRANSCRIPT:
            return
        self._follows_work = self.view.is_following and self.row.status == "running"
        self._select_turn_at_cursor()

    def _select_turn_at_cursor(self) -> None:
        if (block := self.view.block) and isinstance(request := block.about, RecordedRequest):
            self.place = Place(request.thread, request)
            self._tree.reveal(request)
            self._update_tree()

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
        if self.tab is not _TRANSCRIPT and self.view.block:
            self._came_from = self.tab, self.view.block.key
            self.tab = _TRANSCRIPT
        self._select(event.target)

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
        if self.tab is _TRANSCRIPT and self.request not in in_view:
            self._select_turn_at_cursor()
        return self.request

    def _show_tab(self, tab: Tab) -> None:
        if tab.has_page_per_request:
            self._request_in_view()
            # A request that kept changing under the reader could not be read.
            self._follows_work = False
        self.tab, self._came_from = tab, None
        if not tab.has_tree:
            self.view.focus()
        self.tick()

    def action_compaction(self) -> None:
        thread = self.place.thread if self.place else None
        compactions = (
            [c for c in thread.compactions if c.position < len(thread.requests)] if thread else []
        )
        if not (thread and self.place and compactions):
            tell(self.app, "This conversation was never compacted.")
            return
        after = self.place.request.index if self.place.request else -1
        compaction = next((c for c in compactions if c.position > after), compactions[0])
        if not self.tab.has_tree:
            self.tab = _TRANSCRIPT
        self._select(Place(thread, thread.requests[compaction.position]))
        self.view.reveal(compaction_key(compaction))

    def action_episode(self, step: int) -> None:
        if self._find.is_active and step > 0:
            self._find.step(1)
        elif row := self._step(step):
            self._load(row)
            self.tick()

    def action_find(self) -> None:
        self._find.edit()

    def action_previous_match(self) -> None:
        if self._find.is_active:
            self._find.step(-1)

    def action_tokens(self) -> None:
        request = self._request_in_view()
        message = next(iter(request.outputs), None) if request else None
        self.app.push_screen(TokensScreen(self.watched, self.row, message))

    def action_compare(self) -> None:
        SideBySideScreen.of_episode(self.app, self.watched, self.row)

    def action_markdown(self) -> None:
        self._styled = not self._styled
        self.tick()

    def action_tree(self) -> None:
        self._wants_tree = not self._wants_tree
        self.view.focus()
        self.tick()
