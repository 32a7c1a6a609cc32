"""Inside a worker: saying where its quiet episodes are, and which functions block."""

import asyncio
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Set
from time import monotonic

from vf_engine.events import types as ev
from vf_engine.events.records import Frame
from vf_engine.run.workers.blocking import BlockingLedger, Steps
from vf_engine.run.workers.board import IS_DEBUGGING, MOVED_AT, PYTHON_RAN_AT, Board
from vf_engine.run.workers.stacks import awaiting_stack, from_own_code, own_place, thread_stack

logger = logging.getLogger(__name__)

QUIET_SECONDS = 2.0
"""An episode is first looked at after this long with no event, and then half as often each time."""
_BLOCKING_SECONDS = 0.25
_TICK_SECONDS = 0.1


class StackSampler:
    def __init__(
        self, ledger: BlockingLedger, own_files: Set[str], publish: Callable[[ev.Event], None]
    ) -> None:
        self._ledger = ledger
        self._own_files = own_files
        self._publish = publish
        self._looked_at: dict[int, float] = {}

    def sample(self, quiet_since: dict[int, float]) -> None:
        """`quiet_since` holds the episodes that wait for no call."""
        now = monotonic()
        self._looked_at = {n: at for n, at in self._looked_at.items() if n in quiet_since}
        due = {
            episode
            for episode, since in quiet_since.items()
            if now - since > max(QUIET_SECONDS, 2 * (self._looked_at.get(episode, since) - since))
        }
        self._looked_at |= dict.fromkeys(due, now)
        for episode, stack in self._stacks() if due else ():
            if episode in due and (place := own_place(stack, self._own_files)):
                due.remove(episode)
                self._publish(
                    ev.StackSampled(episode, time.time(), from_own_code(stack, place), place)
                )

    def _stacks(self) -> Iterator[tuple[int, list[Frame]]]:
        """Threads come first, and then the newest tasks, since older ones may wait for those."""
        frames = sys._current_frames()
        for call in list(self._ledger.calls):
            if (thread := call.thread) and call.owner and call.owner.recorder and thread.ident:
                yield call.owner.recorder.episode, thread_stack(frames.get(thread.ident))
        steps = [each for task in asyncio.all_tasks() if type(each := task.get_coro()) is Steps]
        for each in sorted(steps, key=lambda each: -each.number):
            if each.recorder is not None:
                yield each.recorder.episode, awaiting_stack(each.coroutine)


def name_blockers(board: Board, own_files: Set[str], publish: Callable[[ev.Event], None]) -> None:
    """Starts a thread, which also shows the supervisor whether any Python can run."""
    loop, main = asyncio.get_running_loop(), threading.get_ident()
    named: set[tuple[str, str]] = set()

    def tick() -> None:
        while not loop.is_closed():
            board.numbers[PYTHON_RAN_AT] = now = monotonic()
            if (
                now > board.numbers[MOVED_AT] + _BLOCKING_SECONDS
                and not board.numbers[IS_DEBUGGING]
            ):
                place = own_place(thread_stack(sys._current_frames()[main]), own_files)
                if place and (place.file, place.function) not in named:
                    named.add((place.file, place.function))
                    logger.warning("%s blocks, and so holds up every other episode", place)
                    loop.call_soon_threadsafe(publish, ev.LoopBlocked(time.time(), place))
            time.sleep(_TICK_SECONDS)

    threading.Thread(target=tick, daemon=True).start()
