"""Finding how many calls a server takes at once, and holding back the rest."""

import asyncio
from collections import deque
from collections.abc import Callable

import anyio

from vf_engine.run.calls.backoff import backoff

REFUSALS_TO_SLOW = 3
"""In a row. Some servers refuse a few calls at any load, and slowing down wouldn't help."""
LEAST_PATIENCE = 16
MOST_PATIENCE = 64
"""Replies to wait for before trying one call more. It doubles each time that one is refused."""
REPLIES_TO_TRUST = 8
"""Once a higher limit has lasted this long, each reply raises it again."""
FIRST_CALLS = 16
EASING_SECONDS = 0.1
"""A run's first calls go in waves that double this often, so that a server which takes few can
say so before all of them are sent. The first reply ends that."""


class Throttle:
    """Of one endpoint and model. It has no limit until the server says that it is busy."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.limit: int | None = None
        self.in_flight = 0
        self._changed = changed
        self._most_wanted = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._refusals_in_a_row = 0
        self._replies = 0
        """Since the limit was last lowered."""
        self._patience = LEAST_PATIENCE
        self._rest: asyncio.TimerHandle | None = None
        self._rests_in_a_row = 0
        self.rested_seconds = 0.0
        """Since the server last took a call."""
        self._calls_eased = 0
        self._first_call_at = 0.0
        self._has_answered = asyncio.Event()

    async def ease_in(self) -> None:
        if self._has_answered.is_set():
            return
        now = anyio.current_time()
        self._first_call_at = self._first_call_at or now
        wave = (self._calls_eased // FIRST_CALLS).bit_length()
        self._calls_eased += 1
        if (wait := self._first_call_at + wave * EASING_SECONDS - now) > 0:
            with anyio.move_on_after(wait):
                await self._has_answered.wait()

    @property
    def is_full(self) -> bool:
        return self._rest is not None or (self.limit is not None and self.in_flight >= self.limit)

    @property
    def has_waiting_calls(self) -> bool:
        return bool(self._waiting)

    @property
    def is_taking_calls(self) -> bool:
        return self.limit is not None and (self.in_flight > 1 or not self._rests_in_a_row)

    async def acquire(self) -> None:
        """First come, first served."""
        if not self.is_full:
            self.in_flight += 1
            self._most_wanted = max(self._most_wanted, self.in_flight)
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._most_wanted = max(self._most_wanted, self.in_flight + len(self._waiting))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            elif turn in self._waiting:
                self._waiting.remove(turn)
            raise

    def release(self) -> None:
        """For a call that says nothing of the server's load."""
        self.in_flight -= 1
        self._admit_waiting()

    def release_answered(self) -> None:
        self._has_answered.set()
        self._refusals_in_a_row = self._rests_in_a_row = 0
        self.rested_seconds = 0.0
        # A limit that isn't reached is not put to any test.
        if self.limit is not None and self.in_flight >= self.limit:
            self._replies += 1
            since_raised = self._replies - self._patience
            if since_raised == 0 or since_raised >= REPLIES_TO_TRUST:
                self._set_limit(self.limit + 1 if self.limit < self._most_wanted else None)
        self.release()

    def release_refused(self, retry_after: float | None) -> None:
        self._refusals_in_a_row += 1
        others = self.in_flight - 1
        if self._refusals_in_a_row >= REFUSALS_TO_SLOW:
            if others:
                self._slow_to(others)
            else:
                self._take_a_rest(retry_after)
        self.release()

    def _slow_to(self, accepted: int) -> None:
        """Refusals come back at once, so the calls still in flight are those that it took."""
        since_raised = self._replies - self._patience
        if 0 <= since_raised < REPLIES_TO_TRUST:
            self._patience = min(2 * self._patience, MOST_PATIENCE)
        elif since_raised > 0:
            self._patience = LEAST_PATIENCE
        self._replies = 0
        self._set_limit(min(accepted, self.limit or accepted))

    def _take_a_rest(self, retry_after: float | None) -> None:
        """It refuses even one call, so its limit is on a rate. When that has passed, the calls
        start from one and double."""
        seconds = backoff(self._rests_in_a_row, retry_after)
        self._rests_in_a_row += 1
        self.rested_seconds += seconds
        self._replies = self._patience + REPLIES_TO_TRUST
        self._rest = asyncio.get_running_loop().call_later(seconds, self._end_rest)
        self._set_limit(1)

    def _end_rest(self) -> None:
        self._rest = None
        self._admit_waiting()

    def _set_limit(self, limit: int | None) -> None:
        if limit != self.limit:
            self.limit = limit
            self._changed()

    def _admit_waiting(self) -> None:
        while self._waiting and not self.is_full:
            if not (turn := self._waiting.popleft()).cancelled():
                self.in_flight += 1
                turn.set_result(None)
