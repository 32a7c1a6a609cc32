"""A run's workers, and what held them up, in words."""

from vf_engine.events.types import StackSampled
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore


def blocking_episode(store: RunStore) -> tuple[Row, StackSampled] | None:
    for row in store.running.values() if store.is_live else ():
        if row.progress and (stuck := row.progress.stuck) and stuck.is_blocking:
            return row, stuck
    return None


def blockers_text(store: RunStore) -> str:
    """Empty if no function has blocked."""
    places = ", ".join(map(str, store.workers.blockers.values()))
    return f"{places} held up other episodes" if places else ""


def workers_text(store: RunStore) -> str:
    """Empty for the usual one, if it lasted."""
    workers = store.workers
    if len(workers.started) < 2:
        return ""
    ended = f", {len(workers.ended):,} replaced" if workers.ended else ""
    return f"{len(workers.started):,} started{ended}"
