"""Finding a pattern in a page, also in what is folded or was never drawn."""

from collections.abc import Iterator

from vf_engine.read.analysis.patterns import Pattern
from vf_tui.render.lines import plain
from vf_tui.widgets.page import HEAD, Page, Position


def find(page: Page, pattern: Pattern, start: Position, direction: int) -> Position | None:
    """The next match (1), the previous (-1) or the first from `start` on (0), round the page.
    Its block is unfolded. Raises InputError."""
    step, count = direction or 1, len(page.blocks)
    for offset in range(count + 1):
        index = (start.block + step * offset) % count
        after = start if offset == 0 else None
        for line in _lines(page, pattern, index, after.line if after else None, step):
            if line != HEAD:
                page.fold(page.blocks[index], False)
            rows = page.matching_rows(index, line) or [0]
            for position in (Position(index, line, row) for row in rows[::step]):
                if after is None or _lies_ahead(position, after, direction):
                    return position
    return None


def _lies_ahead(position: Position, start: Position, direction: int) -> bool:
    if direction == 0:
        return position >= start
    return position > start if direction > 0 else position < start


def _lines(page: Page, pattern: Pattern, index: int, first: int | None, step: int) -> Iterator[int]:
    """The lines of a block that match, from `first` on."""
    block = page.blocks[index]
    lines = [plain(block.head or []).replace("\n", " "), *page.body_lines(block)]
    edge = (0 if step > 0 else len(lines) - 1) if first is None else max(0, first - HEAD)
    while 0 <= edge < len(lines):
        rest = lines[edge:] if step > 0 else lines[: edge + 1]
        text = "\n".join(rest)
        if (span := pattern.search(text, backward=step < 0)) is None:
            return
        found = text.count("\n", 0, span[0]) + (edge if step > 0 else 0)
        if found or block.head:
            yield found + HEAD
        edge = found + step
