"""The overview's panel of a run's workers."""

from collections import Counter

from vf_engine.read.store.run import RunStore
from vf_tui.render.panels import Entry, Panel, sentence
from vf_tui.render.workers import blockers_text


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
