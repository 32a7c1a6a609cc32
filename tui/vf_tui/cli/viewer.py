"""Opening a run's monitor."""

import gc
import sys
import time
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.store.follower import RunFollower, find_run
from vf_engine.store.run import RunStore
from vf_tui.app import VfApp
from vf_tui.cli.commands import write
from vf_tui.cli.plain import summary_text
from vf_tui.cli.status import FAILED, FINISHED
from vf_tui.watched import Watched


def open_run(path: Path) -> int:
    find_run(path)
    if not (sys.stdout.isatty() and sys.stdin.isatty()):
        raise InputError("the monitor needs a terminal; `vf-tui summary` and `vf-tui show` don't")
    watch(path)
    return FINISHED


def watch(path: Path) -> RunStore:
    """Show the monitor until the user leaves, then say where things stand."""
    follower = RunFollower(find_run(path))
    app = VfApp(Watched(follower))
    # A full collection would stall the screen, and a run's rows hold no cycles.
    gc.freeze()
    gc.set_threshold(20_000, 20, 1000)
    app.run()
    follower.close()
    follower.catch_up(0.2)
    store = follower.store
    if follower.is_caught_up:
        write(summary_text(store, follower.folder, time.time()) + "\n")
    again = f"vf-tui {follower.folder.shown}"
    write(
        f"The run goes on. Come back with: {again}"
        if store.is_live
        else f"Open it again with: {again}"
    )
    if app.return_code:
        sys.exit(FAILED)
    return store
