"""A run's workers, and what held them up, in words."""

from collections import Counter

from vf_engine.events.types import StackSampled
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.panels import Entry, Panel, sentence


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


def workers_panel(store: RunStore) -> Panel:
    """Empty for the usual one, if nothing befell it."""
    workers, blockers = store.workers, blockers_text(store)
    entries = [sentence(blockers, "warn")] if blockers else []
    is_edited = any(worker.sources for worker in workers.started.values())
    if len(workers.started) < 2 and not (workers.ended or is_edited):
        return Panel("Workers", entries)
    playing = Counter(row.worker for row in store.running.values())
    began = store.started.time
    finished = Counter(row.worker for row in store.done.values() if (row.finished or 0) >= began)
    most = max(1, *(finished[number] for number in workers.started))
    for number, worker in workers.started.items():
        name = f"{number} · " + f"{worker.host} pid {worker.pid}".strip()
        cells = [f"{finished[number]:,}", *[f"{playing[number]:,}"] * store.is_live]
        entries.append(Entry(name, cells, finished[number] / most))
        if ended := workers.ended.get(number):
            entries.append(sentence(f"  ✗ {ended.cause}", "warn"))
        if worker.sources:
            entries.append(sentence("  on edited code", "warn"))
    return Panel("Workers", entries, heads=["finished", *["playing"] * store.is_live])
