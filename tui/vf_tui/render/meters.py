"""A share as a short bar."""

from math import isfinite

from rich.style import Style

from vf_tui.render.lines import Line

_CELLS = 10


def meter(share: float, ink: str | Style) -> Line:
    """Anything above zero shows, and only a whole fills it."""
    filled = 0
    if isfinite(share) and share > 0:
        filled = _CELLS if share >= 1 else max(1, min(_CELLS - 1, round(share * _CELLS)))
    return [("■" * filled, ink), ("·" * (_CELLS - filled), "faint")]
