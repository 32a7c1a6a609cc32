"""One small row for each episode. Its messages stay on disk until it is opened."""

from msgspec import Struct

from vf_engine.events.names import episode_id
from vf_engine.events.records import Status, Tally
from vf_engine.store.activity import Progress

NOTHING_SPENT = Tally()
"""Shared by every queued row, and never changed."""


class Row(Struct, eq=False):
    number: int
    task: int
    rollout: int
    tally: Tally
    status: Status = "queued"
    started: float | None = None
    finished: float | None = None
    reward: float | None = None
    stops: tuple[str, ...] = ()
    truncated: bool = False
    error: str | None = None
    progress: Progress | None = None
    plays: int = 0
    """How many times it has ended."""
    first_byte: int = 0
    last_byte: int = 0
    """The stretch of the journal that holds the episode's events."""

    @property
    def id(self) -> str:
        return episode_id(self.task, self.rollout)

    @property
    def is_finished(self) -> bool:
        return self.status in ("ok", "failed")
