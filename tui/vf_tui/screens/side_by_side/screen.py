"""Two rollouts beside each other, from where they diverge."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical

from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.forks import forked_trace
from vf_engine.read.analysis.groups import groups_holding
from vf_engine.read.outline.episodes import Outline
from vf_engine.read.reader import EpisodeReader
from vf_engine.read.store.recorded import RecordedRequest
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.activity import row_label
from vf_tui.render.blocks import Block, note
from vf_tui.render.gists import Gists
from vf_tui.render.lines import Line, spread
from vf_tui.render.marks import episode_mark
from vf_tui.render.numbers import score
from vf_tui.screens.common.base import Hint, MainScreen
from vf_tui.screens.common.sharing import copy, tell
from vf_tui.screens.episode.tabs.transcript import Transcript, turn_key
from vf_tui.screens.side_by_side.divergence import DIVERGENCE, mark_divergence
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView

FOLLOWING_SECONDS = 0.5


@dataclass
class Rollouts:
    """Those that one side can show."""

    watched: Watched
    rows: list[Row]
    label: str = ""
    index: int = 0
    agent: int = 0
    first_agent: str | None = None
    """As `--agent` takes it. None is the one that counts."""
    episode: EpisodeReader = field(init=False)

    def __post_init__(self) -> None:
        self.step(0)

    def step(self, direction: int) -> None:
        self.index = (self.index + direction) % len(self.rows)
        self.episode = self.watched.reader.episode(self.rows[self.index])

    @property
    def is_running(self) -> bool:
        return self.watched.store.is_live and self.episode.row.status in ("queued", "running")

    def title(self, width: int) -> list[Line]:
        row = self.episode.row
        name: Line = [
            (" ", ""),
            episode_mark(self.watched.store, row),
            (f" {row_label(row)} ", "strong"),
        ]
        reward: Line = [(f" reward {score(row.reward)} ", "")]
        return [spread([*name, (self.label, "dim")], reward, width)]

    def blocks(self) -> list[Block]:
        detail = self.episode.detail
        traces = Outline(self.watched.store, self.episode.row, detail).final_traces
        first = forked_trace(detail, self.first_agent)
        traces.sort(key=lambda node: node.trace is not first)
        if not traces:
            none = "Queued." if self.is_running else "No agent ran."
            error = self.episode.row.error
            return [note("none", error_line(error) if error else detail.problem or none)]
        thread = traces[self.agent % len(traces)].trace.root
        return Transcript(
            self.watched.store, self.episode.row, detail, thread, styled=False
        ).blocks()


class SideBySideScreen(MainScreen):
    BINDINGS = [
        bind("escape", "dismiss", "Back", name="back"),
        bind("tab,shift+tab,h,l,left,right", "switch_pane", "Switch sides"),
        bind("y", "copy", "Copy the block"),
        bind(
            "left_square_bracket", "turn(-1)", "Previous turn, on both sides", name="previous-turn"
        ),
        bind("right_square_bracket", "turn(1)", "Next turn, on both sides", name="next-turn"),
        bind("n", "episode(1)", "The next rollout, on this side", name="next-episode"),
        bind("p", "episode(-1)", "The previous rollout, on this side", name="previous-episode"),
        bind("a", "agent", "Next agent"),
        bind("exclamation_mark", "divergence", "To where they diverge"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = """
    SideBySideScreen Horizontal > Vertical { width: 1fr; }
    SideBySideScreen Horizontal > Vertical:first-child { border-right: vkey $foreground 15%; }
    SideBySideScreen PageView { height: 1fr; }
    """

    def __init__(self, left: Rollouts, right: Rollouts) -> None:
        super().__init__()
        self.views = PageView(), PageView()
        self._titles = Bar(left.title, paper="bar"), Bar(right.title, paper="bar")
        self._sides = left, right
        self._were_running = [False, False]
        self._is_shown = False

    @classmethod
    def of_siblings(cls, app: App[Any], watched: Watched, rows: list[Row]) -> None:
        if len(rows) < 2:
            tell(app, "This task has only one rollout; -r runs more.")
        else:
            task = Gists(watched.reader).task(rows[0])
            app.push_screen(cls(Rollouts(watched, rows, task), Rollouts(watched, rows, index=1)))

    @classmethod
    def of_episode(cls, app: App[Any], watched: Watched, row: Row) -> None:
        """Beside the best or the worst of its siblings, whichever scored otherwise."""
        if row.status != "queued":
            of_task = [other for other in watched.store.rows if other.task == row.task]
            (group,) = groups_holding(of_task, [row])
            others = [other for other in group.extremes() if other is not row]
            others.sort(key=lambda other: other.score == row.score)
            cls.of_siblings(app, watched, [row, *others])

    def compose(self) -> ComposeResult:
        yield Horizontal(*map(Vertical, self._titles, self.views))
        yield self.footer()

    @property
    def side(self) -> int:
        return int(self.views[1].has_focus)

    def hints(self) -> Iterator[Hint]:
        yield from (("dismiss", "back"), ("episode(1)|episode(-1)", "rollout"))
        yield from (("turn(-1)|turn(1)", "turn"), ("switch_pane", "side"))
        yield "divergence", "difference"
        if len(self._sides[self.side].episode.detail.traces) > 1:
            yield "agent", "agent"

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
        if self._is_shown and not any(running + self._were_running):
            return
        for side in self._sides:
            side.episode.catch_up(SLICE_SECONDS / 2)
        if not all(side.episode.is_caught_up for side in self._sides):
            return
        is_new = not self._is_shown
        self._is_shown, self._were_running = True, running
        pages = self._marked(self._sides[0].blocks(), self._sides[1].blocks(), running)
        for view, title, blocks in zip(self.views, self._titles, pages, strict=True):
            if is_new:
                view.page.folds.clear()
            view.show(blocks, fresh=is_new)
            title.redraw()
        if is_new:
            self.action_divergence()
            self.redraw_footer()

    def _marked(
        self, left: list[Block], right: list[Block], running: list[bool]
    ) -> list[list[Block]]:
        return mark_divergence(left, right, running)

    def _reload(self) -> None:
        self._is_shown = False
        self.wake()

    def action_switch_pane(self) -> None:
        self.set_focus(self.views[1 - self.side])

    def action_copy(self) -> None:
        if block := self.views[self.side].block:
            copy(self.app, block.text(), "the block")

    def action_turn(self, step: int) -> None:
        """From the turn under the cursor. A side that has fewer stays at its last."""
        view = self.views[self.side]
        at = view.page.index_of(view.block.key) if view.block else None
        passed = _turns(view.page.blocks[: (at or 0) + 1])
        for each in self.views:
            if turns := _turns(each.page.blocks):
                each.reveal(turns[max(0, min(len(passed) - 1 + step, len(turns) - 1))].key)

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


def _turns(blocks: list[Block]) -> list[Block]:
    """The rules that start them."""
    return [
        block
        for block in blocks
        if isinstance(block.about, RecordedRequest) and block.key == turn_key(block.about)
    ]
