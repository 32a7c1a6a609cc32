"""What the first pass over a saved line finds."""

from collections.abc import Hashable
from typing import NamedTuple

from msgspec import Struct

from vf_engine.read.store.rows import Row


class OwnEpisode(NamedTuple):
    """An episode of one of our runs, whose file may hold a record for each time it was played."""

    run: str
    task: int
    rollout: int


class Summary(Struct, gc=False):
    row: Row
    """Its number, task, rollout and place in the file are still to be set."""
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
    """A v0 row's `task`, in which prime-rl keeps its env's name."""
    own: OwnEpisode | None = None
