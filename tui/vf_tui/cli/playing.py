"""Claiming a run's folder and playing it, once its env has begun to load."""

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Callable

from vf_engine.errors import InputError
from vf_engine.jsonio import texts
from vf_engine.read.store.run import RunStore
from vf_engine.run.engines.choosing import load_config
from vf_engine.run.hosting.crew import Crew, ThisProcess
from vf_engine.run.runner.log import OutputCapture
from vf_engine.run.runner.process import execute_as_process, exit_after
from vf_engine.run.runner.run import Run
from vf_engine.run.workers.first import FirstWorker
from vf_engine.run.workers.pool import WorkerPool
from vf_tui.cli.printing import printer
from vf_tui.cli.progress import report_progress
from vf_tui.cli.status import FAILED, FINISHED, run_status
from vf_tui.launching.process import StartedRun
from vf_tui.launching.setups import Prepared
from vf_tui.render.run_text import summary_text


def claim(
    prepared: Prepared, first: FirstWorker | None, capture: OutputCapture, *, watched: bool
) -> Run | None:
    """With no worker, the env is loaded here. None after a dry run. Raises InputError."""
    crew: Crew
    if first is None:
        crew = ThisProcess(load_config(prepared.settings))
    else:
        crew = WorkerPool(first, terminal=None if watched else capture.stdout)
    if crew.env.options.dry_run:
        if crew.env.options.resume:
            from vf_engine.run.runner.dry_run import resume_preview

            printer(capture.stderr)(resume_preview(crew, scripted=prepared.scripted))
        printer(capture.stdout)(json.dumps(crew.env.settings, indent=2))
        return None
    run = Run(
        crew,
        scripted=prepared.scripted,
        watched=watched,
        derived=prepared.derived,
        reruns=prepared.reruns,
    )
    capture.save_to(run.folder.log, run.env.redactor, verbose=run.options.verbose)
    return run


def play_plainly(run: Run, capture: OutputCapture, *, fails_on_change: bool) -> int:
    say, write = printer(capture.stderr), printer(capture.stdout)
    status = _play(run, capture, say=say, started=lambda: None)
    if run.store.reason:
        say(f"vf-tui: {run.store.reason}")
    # After a fault, the folder may hold less than this process saw.
    with contextlib.suppress(InputError):
        write(summary_text(run.store if run.is_saved else _as_saved(run), run.folder.shown))
    if fails_on_change and run.store.status == "finished":
        # An episode that fails as it did before is no regression.
        changes = run.store.totals.changes
        return FAILED if changes.changed or changes.diverged else FINISHED
    return status


def _as_saved(run: Run) -> RunStore:
    from vf_engine.read.formats.journal.run import JournalRun

    reader = JournalRun(run.folder)
    reader.catch_up()
    return reader.store


def play_for_monitor(run: Run, capture: OutputCapture) -> int:
    report = printer(capture.stdout)
    started = StartedRun(run.folder.path, run.store.started.id, _files_of(run)).report()
    return _play(run, capture, say=lambda _line: None, started=lambda: report(started))


def leave(run: Run, status: int) -> int:
    """Where a worker played the env, this process has nothing for Python's slow exit to close."""
    if isinstance(run.crew, WorkerPool) and not run.options.ray:
        os._exit(status)
    return status


def _files_of(run: Run) -> list[str]:
    """Those whose change could change its results."""
    env = run.env
    named = (os.path.abspath(text) for text in texts(env.settings["env"]) if os.path.isfile(text))
    return [*dict.fromkeys([*(file.path for file in env.sources), *named])]


def _play(
    run: Run, capture: OutputCapture, *, say: Callable[[str], None], started: Callable[[], None]
) -> int:
    try:
        execute_as_process(run, lambda: report_progress(run, say, started), say)
        status = run_status(run.store)
    except (Exception, SystemExit):
        report = run.env.redactor.error(traceback.format_exc())
        print(report, file=sys.stderr)
        say(f"vf-tui: the run crashed:\n{report}")
        status = FAILED
    capture.close()
    exit_after(run, run.env.cleanup_seconds, status)
    return status
