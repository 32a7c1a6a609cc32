"""Clocks that can be held, and timeouts that go by them."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, Self

_SHORTEST_WAIT_SECONDS = 0.01


class Clock:
    """It runs as `base` does, except inside `held`."""

    def __init__(self, base: Callable[[], float] = monotonic) -> None:
        self._base = base
        self._holds = 0
        self._held_at = 0.0
        self._skipped = 0.0

    def time(self) -> float:
        return (self._held_at if self._holds else self._base()) - self._skipped

    @contextmanager
    def held(self) -> Iterator[None]:
        if not self._holds:
            self._held_at = self._base()
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            if not self._holds:
                self._skipped += self._base() - self._held_at


class Deadline:
    """Like `asyncio.timeout`, but by a clock that may stand still."""

    def __init__(
        self,
        seconds: float | None,
        clock: Clock,
        note: Callable[["Deadline", bool], None] = lambda deadline, is_running: None,
    ) -> None:
        """`note` is told when one that has a limit starts and stops running."""
        self._clock = clock
        self._note = note
        self._when = None if seconds is None else clock.time() + seconds
        self._timeout = asyncio.timeout(None)
        self._timer: asyncio.TimerHandle | None = None

    @property
    def left(self) -> float | None:
        return None if self._when is None else self._when - self._clock.time()

    def expired(self) -> bool:
        return self._timeout.expired()

    async def __aenter__(self) -> Self:
        if self._when is not None:
            await self._timeout.__aenter__()
            self._note(self, True)
            self._check()
        return self

    async def __aexit__(self, *error: Any) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self._when is not None:
            self._note(self, False)
            await self._timeout.__aexit__(*error)

    def shorten(self, seconds: float) -> None:
        if self._timer is not None and self._when is not None:
            self._timer.cancel()
            self._when = min(self._when, self._clock.time() + seconds)
            self._check()

    def _check(self) -> None:
        self._timer, loop = None, asyncio.get_running_loop()
        if (left := self.left) is None:
            return
        if left > 0:
            self._timer = loop.call_later(max(left, _SHORTEST_WAIT_SECONDS), self._check)
        else:
            self._timeout.reschedule(loop.time())
