"""Deciding which worker gets each job."""

from collections import Counter
from collections.abc import Iterable, Set

from vf_engine.run.hosting.jobs import Job
from vf_engine.run.workers.link import WorkerLink

_LOSSES_TO_SUSPECT = 3
"""With no reply in between. It finds a culprit that left no trace."""


class Placement:
    """An episode that may have killed a worker plays alone, until it gets further than it did."""

    def __init__(self) -> None:
        self.waiting: dict[int, Job] = {}
        self._suspects: set[int] = set()
        self.losses: Counter[int] = Counter()

    def note_loss(self, episodes: Set[int], suspects: Iterable[int]) -> None:
        self.losses.update(episodes)
        self._suspects |= {*suspects} & episodes
        self._suspects |= {n for n in episodes if self.losses[n] >= _LOSSES_TO_SUSPECT}

    def forget(self, episode: int) -> None:
        """Its losses are held against it no longer."""
        self.losses.pop(episode, None)
        self._suspects.discard(episode)

    def note_progress(self, episode: int, links: Iterable[WorkerLink]) -> bool:
        """Returns whether that freed a worker."""
        self.forget(episode)
        for link in links:
            # The next suspect needs the worker empty, which it never would be again.
            if link.alone == episode and not (episode in link.jobs and self._suspects):
                link.alone = None
                return True
        return False

    def open_links(self, links: Iterable[WorkerLink]) -> list[WorkerLink]:
        """Those that an ordinary job may go to."""
        suspects_wait = bool(self._suspects) and not self._suspects.isdisjoint(self.waiting)
        return [link for link in _usable(links) if link.jobs or not suspects_wait]

    def place(self, links: list[WorkerLink]) -> None:
        for number in sorted(self._suspects.intersection(self.waiting)) if self._suspects else ():
            if empty := next((link for link in _usable(links) if not link.jobs), None):
                empty.alone = number
                empty.play(self.waiting.pop(number))
        if usable := self.open_links(links):
            for number in [number for number in self.waiting if number not in self._suspects]:
                min(usable, key=lambda link: len(link.jobs)).play(self.waiting.pop(number))


def _usable(links: Iterable[WorkerLink]) -> list[WorkerLink]:
    return [link for link in links if link.is_ready and not link.is_retired and link.alone is None]
