"""Plain progress lines, for a run with no screen."""

import time
from collections.abc import Callable

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream

from vf_engine.events import types as ev
from vf_engine.events.folder import RunFolder
from vf_engine.store.run import RunStore
from vf_tui.cli.plain import reward_text, target_text
from vf_tui.text.format import clock

LINE_SECONDS = 5
FAILURES_SHOWN = 10


class ProgressReporter:
    store: RunStore

    def __init__(
        self, folder: RunFolder, say: Callable[[str], None], started: Callable[[], None]
    ) -> None:
        self._folder = folder
        self._say = say
        self._started = started

    async def follow(self, batches: MemoryObjectReceiveStream[list[ev.Event]]) -> None:
        async with batches, anyio.create_task_group() as group:
            async for batch in batches:
                for event in batch:
                    if isinstance(event, ev.RunStarted):
                        self.store = RunStore(event)
                        self._started()
                        self._say(
                            f"running {target_text(self.store)}\nsaving to {self._folder.path}"
                        )
                        group.start_soon(self._report_regularly)
                    # An episode's last event sums up all its others.
                    elif type(event) is ev.EpisodeFinished or not isinstance(
                        event, ev.EpisodeEvent
                    ):
                        self.store.apply(event)
                        self._report_failure(event)
            group.cancel_scope.cancel()

    def _report_failure(self, event: ev.Event) -> None:
        failed = self.store.totals.failed
        if isinstance(event, ev.EpisodeFinished) and event.error and failed <= FAILURES_SHOWN:
            more = "\n(later failures are only in the log)" * (failed == FAILURES_SHOWN)
            self._say(f"{self.store.rows[event.episode].id} failed: {event.error}{more}")

    async def _report_regularly(self) -> None:
        store, totals = self.store, self.store.totals
        while True:
            await anyio.sleep(LINE_SECONDS)
            now = time.time()
            self._say(
                f"{clock(store.elapsed(now))}  {totals.episodes:,}/{len(store.rows):,} · "
                f"reward {reward_text(totals)} · failed {totals.failed:,} · "
                f"eta {clock(store.seconds_left(now))}"
            )
