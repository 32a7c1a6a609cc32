"""What the env and the engine printed, followed as it grows."""

from collections.abc import Iterator
from pathlib import Path

from textual.app import ComposeResult

from vf_engine.events.folder import shown_path
from vf_engine.events.journal import JournalReader
from vf_tui.keys import bind
from vf_tui.screens.base import Hint, RunScreen
from vf_tui.text.blocks import Block, note, prose
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView

SHOWN_BYTES = 16 << 20
"""Of a longer log, only the end is shown."""


class LogScreen(RunScreen):
    BINDINGS = [bind("escape,L", "dismiss", "Back")]
    DEFAULT_CSS = "LogScreen PageView { height: 1fr; }"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._reader = JournalReader(next(reversed(watched.reader.logs()), Path("")))
        self._blocks: list[Block] = []
        self._view = PageView()
        self._view.is_following = True
        self._title = Bar(
            lambda _: [[(" Log ", "strong"), (shown_path(self._reader.path), "dim")]],
            paper="bar",
        )

    def compose(self) -> ComposeResult:
        yield from (self._title, self._view, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (("dismiss", "back"), ("last", "follow"))

    def on_mount(self) -> None:
        self.tick()

    def tick(self) -> None:
        reader = self._reader
        if reader.path.is_file():
            if (skipped := reader.path.stat().st_size - SHOWN_BYTES) > reader.offset:
                reader.offset = skipped
                self._blocks = [note("earlier", "Earlier lines are only in the file.")]
            for data in reader.blocks():
                text = data.decode(errors="replace").removesuffix("\n")
                self._blocks.append(Block(reader.offset, body=prose(text), gap=False))
        self._view.show(
            list(self._blocks) or [note("empty", "Nothing has been printed or logged.")]
        )
