"""What the first pass over a saved episode finds: its row, and where that belongs."""

from collections.abc import Hashable
from typing import NamedTuple

from msgspec import Struct

from vf_engine.events.records import Tally
from vf_engine.read.store.rows import Row


class OwnEpisode(NamedTuple):
    """An episode of one of our runs, whose file may hold a record for each time it was played."""

    run: str
    task: int
    rollout: int


class EpisodeSummary(Struct, gc=False):
    row: Row
    """Its number, task, rollout and cohort are still to be set."""
    task: Hashable
    """The task's index, or else anything that its rollouts share."""
    env: str | None = None
    kind: str | None = None
    step: int | None = None
    id: str = ""
    """The episode's own, as it was saved."""
    trace_ids: tuple[str, ...] = ()
    records_stops: bool = True
    label: str | None = None
    """What to call its env in a training run, if `env` is unknown."""
    own: OwnEpisode | None = None


def saved_row() -> Row:
    """A blank row for an episode that has ended. The intake numbers it."""
    return Row(0, 0, 0, Tally(), "ok", plays=1)
