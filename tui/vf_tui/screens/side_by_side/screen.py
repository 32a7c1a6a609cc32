"""Two pages beside each other, and two rollouts on them from where they diverge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical

from vf_engine.read.reader import EpisodeReader
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.activity import row_mark
from vf_tui.render.blocks import Block, note
from vf_tui.render.lines import Line, spread
from vf_tui.render.numbers import score
from vf_tui.screens.common.base import Hint, MainScreen
from vf_tui.screens.common.sharing import copy, tell
from vf_tui.screens.episode.tabs.transcript import Transcript
from vf_tui.screens.monitor.rows import row_label
from vf_tui.screens.side_by_side.divergence import DIVERGENCE, mark_divergence
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView

FOLLOWING_SECONDS = 0.5


class TwoPages(MainScreen):
    BINDINGS = [
        bind("escape", "dismiss", "Back", name="back"),
        bind("tab,shift+tab,h,l,left,right", "switch_pane", "Switch sides"),
        bind("y", "copy", "Copy the block"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = """
    TwoPages Horizontal > Vertical { width: 1fr; }
    TwoPages Horizontal > Vertical:first-child { border-right: vkey $foreground 15%; }
    TwoPages PageView { height: 1fr; }
    """

    def __init__(self, left: Callable[[int], Line], right: Callable[[int], Line]) -> None:
        """Each side's title."""
        super().__init__()
        self.views = PageView(), PageView()
        self.titles = Bar(lambda w: [left(w)], paper="bar"), Bar(lambda w: [right(w)], paper="bar")

    def compose(self) -> ComposeResult:
        yield Horizontal(*map(Vertical, self.titles, self.views))
        yield self.footer()

    @property
    def side(self) -> int:
        return int(self.views[1].has_focus)

    def action_switch_pane(self) -> None:
        self.set_focus(self.views[1 - self.side])

    def action_copy(self) -> None:
        if block := self.views[self.side].block:
            copy(self.app, block.text(), "the block")


@dataclass
class Rollouts:
    """Those that one side can show."""

    watched: Watched
    rows: list[Row]
    label: str = ""
    index: int = 0
    agent: int = 0
    episode: EpisodeReader = field(init=False)

    def __post_init__(self) -> None:
        self.step(0)

    def step(self, direction: int) -> None:
        self.index = (self.index + direction) % len(self.rows)
        self.episode = self.watched.reader.episode(self.rows[self.index])

    @property
    def is_running(self) -> bool:
        return self.watched.store.is_live and self.episode.row.status in ("queued", "running")

    def title(self, width: int) -> Line:
        row = self.episode.row
        name: Line = [(" ", ""), row_mark(row), (f" {row_label(row)} ", "strong")]
        return spread([*name, (self.label, "dim")], [(f" reward {score(row.reward)} ", "")], width)

    def blocks(self) -> list[Block]:
        detail = self.episode.detail
        if (main := detail.main_trace) is None:
            return [note("none", self.episode.row.error or detail.problem or "No agent ran.")]
        traces = [
            main,
            *(t for t in main.attempt.traces if t is not main and not t.is_abandoned),
        ]
        thread = traces[self.agent % len(traces)].root
        return Transcript(
            self.watched.store, self.episode.row, detail, thread, styled=False
        ).blocks()


class SideBySideScreen(TwoPages):
    BINDINGS = [
        bind("n", "episode(1)", "The next rollout, on this side", name="next-episode"),
        bind("p", "episode(-1)", "The previous rollout, on this side", name="previous-episode"),
        bind("a", "agent", "Next agent"),
        bind("d", "divergence", "Back to where they diverge"),
    ]

    def __init__(self, left: Rollouts, right: Rollouts) -> None:
        super().__init__(left.title, right.title)
        self._sides = left, right
        self._were_running = [False, False]
        self._is_shown = False

    @classmethod
    def of_siblings(cls, app: App[Any], watched: Watched, rows: list[Row]) -> None:
        if len(rows) < 2:
            tell(app, "This task has only one rollout; -r runs more.")
        else:
            app.push_screen(cls(Rollouts(watched, rows), Rollouts(watched, rows, index=1)))

    def hints(self) -> Iterator[Hint]:
        yield from (("dismiss", "back"), ("switch_pane", "side"), ("divergence", "divergence"))
        yield from (("episode(1)", "next rollout"), ("agent", "agent"), ("activate", "fold"))

    @property
    def is_busy(self) -> bool:
        return not self._is_shown

    @property
    def beat_seconds(self) -> float:
        return FOLLOWING_SECONDS if any(self._were_running) else super().beat_seconds

    def advance(self) -> None:
        for watched in {side.watched for side in self._sides}:
            watched.advance()
        running = [side.is_running for side in self._sides]
        if self._is_shown and not any((*running, *self._were_running)):
            return
        for side in self._sides:
            side.episode.catch_up(SLICE_SECONDS / 2)
        if not all(side.episode.is_caught_up for side in self._sides):
            return
        is_new, self._is_shown, self._were_running = not self._is_shown, True, running
        pages = mark_divergence(self._sides[0].blocks(), self._sides[1].blocks(), running)
        for view, title, blocks in zip(self.views, self.titles, pages, strict=True):
            if is_new:
                view.page.folds.clear()
            view.show(blocks, fresh=is_new)
            title.redraw()
        if is_new:
            self.action_divergence()

    def _reload(self) -> None:
        self._is_shown = False
        self.wake()

    def action_divergence(self) -> None:
        for view in self.views:
            view.reveal(DIVERGENCE)

    def action_episode(self, direction: int) -> None:
        self._sides[self.side].step(direction)
        self._reload()

    def action_agent(self) -> None:
        for side in self._sides:
            side.agent += 1
        self._reload()
