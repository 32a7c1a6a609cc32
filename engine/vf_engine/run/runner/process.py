"""Giving a run a whole process: its signals, its limits and its exit."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine
from types import FrameType
from typing import Any

import uvloop

from vf_engine.errors import INTERRUPTED
from vf_engine.run.hosting.crew import ThisProcess
from vf_engine.run.runner.run import Run
from vf_engine.run.workers.housekeeping import (
    kill_descendants,
    settle_garbage_collector,
    unless_exited,
)

HURRIED_CLEANUP_SECONDS = 1.0
"""After a second signal."""
UNATTENDED_CLEANUP_SECONDS = 60.0
"""After a command or a fault, when no one is waiting at a prompt."""


def kill_children(run: Run) -> None:
    """What an interrupted tool had started would otherwise outlive the run."""
    # A worker's guardian sees to that itself, and must live to do so.
    if isinstance(run.crew, ThisProcess):
        kill_descendants()


def exit_after(run: Run, seconds: float, status: int) -> None:
    """Bounds clean-up that an env's blocking code or stray threads could hold up for ever."""

    def leave() -> None:
        kill_children(run)
        os._exit(status)

    unless_exited(seconds, leave)


def execute_as_process(
    run: Run, observe: Callable[[], Coroutine[Any, Any, None]], say: Callable[[str], None]
) -> None:
    """Play `run` beside `observe`, until it ends or a signal stops it."""

    async def main() -> None:
        loop = asyncio.get_running_loop()
        signals = 0

        # A plain handler, not the loop's, so that it runs even while authored code blocks.
        def interrupt(number: int, _frame: FrameType | None) -> None:
            nonlocal signals
            signals += 1
            seconds = run.env.cleanup_seconds if signals == 1 else HURRIED_CLEANUP_SECONDS
            exit_after(run, seconds, INTERRUPTED)
            if not loop.is_closed():
                loop.call_soon_threadsafe(run.stop, f"interrupted by {signal.Signals(number).name}")
                loop.call_soon_threadsafe(
                    say, f"stopping: saving what is in flight, for up to {seconds:g}s"
                )

        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        signal.signal(signal.SIGHUP, lambda *_: None)
        await asyncio.gather(observe(), run.execute())

    def become_a_plain_child() -> None:
        """A worker that an env forks must die when told to, and must not hold the run's lock."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        run.close_files()

    os.register_at_fork(after_in_child=become_a_plain_child)
    run.on_stop = lambda is_fault: exit_after(
        run,
        max(UNATTENDED_CLEANUP_SECONDS, run.env.cleanup_seconds),
        1 if is_fault else INTERRUPTED,
    )
    settle_garbage_collector()
    if run.crew.runs_on_uvloop:
        uvloop.run(main())
    else:
        asyncio.run(main())
    # An episode that ran again may have been cancelled in one of its plays.
    has_reruns = any(row.plays > 1 for row in run.store.rows)
    if run.store.status != "finished" or run.store.cancelled or has_reruns:
        kill_children(run)
