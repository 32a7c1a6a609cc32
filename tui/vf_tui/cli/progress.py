"""Plain progress lines, for a run with no screen."""

import time
from collections.abc import Callable

import anyio

from vf_engine.events import types as ev
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.run import RunStore
from vf_engine.run.runner.base import BaseRun
from vf_tui.render.numbers import clock
from vf_tui.render.run_text import (
    busy_words,
    expected_calls_text,
    progress_words,
    reward_text,
    target_text,
)

LINE_SECONDS = 5
FAILURES_SHOWN = 10


async def report_progress(
    run: BaseRun, say: Callable[[str], None], started: Callable[[], None], *, regularly: bool = True
) -> None:
    """`started` is called once the run's folder can be opened."""
    failures = 0
    async with run.bus.subscribe() as batches, anyio.create_task_group() as group:
        async for batch in batches:
            for event in batch:
                if type(event) is ev.RunStarted:
                    started()
                    say(f"running {target_text(run.store)}\nsaving to {run.folder.shown}")
                    if event.derivation and event.derivation.expected_calls is not None:
                        say(expected_calls_text(event.derivation.expected_calls))
                    if regularly:
                        group.start_soon(_report_regularly, run.store, say)
                elif type(event) is ev.ReplyAwaited:
                    episode = run.store.rows[event.episode].id
                    say(f"waiting for you: vf-tui ctl {run.folder.shown} reply {episode} TEXT")
                elif type(event) is ev.RunSteered:
                    running = f"running {event.concurrency or 'all'} at once"
                    state = "paused" if event.paused else running
                    say(f"{state}: {event.reason}" if event.reason else state)
                elif (
                    type(event) is ev.EpisodeFinished and event.error and failures < FAILURES_SHOWN
                ):
                    failures += 1
                    say(f"{run.store.rows[event.episode].id} failed: {error_line(event.error)}")
                    if failures == FAILURES_SHOWN:
                        say("(later failures are only in the log)")
        group.cancel_scope.cancel()


async def _report_regularly(store: RunStore, say: Callable[[str], None]) -> None:
    totals = store.totals
    while True:
        await anyio.sleep(LINE_SECONDS)
        if store.status == "running":
            done = progress_words(totals, store.planned)
            elapsed = clock(store.elapsed(time.time()))
            busy = f" · {words}" if (words := busy_words(store)) else ""
            reward = f" · reward {reward_text(totals)}" if totals.scored else ""
            failed = f" · failed {totals.failed:,}" if totals.failed else ""
            say(f"{elapsed}  {done}{reward}{failed}{busy}")
