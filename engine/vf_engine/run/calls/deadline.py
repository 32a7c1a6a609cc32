"""A timeout whose clock can be held."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


class Deadline:
    """Like `asyncio.timeout`, but time spent inside `held` is not counted."""

    def __init__(self, seconds: float | None) -> None:
        self._timeout = asyncio.timeout(seconds)
        self._entered = False
        self._holds = 0
        self.left = seconds
        """Seconds, as of the last time that the clock was held or stopped."""

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self._entered = True
        return self

    async def __aexit__(self, *error: Any) -> None:
        if (when := self._timeout.when()) is not None:
            self.left = when - asyncio.get_running_loop().time()
        self._entered = False
        await self._timeout.__aexit__(*error)

    def shorten(self, seconds: float) -> None:
        if self._holds:
            self.left = min(seconds, seconds if self.left is None else self.left)
        elif self.is_ticking and (when := self._timeout.when()) is not None:
            self._timeout.reschedule(min(when, asyncio.get_running_loop().time() + seconds))

    @contextmanager
    def held(self) -> Iterator[None]:
        now = asyncio.get_running_loop().time
        self._holds += 1
        if self._holds == 1 and self.is_ticking and (when := self._timeout.when()) is not None:
            self.left = when - now()
            self._timeout.reschedule(None)
        try:
            yield
        finally:
            self._holds -= 1
            if not self._holds and self.is_ticking and self.left is not None:
                self._timeout.reschedule(now() + self.left)

    @property
    def is_ticking(self) -> bool:
        return self._entered and not self._timeout.expired()
