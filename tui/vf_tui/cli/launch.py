"""Launching a run from `run`'s flags: in this process with plain output, or in a process of its
own under the monitor."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from vf_engine.jsonio import Json
from vf_tui.cli.startup import importing_aiohttp
from vf_tui.cli.status import FAILED, FINISHED, run_status
from vf_tui.launching.process import DiedLoading, RunProcess
from vf_tui.launching.setups import SetUp

_MONITOR_NICENESS = 5
"""Where cores are short, the run comes before its monitor."""


def asks_for_help(arguments: list[str]) -> bool:
    return bool({"-h", "--help"} & set(arguments))


def has_terminal() -> bool:
    return sys.stdout.isatty() and sys.stdin.isatty()


def wants_screen(settings: Json) -> bool:
    """Raises InputError for bad keys, since a run must not start for a monitor that can't."""
    from vf_engine.run.config.base import typed
    from vf_tui.preferences import has_own_keys

    if not has_terminal() or typed(settings.get("rich", True)) in (False, None):
        return False
    if has_own_keys():
        from vf_tui.keymap import keymap

        keymap()
    return not typed(settings.get("dry_run"))


def launch(arguments: list[str], set_up: SetUp, *, fails_on_change: bool = False) -> int:
    """All that a command which plays a run has to call. Returns the exit status."""
    # Started before it is known to be wanted, so that it loads while the flags are read.
    process = RunProcess() if has_terminal() and not fails_on_change else None
    is_watched = False
    try:
        with nullcontext() if process else importing_aiohttp():
            from vf_engine.run.config.flags import parse_arguments

            settings = parse_arguments(arguments)
            if not (is_watched := process is not None and wants_screen(settings)):
                from vf_tui.cli.run_process import run_plainly
    finally:
        if process and not is_watched:
            process.discard()
    if process and is_watched:
        return under_monitor(process, settings, set_up)
    return run_plainly(settings, set_up, fails_on_change=fails_on_change)


@contextmanager
def loading_notice() -> Iterator[None]:
    print("Loading the environment…", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def under_monitor(process: RunProcess, settings: Json, set_up: SetUp | list[str]) -> int:
    """For a tap, `set_up` is its command."""
    is_a_tap = isinstance(set_up, list)
    try:
        process.start(settings, set_up)
        with nullcontext() if is_a_tap else loading_notice():
            os.nice(_MONITOR_NICENESS)
            # Textual loads while the run's process loads the env.
            from vf_engine.read.formats.opening import open_run
            from vf_tui.cli.viewer import watch

            started = process.result()
    except KeyboardInterrupt:
        process.interrupt()
        raise
    except DiedLoading as error:
        print(f"vf-tui: {error}", file=sys.stderr)
        return FAILED
    reader = open_run(started.folder)
    reader.store.tap_urls = started.urls
    for variable, url in started.urls.items():
        # It stays in the terminal, for after the monitor is left.
        print(f"{variable}={url}", flush=True)
    store = watch(reader, partial(process.interrupt, signal.SIGINT) if is_a_tap else None)
    return FINISHED if store.is_live else run_status(store)
