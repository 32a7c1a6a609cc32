"""Opening the screens."""

import gc
import sys
import time
from collections.abc import Callable

from vf_engine.read.reader import RunReader
from vf_engine.read.store.run import RunStore
from vf_tui.app import VfApp
from vf_tui.cli.output import write
from vf_tui.cli.status import FAILED
from vf_tui.keymap import keymap
from vf_tui.launching.watching import ReplayWatch
from vf_tui.render.run_text import summary_text
from vf_tui.screens.common.base import MainScreen
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.screens.monitor.training import CurvesAsked
from vf_tui.watched import Watched


def watch(reader: RunReader, on_ctrl_c: Callable[[], None] | None = None) -> RunStore:
    watched = Watched(reader)
    watched.on_ctrl_c = on_ctrl_c
    show(lambda: MonitorScreen(watched))
    return watched.store


def watch_curves(readers: list[RunReader], names: list[str], where: str) -> None:
    first, *others = map(Watched, readers)
    show(lambda: MonitorScreen(first, curves=CurvesAsked(others, names, where)))


def watch_replays(replays: ReplayWatch, reader: RunReader) -> None:
    show(lambda: MonitorScreen(Watched(reader, replays=replays)))


def spare_the_collector() -> None:
    """A collection of many objects would stall the screen, so the young are looked at often, and
    the old hardly ever."""
    gc.freeze()
    gc.set_threshold(20_000, 1, 5000)


def show(first_screen: Callable[[], MainScreen]) -> str | None:
    """Until the user leaves; then say where the run that they were watching stands."""
    app = VfApp(first_screen, keymap())
    spare_the_collector()
    result = app.run()
    if app.return_code:
        sys.exit(FAILED)
    if app.left_run is not None:
        reader, store = app.left_run.reader, app.left_run.store
        reader.catch_up(0.2)
        app.left_run.close()
        if reader.is_caught_up:
            write(summary_text(store, reader.shown, time.time()) + "\n")
        words = "The run goes on. Come back" if store.is_live else "Open it again"
        write(f"{words} with: vf-tui {reader.shown}")
    return result
