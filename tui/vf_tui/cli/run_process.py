"""The process that plays a run. As a script, it is the one that the monitor starts."""

import contextlib
import os
import pickle
import sys
from collections.abc import Callable
from typing import TextIO

from vf_engine import jsonio
from vf_engine.config.loading import load_config
from vf_engine.config.plugins import blame
from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.runner.log import OutputCapture
from vf_engine.runner.output import resolved_settings
from vf_engine.runner.plan import make_plan
from vf_engine.runner.process import (
    CLEANUP_SECONDS,
    execute_as_process,
    exit_after,
    raise_open_file_limit,
)
from vf_engine.runner.run import Run
from vf_engine.store.run import RunStore
from vf_tui.cli.plain import summary_text
from vf_tui.cli.progress import ProgressReporter
from vf_tui.cli.status import BAD_INPUT, FINISHED, run_status
from vf_tui.text.safe import clean


def run_plainly(settings: Json, demo: bool) -> int:
    capture = OutputCapture()
    say = _printer(capture.stderr)
    try:
        run = _prepare(settings, demo, capture, paced=False)
    except InputError as error:
        say(f"vf-tui: {error}")
        return BAD_INPUT
    if run is None:
        return FINISHED
    store = _play(run, capture, say, lambda: None)
    _printer(capture.stdout)(summary_text(store, run.folder))
    return _leave(store)


def _run_for_monitor() -> int:
    settings, demo = pickle.load(sys.stdin.buffer)
    capture = OutputCapture()
    report = _printer(capture.stdout)
    try:
        run = _prepare(settings, demo, capture, paced=True)
    except InputError as error:
        report(jsonio.dumps({"error": str(error)}).decode())
        return BAD_INPUT
    assert run is not None
    started = jsonio.dumps({"folder": str(run.folder.path.absolute())}).decode()
    return _leave(_play(run, capture, lambda _line: None, lambda: report(started)))


def _printer(stream: TextIO) -> Callable[[str], None]:
    def say(text: str) -> None:
        # The terminal may have been closed, and the run goes on without it.
        with contextlib.suppress(OSError):
            os.write(stream.fileno(), f"{clean(text)}\n".encode())

    return say


def _prepare(settings: Json, demo: bool, capture: OutputCapture, *, paced: bool) -> Run | None:
    """None after a dry run."""
    raise_open_file_limit()
    sys.path.append(os.getcwd())
    scripted = False
    if demo:
        from vf_engine.demo.settings import demo_settings

        settings, scripted = demo_settings(settings, paced=paced)
    try:
        config = load_config(settings)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the config could not be built: {blame(error)}") from error
    if config.dry_run:
        plan = make_plan(config)
        _printer(capture.stdout)(plan.scrubber.error(jsonio.pretty(resolved_settings(config))))
        return None
    run = Run(config, scripted=scripted)
    capture.save_to(run.folder.log, run.plan.scrubber, verbose=config.verbose)
    return run


def _play(
    run: Run, capture: OutputCapture, say: Callable[[str], None], started: Callable[[], None]
) -> RunStore:
    reporter = ProgressReporter(run.folder, say, started)
    try:
        execute_as_process(run, lambda: reporter.follow(run.bus.subscribe()), say)
    finally:
        capture.close()
    return reporter.store


def _leave(store: RunStore) -> int:
    status = run_status(store)
    exit_after(CLEANUP_SECONDS, status)
    return status


if __name__ == "__main__":
    sys.exit(_run_for_monitor())
