"""`replay --watch`, under the monitor or with plain output."""

import os
import sys
import time
from typing import NoReturn

from vf_engine.errors import InputError
from vf_engine.read.formats.opening import open_run
from vf_engine.read.reader import RunReader
from vf_engine.run.config.base import typed
from vf_engine.run.config.flags import parse_arguments
from vf_tui.cli.launch import wants_screen
from vf_tui.cli.output import warn, write
from vf_tui.cli.status import FINISHED
from vf_tui.launching.setups import Replay
from vf_tui.launching.watching import POLL_SECONDS, ReplayWatch
from vf_tui.render.run_text import summary_text


def watch_source(flags: list[str], replay: Replay) -> int:
    settings = parse_arguments(flags)
    if typed(settings.get("dry_run")):
        raise InputError("--dry-run plays nothing, so there is nothing to --watch")
    has_screen = wants_screen(settings)
    files = [file.path for file in open_run(replay.parent).store.started.sources]
    watch = ReplayWatch(replay, settings, files)
    try:
        if has_screen:
            from vf_tui.cli.viewer import watch_replays

            watch_replays(watch, _first_replay(watch))
            return FINISHED
        _report_plainly(watch, _first_replay(watch))
    finally:
        watch.close()


def _first_replay(watch: ReplayWatch) -> RunReader:
    while watch.latest is None:
        time.sleep(POLL_SECONDS)
        if watch.poll() and watch.error and not watch.is_loading:
            # No save can mend a wrong flag.
            if not any(os.path.basename(path) in watch.error for path in watch.files):
                raise InputError(watch.error)
            warn(f"{watch.error}; waiting for the next save")
    return open_run(watch.latest.folder)


def _report_plainly(watch: ReplayWatch, first: RunReader) -> NoReturn:
    unreported: RunReader | None = first
    while True:
        if unreported is not None:
            unreported.catch_up()
            if not (unreported.store.is_live or unreported.restarts):
                write(summary_text(unreported.store, unreported.shown) + "\n")
                sys.stdout.flush()
                warn("waiting for the next save; ^C ends the watch")
                unreported = None
        time.sleep(POLL_SECONDS)
        if watch.poll() and not watch.is_loading:
            if watch.error:
                warn(f"{watch.error}; waiting for the next save")
            elif watch.latest:
                unreported = open_run(watch.latest.folder)
