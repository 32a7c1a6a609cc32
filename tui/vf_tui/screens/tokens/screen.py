"""An episode token by token, marked by one figure at a time."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from vf_engine.errors import InputError
from vf_engine.read.analysis.tokens.sequences import sequences_of
from vf_engine.read.analysis.tokens.tokenizer import Tokenizer
from vf_engine.read.store.rows import Row
from vf_engine.read.store.tokens import TokenSequence
from vf_tui.keys import bind
from vf_tui.render.activity import row_label
from vf_tui.render.frames import FRAME_CELLS
from vf_tui.render.lines import Line
from vf_tui.render.panel_grid import Box
from vf_tui.render.token_flow import TokenFlow
from vf_tui.render.token_scales import (
    SCALES,
    Scale,
    alternatives_line,
    alternatives_panel,
    token_lines,
)
from vf_tui.rest import Rest
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.dialogs import TextDialog
from vf_tui.screens.common.job import Job
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.tokens.choice import CHOICE
from vf_tui.screens.tokens.view import TokenView
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.painter import painter_of

_DETAIL_LINES = 3
_PANEL_FROM = 110
"""On a narrower screen, a token's alternatives take a line and not a panel."""
_NONE = "This episode has no tokens. A run keeps them with --sampling.logprobs true."


class TokensScreen(RunScreen):
    BINDINGS = [
        bind("escape,number_sign", "dismiss", "Back", name="back"),
        bind("n", "odd_token(1)", "Next least likely token, or largest figure", name="next-token"),
        bind("N", "odd_token(-1)", "The one before", name="previous-token"),
        bind("M", "scale", "Mark by another figure"),
        bind("a", "sequence", "Next agent or branch", name="agent"),
        bind("", "tokenizer", "Name a tokenizer"),
    ]
    AUTO_FOCUS = "TokenView"
    DEFAULT_CSS = f"""
    TokensScreen #detail {{ height: {_DETAIL_LINES}; }}
    TokensScreen TokenView {{ width: 1fr; }}
    TokensScreen #alternatives {{ width: 40; height: 1fr; display: none; }}
    """

    def __init__(self, watched: Watched, row: Row, message: int | None = None) -> None:
        """It opens at that message, or the first reply after it."""
        super().__init__(watched)
        self._row, self._message = row, message or 0
        self._sequences: list[TokenSequence] = []
        self._index = 0
        self._scale = SCALES[0]
        self._scales: list[Scale] = []
        self._ranked: list[int] = []
        """Positions, oddest first."""
        self._rank = -1
        self._is_placed = self._has_alternatives = False
        self._reading, self._laying_out = (Job(watched, Rest(times=9)) for _ in range(2))
        self._readings = 0
        self.view = TokenView()
        self.view.notice = [("Loading…", "dim")]
        self._panel = Bar(self._alternatives, id="alternatives")
        title = f"Tokens of {row_label(row)}"
        self._bars = [
            Bar(lambda width: [title_line(watched.reader, title, width)], paper="bar"),
            Bar(self._about),
            Bar(lambda _: [[(" ", ""), *self._scale.legend()]] if self.view.flow else []),
            Bar(self._detail, id="detail", paper="bar"),
            self.footer(),
        ]

    def compose(self) -> ComposeResult:
        yield from (*self._bars[:3], Horizontal(self.view, self._panel), *self._bars[3:])

    def hints(self) -> Iterator[Hint]:
        if flow := self.view.flow:
            yield from (("token(-1)|token(1)", "token"), ("odd_token(1)", self._scale.oddest))
            if self._scales[1:]:
                yield "scale", "figure"
            if self._sequences[1:]:
                yield "sequence", "agent or branch"
            if flow.tokens[0].text is None:
                yield "tokenizer", "tokenizer"
        yield "dismiss", "back"

    @property
    def is_busy(self) -> bool:
        return self._reading.is_busy or self._laying_out.is_busy or super().is_busy

    def advance(self) -> None:
        super().advance()
        episode, trainer = self.watched.episode(self._row), self.watched.reader.trainer
        if episode.is_caught_up:
            seen = episode.detail.version, self._row.is_shipped, trainer.metrics_stamp()
            self._reading.advance(CHOICE.tokenizer, seen, self._read)
        if self._sequences and self.view.size.width:
            asked = self._readings, self._index, self._scale, self.view.size.width
            self._laying_out.advance(asked, None, self._lay_out)
        if self._reading.problem:
            self.view.notice = [(self._reading.problem, "bad")]
        self._panel.display = self._has_alternatives and self.size.width >= _PANEL_FROM
        self.view.redraw()
        self._redraw()

    def on_resize(self) -> None:
        self.wake()

    def _read(self) -> Iterator[None]:
        reader, detail = self.watched.reader, self.watched.episode(self._row).detail
        self._sequences = yield from sequences_of(reader, self._row, detail, CHOICE.tokenizer)
        self._readings += 1
        if not self._sequences:
            self.view.notice = [(detail.problem or _NONE, "dim")]
        elif not self._is_placed:
            holding = (
                index
                for index, sequence in enumerate(self._sequences)
                if any(passage.message == self._message for passage in sequence.passages)
            )
            self._index = next(holding, 0)

    def _lay_out(self) -> Iterator[None]:
        sequence = self._sequences[self._index % len(self._sequences)]
        tokens, scales = sequence.tokens, []
        for scale in SCALES:
            if any(scale.read(token) is not None for token in tokens):
                scales.append(scale)
            yield
        self._scales, self._has_alternatives = scales, any(token.alternatives for token in tokens)
        scale = self._scale = self._scale if self._scale in scales else (scales or SCALES)[0]
        flow = TokenFlow(sequence, scale, self.view.size.width - 2)
        yield from flow.lay_out(painter_of(self.app).wrap)
        figures = {at: value for at, token in enumerate(tokens) if (value := scale.read(token))}
        self._ranked = sorted(figures, key=lambda at: -abs(figures[at]))
        self.view.flow = flow
        self.view.go_to(self.view.cursor if self._is_placed else self._start(sequence))
        self._is_placed = True

    def _start(self, sequence: TokenSequence) -> int:
        position = 0
        for passage in sequence.passages:
            for token in passage.tokens:
                if token.logprob is not None and (passage.message or 0) >= self._message:
                    return position
                position += 1
        return 0

    @on(TokenView.Moved)
    def _redraw(self) -> None:
        for bar in (*self._bars, self._panel):
            bar.redraw()

    def _about(self, _width: int) -> list[Line]:
        if (flow := self.view.flow) is None:
            return []
        sequence = flow.sequence
        words, ink = "its replies, as the endpoint split them", "dim"
        if sequence.is_whole:
            words = "the sequence as the trainer saw it"
        if flow.tokens[0].text is None:
            words = "figures by position; name a tokenizer to see their text"
        if sequence.problem:
            words, ink = sequence.problem, "bad"
        return [[(f" {sequence.title}", ""), (" · ", "dim"), (words, ink)]]

    def _detail(self, width: int) -> list[Line]:
        if (flow := self.view.flow) is None:
            return []
        at, wrap = self.view.cursor, painter_of(self.app).wrap
        lines = token_lines(flow.tokens[at], at, len(flow.tokens))
        if not self._panel.display:
            lines.append(alternatives_line(flow.tokens[at], width - 2))
        return [[(" ", ""), *row] for line in lines for row in wrap(line, max(8, width - 2))]

    def _alternatives(self, width: int) -> list[Line]:
        if (flow := self.view.flow) is None:
            return []
        height = self._panel.size.height
        panel = alternatives_panel(flow.tokens[self.view.cursor], height - FRAME_CELLS)
        return Box(panel, 0, 0, width, height).lines(is_focused=False)

    def action_odd_token(self, step: int) -> None:
        if self._ranked:
            self._rank = max(0, min(self._rank + step, len(self._ranked) - 1))
            self.view.go_to(self._ranked[self._rank])

    def action_scale(self) -> None:
        if not self._scales[1:]:
            tell(self.app, "No other figure was saved for these tokens.")
            return
        self._scale = self._scales[(self._scales.index(self._scale) + 1) % len(self._scales)]
        self._rank = -1
        self.wake()

    def action_sequence(self) -> None:
        self._index, self._message, self._rank, self._is_placed = self._index + 1, 0, -1, False
        self.wake()

    def action_tokenizer(self) -> None:
        def entered(name: str | None) -> None:
            if name is None:
                return
            try:
                CHOICE.tokenizer = Tokenizer(name.strip()) if name.strip() else None
            except InputError as error:
                tell(self.app, str(error), failed=True)
            self.wake()

        store, named = self.watched.store, CHOICE.tokenizer
        hint = "a path, or a name in Hugging Face's cache · nothing is downloaded"
        text = named.name if named else store.started.models
        self.app.push_screen(TextDialog("tokenizer", text, hint), entered)
