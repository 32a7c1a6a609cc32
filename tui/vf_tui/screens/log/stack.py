"""Where in the env's code a quiet episode is."""

import linecache
import os
from collections.abc import Iterator

from textual.app import ComposeResult

from vf_engine.events.records import Frame
from vf_engine.events.types import StackSampled
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.activity import row_label
from vf_tui.render.blocks import Block, fixed, note
from vf_tui.render.lines import Line
from vf_tui.render.numbers import clock
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import copy
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView

_LINES_AROUND = 3
_NOT_STUCK = (
    "It is not stuck in the env's code. A stack is taken after two seconds with no activity."
)
_ENDED = "It is not running. If it was ended for being stuck, its Score tab has the stack."


class StackScreen(RunScreen):
    BINDINGS = [
        bind("escape,W", "dismiss", "Back", name="back"),
        bind("y", "copy", "Copy the stack"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = "StackScreen PageView { height: 1fr; }"

    def __init__(self, watched: Watched, row: Row) -> None:
        super().__init__(watched)
        self._row = row
        self._view = PageView()
        title = f"Stack of {row_label(row)}"
        self._title = Bar(lambda width: [title_line(watched.reader, title, width)], paper="bar")

    def compose(self) -> ComposeResult:
        yield from (self._title, self._view, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield "dismiss", "back"
        if self._sample:
            yield "copy", "copy"

    def on_mount(self) -> None:
        self.tick()

    @property
    def _sample(self) -> StackSampled | None:
        return self._row.progress.stuck if self._row.progress else None

    def tick(self) -> None:
        self._title.redraw()
        if (sample := self._sample) is None:
            self._view.show([note("none", _NOT_STUCK if self._row.progress else _ENDED)])
            return
        now = self.watched.now
        state = "Blocking its worker" if sample.is_blocking else "Quiet"
        seen = f"{state} for {clock(self._row.idle(now))}. Seen {clock(now - sample.time)} ago, "
        blocks = [note("seen", f"{seen}most recent call last.", "warn")]
        blocks += [_block(n, frame, frame == sample.place) for n, frame in enumerate(sample.stack)]
        self._view.show(blocks)

    def action_copy(self) -> None:
        if sample := self._sample:
            lines = (f"{frame.file}:{frame.line} in {frame.function}" for frame in sample.stack)
            copy(self.app, "\n".join(lines), "the stack")


def _block(number: int, frame: Frame, is_the_place: bool) -> Block:
    head: Line = [
        ("▶ " if is_the_place else "", "warn"),
        (frame.function, "strong"),
        (f"  {frame.file}:{frame.line}", "dim"),
    ]
    is_here = frame.file.endswith(".py") and os.path.isfile(frame.file)
    source = linecache.getlines(frame.file) if is_here else []
    around = _LINES_AROUND if is_the_place else 0
    lines: list[Line] = [
        [(f"{at:>5} ", "dim"), (source[at - 1].rstrip(), "" if at == frame.line else "dim")]
        for at in range(max(1, frame.line - around), min(len(source), frame.line + around) + 1)
    ]
    bar = "warn" if is_the_place else "faint"
    return Block(number, head, fixed(lines) if lines else None, bar, gap=not number)
