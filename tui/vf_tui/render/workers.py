"""A run's workers, and what held them up, in words."""

from collections import Counter

from vf_engine.events.types import StackSampled
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.lines import Line
from vf_tui.render.numbers import counted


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


def worker_rows(store: RunStore) -> list[list[Line]]:
    """Under the titles of `WORKER_COLUMNS`."""
    playing = Counter(row.worker for row in store.running.values())
    began = store.started.time
    finished = Counter(row.worker for row in store.done.values() if (row.finished or 0) >= began)
    rows: list[list[Line]] = []
    for number, worker in store.workers.started.items():
        state: Line = [(f"playing {counted(playing[number], 'episode')}", "live")]
        if ended := store.workers.ended.get(number):
            state = [(ended.cause, "warn")]
        elif not store.is_live:
            state = [("ended with the run", "dim")]
        if worker.sources:
            state.append((" · on edited code", "warn"))
        place = f"{worker.host} pid {worker.pid}".strip()
        rows.append([[(str(number), "")], [(place, "dim")], [(f"{finished[number]:,}", "")], state])
    return rows


WORKER_COLUMNS = ("worker", "where", "finished", "state")
