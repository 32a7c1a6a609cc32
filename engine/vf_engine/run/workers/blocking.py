"""Inside a worker: knowing whose code is running, and who held everyone else up."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Generator
from itertools import count
from math import inf
from time import monotonic
from typing import Any

from vf_engine.run.authoring.calling import AuthoredCall, ThreadWatcher
from vf_engine.run.calls.current import playing
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.services import Timekeeper
from vf_engine.run.workers.board import (
    EPISODE,
    EXPIRES_AT,
    MOVED_AT,
    NOBODY,
    THREAD_SLOTS,
    Board,
    ThreadSlot,
)

BEAT_SECONDS = 0.05
_LONG_STEP_SECONDS = 0.01
"""A step that takes longer blocked the loop. Shorter ones are the cost of sharing it."""
_LONG_GAP_SECONDS = 5 * BEAT_SECONDS
_task_numbers = count()


class Steps(Coroutine[Any, Any, Any]):
    """A task's coroutine, with each of its steps timed."""

    __slots__ = ("_ledger", "coroutine", "number", "recorder")

    def __init__(self, coroutine: Any, ledger: "BlockingLedger") -> None:
        self.coroutine = coroutine
        self.number = next(_task_numbers)
        self.recorder: EpisodeRecorder | None = None
        self._ledger = ledger

    def send(self, value: Any) -> Any:
        owner = playing.get()
        self.recorder = owner.recorder if owner else None
        return self._step(self.coroutine.send, value)

    def throw(self, *error: Any) -> Any:
        return self._step(self.coroutine.throw, *error)

    def _step(self, resume: Callable[..., Any], *arguments: Any) -> Any:
        self._ledger.switch_to(self.recorder)
        try:
            return resume(*arguments)
        except (SystemExit, KeyboardInterrupt) as error:
            # asyncio would end the loop for it, and every other episode too.
            raise RuntimeError(f"it raised {error!r}") from error
        finally:
            self._ledger.switch_to(None)

    def close(self) -> None:
        self.coroutine.close()

    def __await__(self) -> Generator[Any, None, Any]:
        raise TypeError("only its task runs it")

    def __getattr__(self, name: str) -> Any:
        # anyio and asyncio look at a task's frame and state.
        return getattr(self.coroutine, name)


class BlockingLedger(Timekeeper, ThreadWatcher):
    """While one episode blocks, the clocks of the others stand still."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._numbers = board.numbers
        self.running: EpisodeRecorder | None = None
        """Whose step the loop is in."""
        self._marked_at = self._numbers[MOVED_AT] = monotonic()
        self._numbers[EPISODE] = NOBODY
        self._blocked = 0.0
        self._blocked_by: dict[int, float] = {}
        self._other_threads_cpu = 0.0
        self.calls: dict[AuthoredCall, int | None] = {}
        """Plain functions on threads, each with its slot. Kept until the beat after they end."""
        self._free_slots = list(reversed(range(THREAD_SLOTS)))
        self._slots_lock = threading.Lock()

    def new_task(
        self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any
    ) -> asyncio.Task[Any]:
        """A task factory."""
        return asyncio.Task(Steps(coroutine, self), loop=loop, **options)

    def switch_to(self, recorder: EpisodeRecorder | None) -> None:
        now = self._mark()
        self.running = recorder
        numbers = self._numbers
        numbers[MOVED_AT] = now
        if recorder is None:
            numbers[EPISODE] = NOBODY
        else:
            numbers[EPISODE], numbers[EXPIRES_AT] = recorder.episode, now + recorder.time_left

    def _mark(self) -> float:
        """Accounts for the time since the last mark."""
        now = monotonic()
        gap, self._marked_at = now - self._marked_at, now
        if gap > (_LONG_GAP_SECONDS if self.running is None else _LONG_STEP_SECONDS):
            self._blocked += gap
            for episode in self._culprits(gap):
                self._blocked_by[episode] = self._blocked_by.get(episode, 0.0) + gap
        return now

    def _culprits(self, gap: float) -> set[int]:
        """A thread that holds Python's lock, as 9**9**9 does, stops the loop wherever it is."""
        if self.calls and _other_threads_cpu() - self._other_threads_cpu > gap / 2:
            busy = [call for call in list(self.calls) if _cpu_of(call) > gap / 4]
            return {recorder.episode for call in busy if (recorder := _recorder_of(call))}
        return {self.running.episode} if self.running else set()

    def time(self, episode: int) -> float:
        return self._mark() - self._blocked + self._blocked_by.get(episode, 0.0)

    def deadlines_changed(self, episode: int) -> None:
        if self.running and self.running.episode == episode:
            self._numbers[EXPIRES_AT] = monotonic() + self.running.time_left

    def forget(self, episode: int) -> None:
        self._blocked_by.pop(episode, None)

    def beat(self) -> None:
        self._numbers[MOVED_AT] = self._mark()
        self._other_threads_cpu = _other_threads_cpu()
        with self._slots_lock:
            for call in list(self.calls):
                if call.cpu_at_end is not None:
                    self._free_slot(call)
                    del self.calls[call]
                else:
                    self._post(call, _time_left(call))

    def started(self, call: AuthoredCall) -> None:
        with self._slots_lock:
            self.calls[call] = self._free_slots.pop() if self._free_slots else None
            self._post(call, call.time_left)

    def ended(self, call: AuthoredCall) -> None:
        with self._slots_lock:
            self._free_slot(call)

    def _free_slot(self, call: AuthoredCall) -> None:
        if (slot := self.calls.get(call)) is not None:
            self._board.set_slot(slot, None)
            self._free_slots.append(slot)
            self.calls[call] = None

    def _post(self, call: AuthoredCall, time_left: float) -> None:
        slot, thread, recorder = self.calls[call], call.thread, _recorder_of(call)
        if slot is not None and thread and thread.native_id and thread.ident:
            episode = recorder.episode if recorder else NOBODY
            posted = ThreadSlot(thread.native_id, thread.ident, episode, monotonic() + time_left)
            self._board.set_slot(slot, posted)


def _recorder_of(call: AuthoredCall) -> EpisodeRecorder | None:
    return call.owner.recorder if call.owner else None


def _time_left(call: AuthoredCall) -> float:
    """One that was given up, and still runs, has none."""
    recorder = _recorder_of(call)
    return 0.0 if call.is_abandoned else recorder.time_left if recorder else inf


def _other_threads_cpu() -> float:
    return time.process_time() - time.thread_time()


def _cpu_of(call: AuthoredCall) -> float:
    """Infinite where the system can't say."""
    if call.cpu_at_end is not None:
        return call.cpu_at_end - call.cpu_at_start
    if call.cpu_clock is None:
        return inf
    return time.clock_gettime(call.cpu_clock) - call.cpu_at_start
