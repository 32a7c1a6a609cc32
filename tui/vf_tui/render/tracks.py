"""Figures on a flat scale, so that rows can be compared at a glance."""

from collections.abc import Iterable

from vf_engine.read.analysis.intervals import Interval
from vf_tui.render.frames import filled
from vf_tui.render.lines import Line
from vf_tui.render.numbers import score


class Track:
    """A scale that takes in 0, 1 and all the values."""

    def __init__(self, values: Iterable[float | None]) -> None:
        known = [0.0, 1.0, *(value for value in values if value is not None)]
        self._low, self._high = min(known), max(known)

    def share(self, value: float) -> float:
        return (value - self._low) / (self._high - self._low)

    def ends(self, cells: int) -> str:
        """To stand over it."""
        low = score(self._low)
        return low + score(self._high).rjust(cells - len(low))

    def line(
        self, cells: int, mean: float | None, interval: Interval | None, mark: float | None = None
    ) -> Line:
        """A dot on its interval. `mark` is a value to hold it against."""

        def cell(value: float) -> int:
            return round(self.share(value) * (cells - 1))

        line: Line = [("·", "faint")] * cells
        for place in range(cell(interval[0]), cell(interval[1]) + 1) if interval else ():
            line[place] = "━", "live"
        if mark is not None:
            line[cell(mark)] = "│", "accent"
        if mean is not None:
            line[cell(mean)] = "●", "key"
        return line


def change_bar(share: float, half: int) -> Line:
    """From -1 to 1: to the left of a middle line for a fall, and to its right for a rise."""
    fall, rise = filled(-share, half), filled(share, half)
    return [(("▆" * fall).rjust(half), "bad"), ("│", "faint"), (("▆" * rise).ljust(half), "ok")]
