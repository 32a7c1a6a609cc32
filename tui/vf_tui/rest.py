"""Pauses between repeats of slow work, so that a live run can't keep the screen busy."""

from time import monotonic

_CHEAP_SECONDS = 0.005


class Rest:
    def __init__(self, *, times: int, at_least: float = 0.0) -> None:
        """Work is not begun again for `times` as long as it took, or `at_least` seconds."""
        self._times = times
        self._at_least = at_least
        self._until = 0.0

    @property
    def is_over(self) -> bool:
        return monotonic() >= self._until

    def after(self, began: float) -> None:
        """For work that began then, and has just ended. It adds to a rest that is under way."""
        cost = monotonic() - began
        seconds = self._times * cost if cost > _CHEAP_SECONDS else 0
        self._until = max(began, self._until) + max(seconds, self._at_least)

    def end(self) -> None:
        self._until = 0.0
