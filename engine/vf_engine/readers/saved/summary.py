"""What the first pass over a saved line finds."""

from collections.abc import Hashable

from msgspec import Struct

from vf_engine.store.rows import Row


class Summary(Struct, gc=False):
    row: Row
    """Its number, task, rollout and place in the file are still to be set."""
    task: Hashable
    """The task's index, or else anything that its rollouts share."""
    env: str | None = None
    kind: str | None = None
    step: int | None = None
    trace_ids: tuple[str, ...] = ()
    records_stops: bool = True
    label: str | None = None
    """A v0 row's `task`, in which prime-rl keeps its env's name."""
