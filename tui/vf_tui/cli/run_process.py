"""Making this process a run's, with plain output or for a monitor.

It imports only what a worker needs too. The rest is imported while that worker loads the env.
"""

import os
import pickle
import sys
from typing import TYPE_CHECKING

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.config.base import typed
from vf_engine.run.config.importing import blame
from vf_engine.run.runner.log import OutputCapture
from vf_engine.run.workers.first import FirstWorker
from vf_engine.run.workers.process import WorkerProcess, raise_open_file_limit
from vf_tui.cli.printing import printer
from vf_tui.cli.status import BAD_INPUT, FINISHED
from vf_tui.launching.process import refusal_report
from vf_tui.launching.setups import SetUp, resumed

if TYPE_CHECKING:
    from vf_engine.run.runner.run import Run


def run_plainly(settings: Json, set_up: SetUp, *, fails_on_change: bool) -> int:
    worker = _forked_worker(terminal=sys.stdout.fileno())
    capture = OutputCapture()
    try:
        run = _prepare(settings, set_up, capture, worker, watched=False)
    except InputError as error:
        printer(capture.stderr)(f"vf-tui: {Redactor().error(str(error))}")
        return BAD_INPUT
    from vf_tui.cli.playing import leave, play_plainly

    if run is None:
        return FINISHED
    return leave(run, play_plainly(run, capture, fails_on_change=fails_on_change))


def run_for_monitor() -> int:
    worker = _forked_worker(terminal=None)
    try:
        settings, set_up = pickle.load(sys.stdin.buffer)
    except EOFError:
        # It was started ahead of a run that never came.
        return FINISHED
    capture = OutputCapture()
    try:
        run = _prepare(settings, set_up, capture, worker, watched=True)
    except InputError as error:
        printer(capture.stdout)(refusal_report(Redactor().error(str(error))))
        return BAD_INPUT
    from vf_tui.cli.playing import play_for_monitor

    assert run is not None
    return play_for_monitor(run, capture)


def _forked_worker(terminal: int | None) -> WorkerProcess:
    """Before this process has a thread, or anything of an env's."""
    raise_open_file_limit()
    return WorkerProcess(by_forking=True, terminal=terminal)


def _prepare(
    given: Json, set_up: SetUp, capture: OutputCapture, worker: WorkerProcess, *, watched: bool
) -> "Run | None":
    """None after a dry run."""
    first = None
    try:
        prepared = (resumed if typed(given.get("resume")) else set_up)(given, paced=watched)
        settings = prepared.settings
        sys.path.append(os.getcwd())
        if typed(settings.get("workers")) != 0 and not typed(settings.get("dry_run")):
            first = FirstWorker(settings, worker)
        from vf_tui.cli.playing import claim

        return claim(prepared, first, capture, watched=watched)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"the run could not be set up: {blame(error)}") from error
    finally:
        if first is None:
            worker.wait()
