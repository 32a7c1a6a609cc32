"""Serving a tap in this process, with plain output or for a monitor."""

import asyncio
import pickle
import signal
import sys
import traceback
from collections.abc import Callable

import uvloop

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.runner.log import OutputCapture
from vf_engine.run.tap.config import load_tap_config
from vf_engine.run.tap.tap import Tap
from vf_engine.run.workers.housekeeping import settle_garbage_collector
from vf_tui.cli.printing import printer
from vf_tui.cli.progress import report_progress
from vf_tui.cli.status import BAD_INPUT, FAILED, run_status
from vf_tui.launching.process import StartedRun, refusal_report
from vf_tui.render.run_text import summary_text


def tap_plainly(settings: Json, command: list[str]) -> int:
    """Only the command's output, or else the URLs, go to stdout."""
    capture = OutputCapture()
    say, write = printer(capture.stderr), printer(capture.stdout)
    try:
        echo = capture.stdout, capture.stderr
        tap = Tap(load_tap_config(settings), command, echo=echo, watched=False)
    except InputError as error:
        say(f"vf-tui: {Redactor().error(str(error))}")
        return BAD_INPUT

    def started() -> None:
        if not command:
            write("\n".join(tap.urls.values()))
            say(f"give that to a program as {' and '.join(tap.urls)}; ^C ends the tap")

    status = _serve(tap, capture, say=say, started=started, regularly=not command)
    say(summary_text(tap.store, tap.folder.shown))
    return status


def tap_for_monitor() -> int:
    settings, command = pickle.load(sys.stdin.buffer)
    capture = OutputCapture()
    report = printer(capture.stdout)
    try:
        tap = Tap(load_tap_config(settings), command, echo=None, watched=True)
    except InputError as error:
        report(refusal_report(Redactor().error(str(error))))
        return BAD_INPUT
    urls = {} if command else tap.urls
    started = StartedRun(tap.folder.path, tap.store.started.id, [], urls).report()
    return _serve(
        tap, capture, say=lambda _: None, started=lambda: report(started), regularly=False
    )


def _serve(
    tap: Tap,
    capture: OutputCapture,
    *,
    say: Callable[[str], None],
    started: Callable[[], None],
    regularly: bool,
) -> int:
    async def main() -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, tap.signalled, number)
        loop.add_signal_handler(signal.SIGHUP, lambda: None)
        tap.on_new_secret = lambda: loop.run_in_executor(None, capture.scrub)
        await asyncio.gather(report_progress(tap, say, started, regularly=regularly), tap.execute())

    capture.save_to(tap.folder.log, tap.redactor, verbose=False)
    settle_garbage_collector()
    try:
        uvloop.run(main())
    except Exception:
        say(f"vf-tui: the tap crashed:\n{tap.redactor.error(traceback.format_exc())}")
        return FAILED
    finally:
        capture.close()
    return run_status(tap.store)


if __name__ == "__main__":
    sys.exit(tap_for_monitor())
