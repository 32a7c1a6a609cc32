"""One small row for each episode. Its messages stay on disk until it is opened."""

from math import isclose
from typing import NamedTuple

from msgspec import Struct

from vf_engine.events.names import episode_id
from vf_engine.events.records import DIVERGED, DerivedEpisode, Status, Tally
from vf_engine.read.store.activity import Progress
from vf_engine.read.store.measurements import Measurements

NOTHING_SPENT = Tally()
"""Shared by every queued row, and never changed."""


class Cohort(NamedTuple):
    """Where an episode belongs in a training run."""

    env: str
    kind: str
    """`train` or `eval`."""
    step: int | None


class Row(Struct, eq=False, gc=False, array_like=True):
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
    locator: object = None
    """Where its format finds the episode again. It means nothing to anything else."""
    seconds: float | None = None
    """How long it took. Some formats hold that, and not when it began."""
    cohort: Cohort | None = None
    group: str | None = None
    """The rollout group that a trainer put it in."""
    advantage: float | None = None
    """As its trainer saved it."""
    is_shipped: bool = False
    """A training batch took it."""
    dispatched: int | None = None
    """The training step that began it."""
    policy: int | None = None
    """The oldest version of the policy that it sampled from."""
    may_call_tools: bool = True
    """False where its format has seen that it calls none, which spares reading it for them."""
    measurements: Measurements | None = None
    """None until the run has been measured."""
    earlier: "Row | None" = None
    """While it runs again, the row as it was. That result stands until a new one replaces it."""
    worker: int | None = None
    """The one that plays it, or finished it."""
    origin: DerivedEpisode | None = None
    """In a replay, a rescore or a fork, the parent's episode that it is made from."""

    @property
    def id(self) -> str:
        return episode_id(self.task, self.rollout)

    @property
    def standing(self) -> Status:
        """The status that counts: during a re-run, that of the earlier result."""
        return (self.earlier or self).status

    @property
    def is_finished(self) -> bool:
        """Whether it has a result."""
        return (self.earlier or self).status in ("ok", "failed")

    @property
    def score(self) -> float | None:
        """The reward that counts: that of an episode which succeeded."""
        return self.reward if (self.earlier or self).status == "ok" else None

    @property
    def stopped_at_a_difference(self) -> bool:
        """It needed a reply that wasn't recorded, so it says nothing of the env's rewards."""
        return self.standing == "failed" and (self.error or "").startswith(f"{DIVERGED}:")

    @property
    def has_diverged(self) -> bool:
        """Whether it then stopped, or went on against the model."""
        return self.tally.divergences > 0 or self.stopped_at_a_difference

    @property
    def has_changed(self) -> bool:
        """It ended with another status or reward than its parent's episode."""
        origin = self.origin
        if origin is None or not self.is_finished or self.stopped_at_a_difference:
            return False
        old, new = origin.parent_reward, self.reward
        # A sum of the same parts in another order is no change.
        is_same = old == new if old is None or new is None else isclose(old, new, rel_tol=1e-12)
        return not is_same or self.standing != origin.parent_status

    def overwrite(self, other: "Row") -> None:
        """In place, so that a selection stays on the row."""
        for name in self.__struct_fields__:
            setattr(self, name, getattr(other, name))

    def age(self, now: float) -> float | None:
        """How long it took, or has taken so far."""
        if self.status == "running" and self.started:
            return now - self.started
        return self.seconds

    def idle(self, now: float) -> float | None:
        """Since the last sign of life, for an episode in flight."""
        return max(0.0, now - self.progress.last_time) if self.progress else None
