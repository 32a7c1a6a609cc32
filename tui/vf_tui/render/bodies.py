"""Bodies for structured text: tables, JSON, Markdown and code."""

import re
from collections.abc import Sequence

from rich.table import Table

from vf_tui.render.blocks import Body, Layout, Prose, Run, prose, rendered
from vf_tui.render.lines import Line
from vf_tui.render.safe import clean

MAX_STYLED_CHARS = 12_000
"""Markdown and code are laid out whole, so longer text stays plain rather than stall."""
MAX_CELL_CHARS = 2000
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


def _cut(text: str) -> str:
    return text if len(text) <= MAX_CELL_CHARS else f"{text[:MAX_CELL_CHARS]}…"


def json_body(text: str) -> Body:
    def highlight(line: str) -> Line:
        match = _JSON_KEY.match(line)
        return [(match[1], "live"), (match[2], "")] if match else [(line, "")]

    return Prose(Run(text), highlight=highlight)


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
