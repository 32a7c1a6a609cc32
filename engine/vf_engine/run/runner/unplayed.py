"""The end of an episode that nothing is playing: one that was still queued, or lost its worker."""

from time import time

from vf_engine import jsonio
from vf_engine.events.records import ERROR_CHARS, Error
from vf_engine.events.rows import stamped
from vf_engine.events.types import EpisodeFinished
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.redaction.excerpts import head
from vf_engine.run.engines.base import CANCELLED, run_fields
from vf_engine.run.hosting.jobs import Played


def unplayed(store: RunStore, row: Row, lines: list[bytes], cause: Error) -> Played:
    """`lines` are what the journal has of it, and the only place where its transcript is."""
    # Imported here, so that a run in which nothing is cut off needs no reader.
    from vf_engine.read.formats.journal.episodes import ended_detail

    detail = ended_detail(row.number, lines)
    now, is_running = time(), row.status == "running"
    finished = EpisodeFinished(
        row.number,
        now,
        status="cancelled" if cause is CANCELLED else "failed",
        started=row.started if is_running and row.started else now,
        tally=row.tally,
        error=None if cause is CANCELLED else head(str(cause), ERROR_CHARS - 1),
        worker=row.worker if is_running else None,
    )
    start = detail.attempts[-1].start if detail.attempts else None
    key = start.key if start else store.task_keys[row.task]
    data = start.task if start else {"idx": row.task}
    record = {
        "id": row.id,
        **run_fields(store.started),
        "task": {"type": "Task", "data": data, "key": key, "hash": key},
        "ok": False,
        "is_timeout": cause.type == "TimeoutError",
        "errors": [cause],
        "traces": [],
    }
    return Played(finished, jsonio.dumps(stamped(record, finished)), has_traces=False)
