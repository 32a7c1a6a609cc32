"""Launching a run from `run`'s flags: in this process with plain output, or in a process of its
own under the monitor."""

import json
import os
import pickle
import subprocess
import sys
from typing import TYPE_CHECKING, Any

from vf_engine.errors import InputError
from vf_tui.cli.status import FAILED, FINISHED, run_status

if TYPE_CHECKING:
    from vf_tui.cli.run_process import SetUp

_MONITOR_NICENESS = 5
"""Where cores are short, the run comes before its monitor."""


def launch(arguments: list[str], set_up: "SetUp", *, help: str) -> int:
    """All that a command which plays a run has to call. Returns the exit status."""
    if {"-h", "--help"} & set(arguments):
        print(help)
        return FINISHED
    # Started before it is known to be wanted, so that it loads while the flags are read.
    process = _start_process() if sys.stdout.isatty() and sys.stdin.isatty() else None
    wants_screen = False
    try:
        from vf_engine.run.config.base import typed
        from vf_engine.run.config.flags import parse_arguments
        from vf_tui.preferences import has_own_keys

        settings = parse_arguments(arguments)
        if process and typed(settings.get("rich", True)) not in (False, None):
            if has_own_keys():
                from vf_tui.keymap import keymap

                # A run must not start for a monitor that can't.
                keymap()
            wants_screen = not typed(settings.get("dry_run"))
    finally:
        if process and not wants_screen:
            process.kill()
            process.communicate()
    if process and wants_screen:
        return _under_monitor(process, settings, set_up)
    from vf_tui.cli.run_process import run_plainly

    return run_plainly(settings, set_up)


def _start_process() -> subprocess.Popen[bytes]:
    """In its own session, so that a closed terminal doesn't reach it. The settings go by pipe,
    because a header's value on a command line could be read by anyone, for hours."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "vf_tui.cli.background"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _under_monitor(
    process: subprocess.Popen[bytes], settings: dict[str, Any], set_up: "SetUp"
) -> int:
    assert process.stdin is not None and process.stdout is not None
    try:
        with process.stdin:
            pickle.dump((settings, set_up), process.stdin)
        print("Loading the environment…", end="", file=sys.stderr, flush=True)
        os.nice(_MONITOR_NICENESS)
        # Textual loads while the run's process loads the env.
        from vf_engine.read.formats.opening import open_run
        from vf_tui.cli.viewer import watch

        with process.stdout:
            line = process.stdout.readline()
    except KeyboardInterrupt:
        process.terminate()
        raise
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    if not line:
        print(
            f"vf-tui: the run's process died while loading (exit status {process.wait()})",
            file=sys.stderr,
        )
        return FAILED
    report = json.loads(line)
    if "error" in report:
        process.wait()
        raise InputError(report["error"])
    store = watch(open_run(report["folder"]))
    return FINISHED if store.is_live else run_status(store)
