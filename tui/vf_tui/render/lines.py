"""A line is spans of text, each with the name of an ink. No span is ever read as markup."""

from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from vf_tui.render.safe import clean_line

Span = tuple[str, str | Style]
Line = list[Span]
LEVELS = "▁▂▃▄▅▆▇█"
DOT: Span = (" · ", "dim")


def width_of(line: Line) -> int:
    return sum(cell_len(clean_line(text)) for text, _ in line)


def plain(line: Line) -> str:
    return "".join(text for text, _ in line)


def joined(parts: Iterable[Line], separator: Span = DOT) -> Line:
    line: Line = []
    for part in parts:
        if part:
            line += [separator, *part] if line else part
    return line


def sized(line: Line, width: int) -> Line:
    """Exactly `width` cells, ending in an ellipsis if it had to be cut."""
    fitted: Line = []
    for raw, ink in line:
        # Enough to fill the width, without cleaning megabytes that can't be shown.
        text = clean_line(raw[: 4 * width + 4])
        size = cell_len(text)
        if size > width:
            if width:
                return [*fitted, (set_cell_size(text, width - 1) + "…", ink)]
            return fitted
        fitted.append((text, ink))
        width -= size
    return [*fitted, (" " * width, "")]


def shifted(line: Line, cells: int) -> Line:
    """Without its first cells. Half of a wide character is left as a space."""
    rest: Line = []
    for raw, ink in line:
        text = clean_line(raw)
        if cells < (size := cell_len(text)):
            rest.append((Segment(text).split_cells(cells)[1].text, ink))
        cells = max(0, cells - size)
    return rest


def fitting(parts: list[tuple[int, Line]], width: int, separator: Span = DOT) -> Line:
    """The parts in order, less the least important ones (highest rank) until they fit."""
    kept = [(rank, part) for rank, part in parts if part]
    while len(kept) > 1 and width_of(joined((part for _, part in kept), separator)) > width:
        kept.remove(max(reversed(kept), key=lambda ranked: ranked[0]))
    return joined((part for _, part in kept), separator)


def marked(line: Line, spans: list[tuple[int, int]], ink: str) -> Line:
    """With those stretches of its text in `ink`."""
    result: Line = []
    offset = 0
    for text, own in line:
        done = 0
        for start, end in spans:
            start, end = max(done, start - offset), min(len(text), end - offset)
            if start < end:
                result += [(text[done:start], own), (text[start:end], ink)]
                done = end
        result.append((text[done:], own))
        offset += len(text)
    return result


def spread(left: Line, right: Line, width: int) -> Line:
    return [*sized(left, max(0, width - width_of(right))), *right]


def ruled(title: Line, width: int) -> Line:
    """A rule between two panes, which starts with the title of the lower one."""
    room = max(0, width - 8)
    words = sized(title, room) if width_of(title) > room else title
    line: Line = [("━ ", "faint"), *words, (" ", "")] if title else []
    return [*line, ("━" * (width - width_of(line)), "faint")]
