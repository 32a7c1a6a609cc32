"""Playing a run in this process, with plain output or for a monitor."""

import contextlib
import json
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.config.base import typed
from vf_engine.run.config.importing import blame
from vf_engine.run.engines.choosing import load_config, make_plan
from vf_engine.run.runner.dry_run import resume_preview
from vf_engine.run.runner.log import OutputCapture
from vf_engine.run.runner.process import (
    execute_as_process,
    exit_after,
    raise_open_file_limit,
)
from vf_engine.run.runner.resuming import resumed_settings
from vf_engine.run.runner.run import Run
from vf_tui.cli.output import read_run
from vf_tui.cli.progress import report_progress
from vf_tui.cli.status import BAD_INPUT, FAILED, FINISHED, run_status
from vf_tui.launching.setups import Prepared, SetUp
from vf_tui.render.run_text import summary_text
from vf_tui.render.safe import clean


def run_plainly(settings: Json, set_up: SetUp, *, fails_on_change: bool) -> int:
    capture = OutputCapture()
    say, write = _printer(capture.stderr), _printer(capture.stdout)
    try:
        run = _prepare(settings, set_up, capture, watched=False)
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
    try:
        settings, set_up = pickle.load(sys.stdin.buffer)
    except EOFError:
        # It was started ahead of a run that never came.
        return FINISHED
    capture = OutputCapture()
    report = _printer(capture.stdout)
    try:
        run = _prepare(settings, set_up, capture, watched=True)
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
    plan = run.plan
    named = (os.path.abspath(text) for text in _texts(plan.settings["env"]) if os.path.isfile(text))
    return [*dict.fromkeys([*(file.path for file in plan.sources), *named])]


def _texts(settings: object) -> Iterator[str]:
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from _texts(value)


def _printer(descriptor: int) -> Callable[[str], None]:
    def say(text: str) -> None:
        # The terminal may have been closed, and the run goes on without it.
        with contextlib.suppress(OSError), open(descriptor, "wb", closefd=False) as stream:
            stream.write(f"{clean(text)}\n".encode())

    return say


def _prepare(settings: Json, set_up: SetUp, capture: OutputCapture, *, watched: bool) -> Run | None:
    """None after a dry run."""
    raise_open_file_limit()
    try:
        if typed(settings.get("resume")):
            set_up = _resumed
        settings, scripted, derived = set_up(settings, paced=watched)
        sys.path.append(os.getcwd())
        config = load_config(settings)
        if config.dry_run:
            plan = make_plan(config)
            if config.resume:
                _printer(capture.stderr)(resume_preview(config, plan, scripted=scripted))
            _printer(capture.stdout)(json.dumps(plan.redactor.values(plan.settings), indent=2))
            return None
        run = Run(config, scripted=scripted, watched=watched, derived=derived)
        capture.save_to(run.folder.log, run.plan.redactor, verbose=config.verbose)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"the run could not be set up: {blame(error)}") from error
    return run


def _resumed(given: Json, *, paced: bool) -> Prepared:
    """The set-up for `--resume`, whichever command it is given to."""
    settings, was_scripted = resumed_settings(given)
    if was_scripted and "base_url" not in given.get("client", {}):
        from vf_engine.run.demo.settings import with_new_endpoint

        return Prepared(with_new_endpoint(settings, paced=paced), scripted=True)
    return Prepared(settings)


def _play(
    run: Run, capture: OutputCapture, *, say: Callable[[str], None], started: Callable[[], None]
) -> int:
    try:
        execute_as_process(run, lambda: report_progress(run, say, started), say)
        status = run_status(run.store)
    except (Exception, SystemExit):
        report = run.plan.redactor.error(traceback.format_exc())
        print(report, file=sys.stderr)
        say(f"vf-tui: the run crashed:\n{report}")
        status = FAILED
    capture.close()
    exit_after(run.plan.cleanup_seconds, status)
    return status
