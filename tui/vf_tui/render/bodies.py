"""Bodies for structured text: tables, JSON, Markdown and code."""

import re
from collections.abc import Iterator, Sequence
from math import ceil

from rich.table import Table

from vf_engine import jsonio
from vf_engine.jsonio import Json
from vf_tui.render.blocks import Body, Drawn, Layout, Prose, Run, prose, rendered
from vf_tui.render.lines import Line, width_of
from vf_tui.render.safe import clean, clean_line

MAX_STYLED_CHARS = 12_000
"""Markdown and code are laid out whole, so longer text stays plain rather than stall."""
MAX_CELL_CHARS = 2000
_MOST_COLUMNS, _LEAST_COLUMN_ROWS, _PAIR_PADDING = 4, 3, 6
_DEEPEST_INDENT = 16
_DATA_KEY = re.compile(r"( *[^ │][^:]{0,200}:)(.*)", re.DOTALL)
_JSON_KEY = re.compile(r'(\s*"(?:[^"\\]|\\.){0,200}":)(.*)', re.DOTALL)


def table(header: Sequence[str] | None, rows: Sequence[Sequence[Line]]) -> Body:
    def make(layout: Layout) -> Table:
        grid = Table(
            box=None, show_header=bool(header), pad_edge=False, padding=(0, 1), header_style=""
        )
        for title in header or [""] * len(rows[0]):
            grid.add_column(layout.text([(title, "dim")]), overflow="fold")
        for row in rows:
            grid.add_row(*(layout.text([(_cut(text), ink) for text, ink in cell]) for cell in row))
        return grid

    return rendered(make, len(rows))


def labelled(rows: dict[str, Line]) -> Body:
    return table(None, [[[(label, "dim")], line] for label, line in rows.items()])


def pairs(rows: Sequence[Sequence[Line]]) -> Body:
    """Names with their values, in as many columns as fit."""

    def cells(column: Sequence[Sequence[Line]]) -> int:
        return sum(max(width_of(row[side]) for row in column) for side in (0, 1)) + _PAIR_PADDING

    def draw(layout: Layout, width: int) -> list[Line]:
        heights = (ceil(len(rows) / count) for count in range(_MOST_COLUMNS, 0, -1))
        for height in (max(height, _LEAST_COLUMN_ROWS) for height in heights):
            if sum(cells(rows[y : y + height]) for y in range(0, len(rows), height)) <= width:
                break
        across = (rows[y::height] for y in range(min(height, len(rows))))
        grid = table(None, [[cell for row in line for cell in (*row, [])] for line in across])
        return [grid.line(index) for index in range(grid.size(layout, width))]

    return Drawn(draw, len(rows))


def _cut(text: str) -> str:
    return text if len(text) <= MAX_CELL_CHARS else f"{text[:MAX_CELL_CHARS]}…"


def json_body(text: str) -> Body:
    def highlight(line: str) -> Line:
        match = _JSON_KEY.match(line)
        return [(match[1], "live"), (match[2], "")] if match else [(line, "")]

    return Prose(Run(text), highlight=highlight)


def data_body(data: Json) -> Body:
    """A key to a line, and text of several lines as it would be read. Other values stay JSON,
    since `"4"` where `4` was meant is a common bug."""

    def highlight(line: str) -> Line:
        match = _DATA_KEY.match(line)
        return [(match[1], "live"), (match[2], "")] if match else [(line, "")]

    return Prose(Run("\n".join(_data_lines(data, "")) or "(none)"), highlight=highlight)


def _data_lines(data: Json, indent: str) -> Iterator[str]:
    for key, value in data.items():
        name, inner = f"{indent}{clean_line(str(key))}:", f"{indent}  "
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = {str(place): item for place, item in enumerate(value)}
        if isinstance(value, dict) and value and len(inner) <= _DEEPEST_INDENT:
            yield name
            yield from _data_lines(value, inner)
        elif isinstance(value, str) and "\n" in value.strip():
            yield name
            yield f"{inner}│ " + value.replace("\n", f"\n{inner}│ ")
        else:
            yield f"{name} {jsonio.inline(value)}"


def markdown(text: str) -> Body:
    if len(text) > MAX_STYLED_CHARS:
        return prose(text)
    # Only when asked for, like Syntax below: together they are a tenth of the start-up.
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    def make(layout: Layout) -> Markdown:
        document = Markdown("", code_theme=layout.code_theme, hyperlinks=False)
        # With HTML on, tags such as <answer> would vanish, and they are often the point.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        document.parsed = parser.parse(clean(text))
        return document

    return rendered(make, text.count("\n") + 1)


def code(text: str) -> Body:
    if len(text) > MAX_STYLED_CHARS:
        return prose(text)
    from rich.syntax import Syntax

    return rendered(
        lambda layout: Syntax(clean(text), "python", theme=layout.code_theme, word_wrap=True),
        text.count("\n") + 1,
    )
