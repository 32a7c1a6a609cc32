"""Playing a run in this process, with plain output or for a monitor."""

import contextlib
import json
import os
import pickle
import sys
import traceback
from collections.abc import Callable

from vf_engine.errors import InputError
from vf_engine.jsonio import Json, texts
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.config.base import typed
from vf_engine.run.config.importing import blame
from vf_engine.run.engines.choosing import load_config
from vf_engine.run.hosting.crew import Crew, ThisProcess
from vf_engine.run.runner.dry_run import resume_preview
from vf_engine.run.runner.log import OutputCapture
from vf_engine.run.runner.process import (
    execute_as_process,
    exit_after,
    raise_open_file_limit,
)
from vf_engine.run.runner.run import Run
from vf_engine.run.workers.pool import WorkerPool
from vf_engine.run.workers.process import WorkerProcess
from vf_tui.cli.output import read_run
from vf_tui.cli.progress import report_progress
from vf_tui.cli.status import BAD_INPUT, FAILED, FINISHED, run_status
from vf_tui.launching.setups import SetUp, resumed
from vf_tui.render.run_text import summary_text
from vf_tui.render.safe import clean


def run_plainly(settings: Json, set_up: SetUp, *, fails_on_change: bool) -> int:
    worker = _first_worker(terminal=sys.stdout.fileno())
    capture = OutputCapture()
    say, write = _printer(capture.stderr), _printer(capture.stdout)
    try:
        run = _prepare(settings, set_up, capture, worker, watched=False)
    except InputError as error:
        say(f"vf-tui: {Redactor().error(str(error))}")
        return BAD_INPUT
    if run is None:
        return FINISHED
    status = _play(run, capture, say=say, started=lambda: None)
    if run.store.reason:
        say(f"vf-tui: {run.store.reason}")
    # After a fault, the folder may hold less than this process saw.
    with contextlib.suppress(InputError):
        store = run.store if run.is_saved else read_run(run.folder.path).store
        write(summary_text(store, run.folder.shown))
    if fails_on_change and run.store.status == "finished":
        # An episode that fails as it did before is no regression.
        changes = run.store.totals.changes
        return FAILED if changes.changed or changes.diverged else FINISHED
    return status


def run_for_monitor() -> int:
    worker = _first_worker(terminal=None)
    try:
        settings, set_up = pickle.load(sys.stdin.buffer)
    except EOFError:
        # It was started ahead of a run that never came.
        return FINISHED
    capture = OutputCapture()
    report = _printer(capture.stdout)
    try:
        run = _prepare(settings, set_up, capture, worker, watched=True)
    except InputError as error:
        report(json.dumps({"error": Redactor().error(str(error))}))
        return BAD_INPUT
    assert run is not None
    started = json.dumps(
        {"folder": str(run.folder.path), "id": run.store.started.id, "files": _files_of(run)}
    )
    return _play(run, capture, say=lambda _line: None, started=lambda: report(started))


def _files_of(run: Run) -> list[str]:
    """Those whose change could change its results."""
    env = run.env
    named = (os.path.abspath(text) for text in texts(env.settings["env"]) if os.path.isfile(text))
    return [*dict.fromkeys([*(file.path for file in env.sources), *named])]


def _printer(descriptor: int) -> Callable[[str], None]:
    def say(text: str) -> None:
        # The terminal may have been closed, and the run goes on without it.
        with contextlib.suppress(OSError), open(descriptor, "wb", closefd=False) as stream:
            stream.write(f"{clean(text)}\n".encode())

    return say


def _prepare(
    settings: Json, set_up: SetUp, capture: OutputCapture, worker: WorkerProcess, *, watched: bool
) -> Run | None:
    """None after a dry run."""
    is_taken = False
    try:
        if typed(settings.get("resume")):
            set_up = resumed
        prepared = set_up(settings, paced=watched)
        settings = prepared.settings
        sys.path.append(os.getcwd())
        crew: Crew
        if typed(settings.get("workers")) == 0 or typed(settings.get("dry_run")):
            crew = ThisProcess(load_config(settings))
        else:
            is_taken = True
            crew = WorkerPool(settings, worker, terminal=None if watched else capture.stdout)
        if crew.env.options.dry_run:
            if crew.env.options.resume:
                _printer(capture.stderr)(resume_preview(crew, scripted=prepared.scripted))
            _printer(capture.stdout)(json.dumps(crew.env.settings, indent=2))
            return None
        run = Run(
            crew,
            scripted=prepared.scripted,
            watched=watched,
            derived=prepared.derived,
            reruns=prepared.reruns,
        )
        capture.save_to(run.folder.log, run.env.redactor, verbose=run.options.verbose)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"the run could not be set up: {blame(error)}") from error
    finally:
        if not is_taken:
            worker.wait()
    return run


def _first_worker(terminal: int | None) -> WorkerProcess:
    """Before this process has a thread, or anything of an env's."""
    raise_open_file_limit()
    return WorkerProcess(by_forking=True, terminal=terminal)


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
