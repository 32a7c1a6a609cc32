"""The episodes of a fork or a replay, each beside the episode that it was made from."""

from collections.abc import Iterator
from pathlib import Path

from textual.app import ComposeResult

from vf_engine.errors import InputError
from vf_engine.events.records import Derivation
from vf_engine.read.analysis.forks import forked_trace
from vf_engine.read.formats.opening import open_run
from vf_engine.read.store.recorded import RecordedRequest
from vf_engine.read.store.rows import Row
from vf_tui.render.blocks import Block, prose
from vf_tui.render.lines import Line, fitting, joined, width_of
from vf_tui.render.marks import episode_mark
from vf_tui.render.numbers import score
from vf_tui.render.run_text import calls_text, origin_text
from vf_tui.screens.common.base import Hint
from vf_tui.screens.episode.reply.part import Replying
from vf_tui.screens.side_by_side.divergence import DIVERGENCE
from vf_tui.screens.side_by_side.screen import Rollouts, SideBySideScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import TallBar

_LISTED = 6
"""How many episodes the header has room for."""


def open_parent(derivation: Derivation) -> Watched:
    """With nothing read yet. Raises InputError."""
    reader = open_run(Path(derivation.parent))
    if reader.store.started.id != derivation.parent_id:
        raise InputError(f"{reader.shown} now holds another run")
    return Watched(reader)


def original_of(parent: Watched, row: Row) -> Row | None:
    rows, origin = parent.store.rows, row.origin
    return rows[origin.parent_number] if origin and 0 <= origin.parent_number < len(rows) else None


class BesideOriginalScreen(SideBySideScreen):
    BINDINGS = [*Replying.BINDINGS]

    def __init__(self, parent: Watched, watched: Watched, pairs: list[tuple[Row, Row]], index: int):
        """Each pair is an episode of the parent's, and one that was made from it."""
        made = watched.store.started.derivation
        assert made is not None
        originals, rows = map(list, zip(*pairs, strict=True))
        self._made = Rollouts(watched, rows, made.kind, index, first_agent=made.agent)
        super().__init__(
            Rollouts(parent, originals, "the original", index, first_agent=made.agent), self._made
        )
        self._replying = Replying(watched, lambda: self._made.episode.row)
        self.parts = [self._replying]
        self._header = TallBar(self._header_lines)
        self._has_reached_fork = False

    def compose(self) -> ComposeResult:
        yield self._header
        yield from super().compose()

    def on_unmount(self) -> None:
        self._sides[0].watched.close()

    def hints(self) -> Iterator[Hint]:
        yield from self._replying.hints()
        yield from super().hints()

    @property
    def episode_on_screen(self) -> str:
        return self._made.episode.row.id

    def _header_lines(self, width: int) -> list[Line]:
        side, store = self._made, self._made.watched.store
        origin = side.episode.row.origin
        at = f" at turn {origin.forked_at}" if origin and origin.forked_at else ""
        title: list[tuple[int, Line]] = [
            (0, [(origin_text(store), "accent"), (at, "")]),
            (0, [(" SCRIPTED ", "badge")] if store.started.scripted else []),
        ]
        results: Line = [(f" {side.index + 1:,}/{len(side.rows):,} ", "strong")]
        first = side.index - side.index % _LISTED
        for row in side.rows[first : first + _LISTED]:
            is_shown = row is side.episode.row
            mark = [
                episode_mark(store, row),
                (f" {score(row.reward)}", "strong" if is_shown else ""),
            ]
            results += [("[" if is_shown else " ", "key"), *mark, ("]" if is_shown else " ", "key")]
        if len(side.rows) > 1 and store.started.derivation and at:
            results += [(" · mean ", "dim"), (score(store.totals.reward), "strong")]
        reason: list[Line] = [[(f" {store.reason}", "bad")]] if store.reason else []
        calls: Line = [("calls ", "dim"), (calls_text(store), "")]
        if width_of(results + calls) + 3 < width:
            results = joined([results, calls])
        else:
            title.insert(1, (1, calls))
        return [[(" ", ""), *fitting(title, width - 2)], results, *reason]

    def advance(self) -> None:
        watched, side = self._made.watched, self._made
        if not watched.store.holds(side.episode.row) and watched.store.rows and watched.replays:
            side.rows = [watched.counterpart(row) or row for row in side.rows]
            side.step(0)
            self._is_shown = False
        was_in_place = self._has_reached_fork and self._is_shown
        super().advance()
        if self._has_reached_fork and self._is_shown and not was_in_place:
            self.action_divergence()
            self.views[1].is_following = side.is_running
        self._header.redraw()
        self.redraw_footer()

    def _marked(
        self, left: list[Block], right: list[Block], running: list[bool]
    ) -> list[list[Block]]:
        row = self._made.episode.row
        turn = row.origin.forked_at if row.origin else None
        places = [
            self._turn_start(side, page, turn)
            for side, page in zip(self._sides, (left, right), strict=True)
        ]
        self._has_reached_fork = row.stopped_at_a_difference or None not in places
        if row.stopped_at_a_difference:
            pages = super()._marked(left, right, running)
            rule = next(block for block in pages[1] if block.key == DIVERGENCE)
            rule.head = [("≠ it diverged", "warn")]
            # It may have been another agent that diverged.
            if not any(isinstance(b.about, RecordedRequest) and b.about.divergence for b in right):
                rule.body = prose(row.error or "", "warn")
            return pages
        if not self._has_reached_fork:
            return super()._marked(left, right, running)
        rule = Block(DIVERGENCE, [(f"» forked at turn {turn}", "accent")], rule=True)
        return [
            [*page[:at], rule, *page[at:]] for page, at in zip((left, right), places, strict=True)
        ]

    @staticmethod
    def _turn_start(side: Rollouts, page: list[Block], turn: int | None) -> int | None:
        trace = forked_trace(side.episode.detail, side.first_agent)
        for place, block in enumerate(page):
            request = block.about
            if not isinstance(request, RecordedRequest) or request.compaction:
                continue
            if request.thread.trace is trace and request.ordinal == turn:
                return place
        return None

    def action_episode(self, direction: int) -> None:
        for side in self._sides:
            side.step(direction)
        self._reload()
