"""Tokens laid out in rows, each with a row of marks under it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from rich.cells import cell_len, set_cell_size

from vf_engine.read.store.tokens import Passage, TokenSequence
from vf_tui.render.lines import Line
from vf_tui.render.token_scales import Scale, shown_text

_GUTTER = 7
_FIGURE_CELLS = 7
_MOST_CONTEXT_ROWS = 6
_TOKENS_A_STEP = 1000

Wrap = Callable[[Line, int], list[Line]]


@dataclass
class _TokenRow:
    first: int
    """Its first token's position."""
    texts: list[str] = field(default_factory=list)
    is_by_position: bool = False


class TokenFlow:
    """Of one sequence, at one width, by one scale."""

    def __init__(self, sequence: TokenSequence, scale: Scale, width: int) -> None:
        self.sequence, self.scale, self.width = sequence, scale, max(2 * _GUTTER + 2, width)
        self.tokens = sequence.tokens
        self.rows: list[Line | tuple[_TokenRow, bool]] = []
        """A row of tokens is here twice, the second time for its marks."""
        self.starts: list[int] = []
        """The position of each passage's first token."""
        self._firsts: list[int] = []
        self._places: list[tuple[int, _TokenRow]] = []

    def lay_out(self, wrap: Wrap) -> Iterator[None]:
        position = 0
        for passage in self.sequence.passages:
            rule = "─" * (self.width - len(passage.role) - 3)
            self.rows.append([("─ ", "faint"), (f"{passage.role} ", "dim"), (rule, "faint")])
            is_spelled = any(token.text is not None for token in passage.tokens)
            if not is_spelled:
                self._add_context(passage, wrap)
            if passage.tokens:
                self.starts.append(position)
                yield from self._add_tokens(passage, position, is_by_position=not is_spelled)
            position += len(passage.tokens)
            yield

    def _add_context(self, passage: Passage, wrap: Wrap) -> None:
        """The message, set apart, since nothing says which of its characters a token covers."""
        start = passage.text[: _MOST_CONTEXT_ROWS * self.width]
        rows = [r for line in start.splitlines() for r in wrap([(line, "dim")], self.width - 2)]
        is_cut = len(rows) > _MOST_CONTEXT_ROWS or start != passage.text
        self.rows += rows[:_MOST_CONTEXT_ROWS]
        if is_cut:
            self.rows.append([("… the transcript has the rest", "faint")])

    def _add_tokens(self, passage: Passage, first: int, *, is_by_position: bool) -> Iterator[None]:
        room = self.width - (_GUTTER if is_by_position else 0)
        row, used = _TokenRow(first, [], is_by_position), 0
        for position, token in enumerate(passage.tokens, first):
            if is_by_position:
                value = self.scale.read(token)
                text = "·" if value is None else f"{value:z.2f}".rjust(_FIGURE_CELLS - 1) + " "
            else:
                text = "�" if token.text is None else shown_text(token.text)
                # A lone combining mark has no width of its own.
                text = text if cell_len(text) else f"◌{text}"
            if (size := cell_len(text)) > room:
                text, size = set_cell_size(text, room), room
            if used + size > room:
                self._add_row(row)
                row, used = _TokenRow(position, [], is_by_position), 0
            row.texts.append(text)
            used = room if "\n" in (token.text or "") else used + size
            if not position % _TOKENS_A_STEP:
                yield
        self._add_row(row)

    def _add_row(self, row: _TokenRow) -> None:
        self._firsts.append(row.first)
        self._places.append((len(self.rows), row))
        self.rows.append((row, False))
        tokens = self.tokens[row.first : row.first + len(row.texts)]
        if not row.is_by_position and any(self.scale.band(each).glyph != " " for each in tokens):
            self.rows.append((row, True))

    def row_of(self, position: int) -> int:
        return self._places[bisect_right(self._firsts, position) - 1][0]

    def below(self, position: int, rows: int) -> int:
        """The token that many rows of tokens further down, in about the same column."""
        at = bisect_right(self._firsts, position) - 1
        own = self._places[at][1]
        column = cell_len("".join(own.texts[: position - own.first]))
        return _at_column(self._places[max(0, min(at + rows, len(self._places) - 1))][1], column)

    def token_at(self, index: int, column: int) -> int | None:
        if not (0 <= index < len(self.rows) and isinstance(entry := self.rows[index], tuple)):
            return None
        return _at_column(entry[0], column - (_GUTTER if entry[0].is_by_position else 0))

    def line(self, index: int, cursor: int) -> Line:
        entry = self.rows[index]
        if not isinstance(entry, tuple):
            return entry
        row, is_marks = entry
        line: Line = [(f"{row.first + 1:>{_GUTTER - 1}} ", "faint")] if row.is_by_position else []
        for position, text in enumerate(row.texts, row.first):
            band = self.scale.band(self.tokens[position])
            if is_marks:
                # The gap where a word begins shows where one token ends.
                lead = " " if text[0] == " " and len(text) > 1 else ""
                line.append((lead + band.glyph * (cell_len(text) - len(lead)), band.ink))
            else:
                line.append((text, "tab" if position == cursor else band.ink))
        return line


def _at_column(row: _TokenRow, column: int) -> int:
    for position, text in enumerate(row.texts, row.first):
        if (column := column - cell_len(text)) < 0:
            return position
    return row.first + len(row.texts) - 1
