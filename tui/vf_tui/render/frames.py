"""Boxes and solid bars, which every screen of figures draws alike."""

from collections.abc import Sequence

from rich.style import Style

from vf_tui.render.lines import Line, Span, sized, width_of

FRAME_CELLS = 2
"""What a frame adds to the width, and to the height."""
_TITLE_CELLS = 6


def fits_in_frame(title: Line, remark: Line, width: int) -> bool:
    return width_of(title) + width_of(remark) + _TITLE_CELLS + 2 <= width


def framed(
    body: Sequence[Line],
    width: int,
    height: int,
    *,
    title: Line,
    remark: Line | None = None,
    foot: Line | None = None,
    is_focused: bool = False,
) -> list[Line]:
    """Exactly that size. The frame of the one in focus is heavy, so it needs no colour.
    `foot` is laid over the bottom edge, which shows through wherever it has no ink."""
    ink = "live" if is_focused else "faint"
    flat, side, corners = ("━", "┃", "┏┓┗┛") if is_focused else ("─", "│", "╭╮╰╯")
    inner = max(0, width - FRAME_CELLS)
    right: Line = [(" ", ""), *remark, (" ", ""), (flat, ink)] if remark else []
    left: Line = [(flat, ink), (" ", ""), *title, (" ", "")]
    rule = flat * (inner - width_of(left) - width_of(right))
    bottom = [(t, own) if own else (flat * len(t), ink) for t, own in sized(foot or [], inner)]
    rows = [*body, *[[]] * height][: max(0, height - FRAME_CELLS)]
    return [
        [(corners[0], ink), *sized([*left, (rule, ink), *right], inner), (corners[1], ink)],
        *([(side, ink), *sized(row, inner), (side, ink)] for row in rows),
        [(corners[2], ink), *bottom, (corners[3], ink)],
    ]


def side_by_side(columns: Sequence[list[Line]]) -> list[Line]:
    return [[span for line in row for span in line] for row in zip(*columns, strict=True)]


def shares(total: int, parts: int) -> list[int]:
    """Sizes that add up to the total, and differ by one at most."""
    return [total * (n + 1) // parts - total * n // parts for n in range(parts)]


def filled(share: float, steps: int) -> int:
    """A little is never drawn as none, nor nearly all as all."""
    if share >= 1:
        return steps
    return max(1, min(steps - 1, round(share * steps))) if share > 0 else 0


def meter(share: float, cells: int, ink: str | Style = "live") -> list[Span]:
    """A bar that lies flat. Its blocks leave a gap above them, so that rows don't run together."""
    full = filled(share, cells)
    block = "▆" if share * cells >= 0.5 else "▂"
    return [(block * full, ink), ("▁" * (cells - full), "faint")]
