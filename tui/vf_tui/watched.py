"""The run that the screens are looking at."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from vf_engine.readers.base import EpisodeReader, RunReader
from vf_engine.store.rows import Row
from vf_engine.store.run import RunStore

SLICE_SECONDS = 0.02
"""How long reading may hold up the screen. What is left is read at the next beat."""


@dataclass
class Watched:
    reader: RunReader
    clock: Callable[[], float] = time.time
    told: str | None = None
    """The last reason for a stop or a pause that the user was alerted to."""
    _episode: EpisodeReader | None = None
    _has_loaded: bool = False

    @property
    def store(self) -> RunStore:
        return self.reader.store

    @property
    def now(self) -> float:
        return self.clock() if self.store.is_live else self.store.last_time

    @property
    def is_loading(self) -> bool:
        return not self.reader.is_caught_up or bool(
            self._episode and not self._episode.is_caught_up
        )

    def advance(self) -> bool:
        """Returns whether there may be something new to draw."""
        was_loading = self.is_loading
        changed = self.reader.catch_up(SLICE_SECONDS)
        if self.reader.is_caught_up and not self._has_loaded:
            self._has_loaded = changed = True
            self.store.order_version += 1
        changed |= self.reader.take_tokens()
        if self._episode is not None:
            self._episode.catch_up(SLICE_SECONDS)
        return changed or was_loading or self.store.is_live

    def episode(self, row: Row) -> EpisodeReader:
        """Only one episode is held at a time, so a load for an earlier selection just ends."""
        if self._episode is None or self._episode.row is not row:
            self._episode = self.reader.episode(row)
        self._episode.catch_up(SLICE_SECONDS)
        return self._episode

    def ordered_rows(self) -> list[Row]:
        """While live: running, longest first; then ended, latest first; then queued."""
        store = self.store
        if not (store.is_live and self._has_loaded):
            return store.rows
        return [*store.running.values(), *reversed(store.done.values()), *store.queued.values()]
