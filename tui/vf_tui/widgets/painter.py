"""Painting lines in a theme's colours."""

import io
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme as RichTheme
from textual.app import App
from textual.cache import LRUCache
from textual.color import Color
from textual.strip import Strip

from vf_tui.render.lines import Line, sized
from vf_tui.render.safe import clean_line


class Painter:
    def __init__(self, colors: dict[str, str], dark: bool) -> None:
        def color(name: str) -> Color:
            return Color.parse(colors[name])

        paper, pen = color("background"), color("foreground")
        # A theme made of the terminal's own colours has none to blend.
        blends = paper.ansi is None and pen.ansi is None

        def faded(amount: float) -> Style:
            return Style(color=pen.blend(paper, amount).rich_color) if blends else Style(dim=True)

        def band(tint: Color, amount: float, otherwise: Style) -> Style:
            return Style(bgcolor=paper.blend(tint, amount).rich_color) if blends else otherwise

        inks = {
            name: Style(color=color(variable).rich_color)
            for name, variable in (
                ("ok", "success"),
                ("bad", "error"),
                ("warn", "warning"),
                ("live", "primary"),
                ("accent", "accent"),
            )
        }
        self._inks: dict[str, Style] = {
            **inks,
            "": Style(),
            "dim": faded(0.38),
            "faint": faded(0.7),
            "thought": faded(0.3) + Style(italic=True),
            "strong": Style(bold=True),
            "key": inks["live"] + Style(bold=True),
            "badge": inks["warn"] + Style(reverse=True, bold=True),
            "match": inks["warn"] + Style(reverse=True),
            "tab": inks["live"] + Style(reverse=True, bold=True),
        }
        plain = Style(color=pen.rich_color, bgcolor=paper.rich_color)
        self._papers = {
            "paper": plain,
            "bar": plain + band(pen, 0.04, Style()),
            "cursor": plain + band(color("primary"), 0.22, Style(underline=True)),
            "resting": plain + band(pen, 0.08, Style()),
        }
        self._strips: LRUCache[tuple[object, ...], Strip] = LRUCache(512)
        self.code_theme = "ansi_dark" if dark else "ansi_light"
        markdown = {
            **{f"markdown.h{level}": self._inks["key"] for level in range(1, 7)},
            "markdown.code": inks["accent"],
            "markdown.item.bullet": inks["live"],
            "markdown.item.number": inks["live"],
        }
        self._console = Console(
            file=io.StringIO(), theme=RichTheme(markdown), color_system="truecolor"
        )

    def _style(self, ink: str | Style) -> Style:
        return self._inks[ink] if isinstance(ink, str) else ink

    def has_ink(self, line: Line, ink: str) -> bool:
        return any(text and self._style(own) == self._inks[ink] for text, own in line)

    def strip(self, line: Line, width: int, paper: str = "paper", edge: str = "") -> Strip:
        """Most lines are the same from frame to frame, and a strip caches its own rendering.
        `edge` is a scrollbar's cell, at the right."""
        key = (*line, width, paper, edge)
        if (strip := self._strips.get(key)) is None:
            base = self._papers[paper]
            spans = [*sized(line, max(0, width - len(edge))), (edge, "faint")]
            segments = [Segment(text, base + self._style(ink)) for text, ink in spans if text]
            strip = self._strips[key] = Strip(segments, width)
        return strip

    def text(self, line: Line) -> Text:
        return Text.assemble(*((clean_line(text), self._style(ink)) for text, ink in line), end="")

    def wrap(self, line: Line, width: int) -> list[Line]:
        """Rows after the first keep the first one's indent."""
        text = self.text(line)
        if text.cell_len <= width:
            return [line]
        indent = min(len(text.plain) - len(text.plain.lstrip(" ")), width // 3)
        rows = text[indent:].wrap(self._console, max(2, width - indent))
        for row in rows:
            row.rstrip()
        return [[(" " * indent, ""), *_spans(row.render(self._console))] for row in rows]

    def render(self, renderable: RenderableType, width: int) -> list[Line]:
        options = self._console.options.update_width(max(4, width))
        return [_spans(row) for row in self._console.render_lines(renderable, options, pad=False)]


def _spans(segments: Iterable[Segment]) -> Line:
    return [(segment.text, segment.style or "") for segment in segments]


def painter_of(app: App[Any]) -> Painter:
    return _painter(app, app.theme)


@lru_cache(maxsize=4)
def _painter(app: App[Any], _theme: str) -> Painter:
    return Painter(app.get_css_variables(), app.current_theme.dark)
