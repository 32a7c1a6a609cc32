"""Working out a screen's content between frames, and again as the filter or the run changes."""

from collections.abc import Callable, Hashable, Iterator
from time import monotonic

from vf_engine.errors import InputError
from vf_engine.read.reader import run_for
from vf_tui.rest import Rest
from vf_tui.watched import SLICE_SECONDS, Watched


class Job:
    """Work that is begun again at once when the question changes, and after a rest when only the
    run has."""

    def __init__(self, watched: Watched, rest: Rest) -> None:
        self._watched, self._rest = watched, rest
        self._steps: Iterator[None] | None = None
        self._asked: Hashable = None
        self._seen: Hashable = None
        self.problem: str | None = None

    @property
    def is_busy(self) -> bool:
        return self._steps is not None

    def is_new(self, asked: Hashable) -> bool:
        return (asked, self._watched.reader.restarts) != self._asked

    def advance(self, asked: Hashable, seen: Hashable, work: Callable[[], Iterator[None]]) -> bool:
        """Returns whether it has just ended."""
        is_due = seen != self._seen and not self._steps and self._rest.is_over
        if is_due or self.is_new(asked):
            self._steps = self._guarded(work(), is_first=self.is_new(asked))
            self._asked, self._seen = (asked, self._watched.reader.restarts), seen
        if self._steps is None or not run_for(SLICE_SECONDS, self._steps):
            return False
        self._steps = None
        return True

    def _guarded(self, steps: Iterator[None], *, is_first: bool) -> Iterator[None]:
        began, self.problem = monotonic(), None
        try:
            yield from steps
        except (InputError, OSError) as error:
            self.problem = str(error)
        self._rest.end()
        if self._watched.store.is_live:
            # The first time reads the whole run, which says nothing of what the next will cost.
            self._rest.after(monotonic() if is_first else began)
