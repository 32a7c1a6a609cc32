"""Blocks laid out at one width, addressed by position rather than by row number.

A row number would need every earlier line to be wrapped first. A position needs only its own
block, so opening, scrolling and resizing cost the same for 5 MB as for one screenful.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterator
from itertools import accumulate
from typing import NamedTuple

from textual.cache import LRUCache

from vf_engine.read.analysis.patterns import Pattern
from vf_tui.render.blocks import Block
from vf_tui.render.lines import Line, marked, plain, width_of
from vf_tui.render.numbers import counted
from vf_tui.widgets.painter import Painter

GAP, HEAD = -2, -1
"""The line numbers that come before a block's body."""
_INDENT = 2


class Position(NamedTuple):
    block: int
    line: int
    row: int = 0


class Page:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.folds: dict[Hashable, bool] = {}
        """What the user folded or opened."""
        self.pattern: Pattern | None = None
        self.wraps = True
        self._painter: Painter | None = None
        self._width = 0
        self._index: dict[Hashable, int] | None = None
        self._weights: list[int] | None = None
        self._wrapped: LRUCache[tuple[Block, int, bool], list[Line]] = LRUCache(1024)

    def lay_out(self, painter: Painter, width: int) -> None:
        if (painter, width) != (self._painter, self._width):
            self._painter, self._width = painter, width
            self._wrapped.clear()

    def set_wrapping(self, wraps: bool) -> None:
        self.wraps = wraps
        self._wrapped.clear()

    def highlight(self, pattern: Pattern | None) -> None:
        self.pattern = pattern
        self._wrapped.clear()

    def _marked(self, line: Line) -> Line:
        return marked(line, self.pattern.spans(plain(line)), "match") if self.pattern else line

    def matching_rows(self, index: int, line: int) -> list[int]:
        painter = self._painter
        assert painter is not None
        return [n for n, row in enumerate(self.rows(index, line)) if painter.has_ink(row, "match")]

    def body_lines(self, block: Block) -> list[str]:
        """Folded or not."""
        return block.body.plain_lines() if block.body and self._body_size(block) else []

    def replace(self, blocks: list[Block]) -> None:
        self.blocks, self._index, self._weights = blocks, None, None

    def index_of(self, key: Hashable) -> int | None:
        if self._index is None:
            self._index = {block.key: index for index, block in enumerate(self.blocks)}
        return self._index.get(key)

    def is_folded(self, block: Block) -> bool:
        return block.foldable and self.folds.get(block.key, block.folded)

    def fold(self, block: Block, folded: bool) -> None:
        self.folds[block.key] = folded
        self._weights = None

    def _body_size(self, block: Block) -> int:
        assert self._painter is not None
        indent = _INDENT if block.head or block.bar else 0
        return block.body.size(self._painter, self._width - indent) if block.body else 0

    def _lines(self, index: int) -> range:
        """The line numbers of a block, as it is folded now."""
        block = self.blocks[index]
        if not self.is_folded(block):
            size = self._body_size(block)
        elif block.peek:
            size = min(self._body_size(block), block.peek + 1)
        else:
            size = 0
        first = GAP if block.gap and index else HEAD if block.head else 0
        return range(first, size if block.head else max(1, size))

    def rows(self, index: int, line: int) -> list[Line]:
        block = self.blocks[index]
        if line == GAP:
            return [[]]
        if line == HEAD and not block.head:
            return []
        key = (block, line, self.is_folded(block))
        if (rows := self._wrapped.get(key)) is None:
            rows = self._wrapped[key] = (
                self._head(block) if line == HEAD else self._body(block, line)
            )
        return rows

    def _head(self, block: Block) -> list[Line]:
        assert self._painter is not None and block.head is not None
        if block.rule:
            rest = max(0, self._width - width_of(block.head) - 4)
            return [[("── ", "faint"), *self._marked(block.head), (" " + "─" * rest, "faint")]]
        mark = ("▸ " if self.is_folded(block) else "▾ ") if block.foldable else "  "
        first, *more = self._painter.wrap(self._marked(block.head), self._width - _INDENT)
        return [[(mark, "dim"), *first], *([("  ", ""), *row] for row in more)]

    def _body(self, block: Block, line: int) -> list[Line]:
        assert self._painter is not None
        margin: Line = [("│ ", block.bar)] if block.bar else [("  ", "")] if block.head else []
        size = self._body_size(block)
        if block.body is None or line >= size:
            return [[]]
        if self.wraps and not self.is_folded(block):
            rows = self._painter.wrap(
                self._marked(block.body.line(line)), self._width - width_of(margin)
            )
        elif line < block.peek or not self.is_folded(block):
            rows = [self._marked(block.body.line(line))]
        else:
            rows = [[(f"… {counted(size - line, 'more line')}", "dim")]]
        return [[*margin, *row] for row in rows]

    def start_of(self, index: int) -> Position:
        return Position(index, HEAD if self.blocks[index].head else 0)

    @property
    def end(self) -> Position:
        return self.clamp(Position(len(self.blocks), 1 << 60, 1 << 60))

    def clamp(self, position: Position) -> Position:
        """The nearest position that exists."""
        index = min(position.block, len(self.blocks) - 1)
        lines = self._lines(index)
        line = max(lines[0], min(position.line, lines[-1]))
        if not self.rows(index, line):
            line += 1
        return Position(index, line, min(position.row, len(self.rows(index, line)) - 1))

    def walk(self, start: Position, step: int) -> Iterator[Position]:
        """From `start` onwards (1) or backwards (-1), `start` included."""
        for index in range(start.block, len(self.blocks) if step > 0 else -1, step):
            lines = self._lines(index)[::step]
            if index == start.block:
                lines = lines[lines.index(start.line) :]
            for line in lines:
                rows = range(len(self.rows(index, line)))[::step]
                if (index, line) == start[:2]:
                    rows = rows[rows.index(start.row) :]
                yield from (Position(index, line, row) for row in rows)

    def _body_weight(self, block: Block) -> int:
        if not block.body:
            return 0
        return block.peek if self.is_folded(block) else block.body.weight()

    def _cumulative_weights(self) -> list[int]:
        if self._weights is None:
            self._weights = [0, *accumulate(2 + self._body_weight(b) for b in self.blocks)]
        return self._weights

    def fraction(self, position: Position) -> float:
        """Roughly how far down the page it is."""
        weights, lines = self._cumulative_weights(), self._lines(position.block)
        within = position.row / len(self.rows(position.block, position.line))
        through = (position.line - lines[0] + within) / len(lines)
        start, end = weights[position.block : position.block + 2]
        return (start + through * (end - start)) / weights[-1]

    def at_fraction(self, fraction: float) -> Position:
        weights = self._cumulative_weights()
        target = min(max(fraction, 0.0), 0.999999) * weights[-1]
        index = bisect_right(weights, target) - 1
        lines = self._lines(index)
        through = (target - weights[index]) / (weights[index + 1] - weights[index])
        return self.clamp(Position(index, lines[int(through * len(lines))]))
