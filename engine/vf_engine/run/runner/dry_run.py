"""What a resume would do, found without writing anything."""

from collections import Counter

from vf_engine.errors import InputError
from vf_engine.read.formats.journal.unplayed import has_no_start
from vf_engine.run.hosting.crew import Crew
from vf_engine.run.runner.output import still_running
from vf_engine.run.runner.resuming import resumable_store
from vf_engine.run.runner.run import run_folder
from vf_engine.run.runner.saved_rows import rows_to_run_again

_IDS_SHOWN = 10
_WHY = {"queued": "never started", "ok": "missing from traces.jsonl"}
"""By status, where that doesn't say it."""


def resume_preview(crew: Crew, *, scripted: bool) -> str:
    """Raises the InputError that the resume would."""
    folder = run_folder(crew.env)
    episodes = len(crew.env.task_keys) * crew.env.options.num_rollouts
    everything = f"--resume would run all {episodes:,} episodes"
    try:
        if folder.journal.exists() and folder.has_writer():
            raise still_running(folder)
        if has_no_start(folder):
            return everything
        store = resumable_store(folder, crew, scripted=scripted)
        rows = [*store.queued.values(), *rows_to_run_again(folder.traces, store)]
    except OSError as error:
        raise InputError(f"can't read {folder.path}: {error.strerror}") from None
    if not store.rows:
        return everything
    if not rows:
        return "--resume would run nothing: every episode has succeeded"
    rows.sort(key=lambda row: row.number)
    kinds = Counter(_WHY.get(row.status, row.status) for row in rows)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    ids = " ".join(row.id for row in rows[:_IDS_SHOWN])
    if len(rows) > _IDS_SHOWN:
        ids += f" and {len(rows) - _IDS_SHOWN:,} more"
    return f"--resume would run {len(rows):,} of {len(store.rows):,} episodes ({counts}): {ids}"
