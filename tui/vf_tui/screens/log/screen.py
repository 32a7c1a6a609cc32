"""What the env and the engine printed, followed as it grows."""

import re
from collections.abc import Iterator
from contextlib import suppress

from textual.app import ComposeResult

from vf_engine.events.folder import shown_path
from vf_engine.events.journal import JournalReader
from vf_engine.events.names import log_prefix
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.activity import row_label
from vf_tui.render.blocks import Block, Prose, Run, note
from vf_tui.render.lines import Line, spread
from vf_tui.render.safe import without_colours
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.find_bar import FindBar
from vf_tui.widgets.page_view import PageView

SHOWN_BYTES = 16 << 20
"""Of a longer log, only the end is shown."""
_LEVELS = (
    (re.compile(r"\b(ERROR|CRITICAL|Traceback)\b|^[\w.]*(Error|Exception)\b"), "bad"),
    (re.compile(r"\bWARN(ING)?\b|\w+Warning:"), "warn"),
)
_LEVEL_CHARS = 120


def _inked(line: str) -> Line:
    found = (ink for level, ink in _LEVELS if level.search(line, 0, _LEVEL_CHARS))
    return [(line, next(found, ""))]


class LogScreen(RunScreen):
    BINDINGS = [
        bind("escape,L", "back", "Back"),
        bind("slash", "find", "Find in the log"),
        bind("n", "match(1)", "Next match", name="next-match"),
        bind("N", "match(-1)", "Previous match", name="previous-match"),
        bind("right_square_bracket", "log(1)", "The run's next log", name="next-log"),
        bind("left_square_bracket", "log(-1)", "The run's previous log", name="previous-log"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = "LogScreen PageView { height: 1fr; }"

    def __init__(self, watched: Watched, row: Row | None = None) -> None:
        """With a row, it shows only what that episode printed."""
        super().__init__(watched)
        self._row = row
        own_logs = watched.reader.episode_logs(row) if row else []
        self._is_shared = row is not None and not own_logs
        self._logs = own_logs or watched.reader.logs()
        self._index = len(self._logs) - 1
        self._reader: JournalReader | None = None
        self._blocks: list[Block] = []
        self._view = PageView()
        self._find = FindBar(self._view)
        self._title = Bar(lambda width: [self._title_line(width)], paper="bar")

    def _title_line(self, width: int) -> Line:
        path = shown_path(self._reader.path) if self._reader else ""
        title = f" Log of {row_label(self._row)} " if self._row else " Log "
        place = f" {self._index + 1}/{len(self._logs)} " if len(self._logs) > 1 else ""
        return spread([(title, "strong"), (path, "dim")], [(place, "")], width)

    def compose(self) -> ComposeResult:
        yield from (self._title, self._view, self._find, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (("back", "back"), ("find", "find"), ("last", "follow"))
        if len(self._logs) > 1:
            yield "log(-1)|log(1)", "other logs"

    def start_over(self) -> None:
        self.action_log(0)

    def on_mount(self) -> None:
        self.action_log(0)

    def advance(self) -> None:
        super().advance()
        if self._reader and self._read(self._reader) and self._blocks:
            self._view.show(list(self._blocks))

    def _read(self, reader: JournalReader) -> bool:
        before = reader.offset
        with suppress(OSError):
            if (size := reader.path.stat().st_size) < reader.offset:
                reader.offset, self._blocks = 0, []
            if not self._is_shared and size - SHOWN_BYTES > reader.offset:
                reader.offset = size - SHOWN_BYTES
                self._blocks = [note("earlier", "Earlier lines are only in the file.")]
            # An episode's lines may be anywhere, so a long log is searched a part at a time.
            for block in reader.blocks(reader.offset + SHOWN_BYTES):
                if not (data := self._own_lines(block)):
                    continue
                shown = self.watched.reader.redactor.lines(data)
                text = without_colours(shown.decode(errors="replace")).removesuffix("\n")
                self._blocks.append(
                    Block(reader.offset, body=Prose(Run(text), highlight=_inked), gap=False)
                )
        return reader.offset != before

    def _own_lines(self, block: bytes) -> bytes:
        if self._row is None or not self._is_shared:
            return block
        prefix = re.escape(log_prefix(self._row.id).encode())
        return b"".join(re.findall(b"^" + prefix + b"(.*\n)", block, re.MULTILINE))

    def action_log(self, direction: int) -> None:
        if self._logs:
            self._index = (self._index + direction) % len(self._logs)
            self._reader, self._blocks = JournalReader(self._logs[self._index]), []
            self._read(self._reader)
        empty = "Nothing has been printed or logged." if self._logs else "This run has no log file."
        if self._row and self._logs:
            empty = "This episode has printed nothing. The monitor has the whole run's log."
        self._view.show(list(self._blocks) or [note("empty", empty)], fresh=True)
        self._view.is_following = True
        self._title.redraw()

    def action_back(self) -> None:
        if self._find.is_active:
            self._find.use(None)
        else:
            self.dismiss()

    def action_find(self) -> None:
        self._find.edit()

    def action_match(self, direction: int) -> None:
        if self._find.is_active:
            self._find.step(direction)
