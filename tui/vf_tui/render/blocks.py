"""Blocks: the foldable pieces of a page. A body is cut into lines only when it is drawn."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Protocol

from rich.console import RenderableType
from rich.text import Text

from vf_tui.render.lines import Line, plain

PIECE_CHARS = 4000
"""A longer line is wrapped a piece at a time, so that no line can stall the screen."""


class Layout(Protocol):
    """What a body needs of the screen that it is drawn on."""

    code_theme: str

    def text(self, line: Line) -> Text: ...

    def wrap(self, line: Line, width: int) -> list[Line]: ...

    def render(self, renderable: RenderableType, width: int) -> list[Line]: ...


class Body(Protocol):
    def size(self, layout: Layout, width: int) -> int:
        """How many lines there are, before wrapping."""

    def line(self, index: int) -> Line: ...

    def plain_lines(self) -> list[str]: ...

    def text(self) -> str: ...

    def weight(self) -> int:
        """Roughly how many rows it fills, found cheaply, for the scrollbar."""


@dataclass(frozen=True)
class Run:
    text: str
    ink: str = ""
    prefix: str = ""


class Prose:
    """Text of any size, in runs of one ink each."""

    def __init__(self, *runs: Run, highlight: Callable[[str], Line] | None = None) -> None:
        self._runs = runs
        self._highlight = highlight
        self._pieces: list[str] | None = None
        self._starts: list[int] = []
        self._weight: int | None = None

    def size(self, layout: Layout, width: int) -> int:
        if self._pieces is None:
            self._pieces = []
            for run in self._runs:
                self._starts.append(len(self._pieces))
                lines = run.text.replace("\r\n", "\n").split("\n")
                is_short = max(map(len, lines)) <= PIECE_CHARS
                self._pieces += lines if is_short else [p for line in lines for p in _pieces(line)]
        return len(self._pieces)

    def line(self, index: int) -> Line:
        assert self._pieces is not None
        run, piece = self._runs[bisect_right(self._starts, index) - 1], self._pieces[index]
        return self._highlight(piece) if self._highlight else [(run.prefix + piece, run.ink)]

    def plain_lines(self) -> list[str]:
        return self._pieces or []

    def text(self) -> str:
        return "\n".join(
            run.prefix + run.text.replace("\n", f"\n{run.prefix}") for run in self._runs
        )

    def weight(self) -> int:
        if self._weight is None:
            self._weight = sum(
                1 + run.text.count("\n") + len(run.text) // 160 for run in self._runs
            )
        return self._weight


def _pieces(line: str) -> Iterator[str]:
    start = 0
    while len(line) - start > PIECE_CHARS:
        end = start + PIECE_CHARS
        if (space := line.rfind(" ", end - 80, end)) >= 0:
            end = space + 1
        yield line[start:end]
        start = end
    yield line[start:]


def prose(text: str, ink: str = "") -> Prose:
    return Prose(Run(text, ink))


class Drawn:
    """A few lines whose layout depends on the width, such as a table or a chart."""

    def __init__(self, draw: Callable[[Layout, int], list[Line]], weight: int = 1) -> None:
        self._draw = draw
        self._weight = weight
        self._drawn_for: tuple[Layout, int] | None = None
        self._lines: list[Line] = []

    def size(self, layout: Layout, width: int) -> int:
        if self._drawn_for != (layout, width):
            self._drawn_for, self._lines = (layout, width), self._draw(layout, width)
        return len(self._lines)

    def line(self, index: int) -> Line:
        return self._lines[index]

    def plain_lines(self) -> list[str]:
        return [plain(line).replace("\n", " ").rstrip() for line in self._lines]

    def text(self) -> str:
        return "\n".join(self.plain_lines())

    def weight(self) -> int:
        return len(self._lines) or self._weight


def fixed(lines: list[Line]) -> Drawn:
    return Drawn(lambda _layout, _width: lines, len(lines))


def rendered(make: Callable[[Layout], RenderableType], weight: int = 1) -> Drawn:
    return Drawn(lambda layout, width: layout.render(make(layout), width), weight)


@dataclass(eq=False)
class Block:
    key: Hashable
    """The same across rebuilds, so that the cursor and the folds stay with it."""
    head: Line | None = None
    body: Body | None = None
    bar: str | None = None
    """The ink of a bar down the body's left side."""
    rule: bool = False
    """The head is drawn out to the edge, as a divider."""
    gap: bool = True
    foldable: bool = False
    folded: bool = False
    """At first."""
    peek: int = 0
    """Lines that stay in view when it is folded."""
    source: Callable[[], str] | None = None
    """What copying gives, where that isn't the body as shown."""
    images: tuple[str, ...] = ()
    about: object = None
    """What the block belongs to."""
    message: int | None = None
    """The number of the message that it shows, or shows a part of."""
    opens: object = None
    """Where Enter leads."""

    def text(self) -> str:
        if self.source:
            return self.source()
        return self.body.text() if self.body else plain(self.head or [])


def note(key: Hashable, text: str, ink: str = "dim") -> Block:
    return Block(key, body=prose(text, ink))


def heading(key: Hashable, title: str, body: Body | None = None, *details: str) -> Block:
    head: Line = [(title, "strong"), *((f" · {detail}", "dim") for detail in details if detail)]
    return Block(key, head, body, foldable=body is not None)
