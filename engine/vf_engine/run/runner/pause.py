"""What every model call waits for while the run is paused."""

import asyncio
from collections import Counter


class Pause:
    def __init__(self) -> None:
        self._running = asyncio.Event()
        self._running.set()
        self.waiting: Counter[int] = Counter()
        """Calls held here, by episode."""

    @property
    def is_on(self) -> bool:
        return not self._running.is_set()

    def begin(self) -> None:
        self._running.clear()

    def end(self) -> None:
        self._running.set()

    async def wait(self, episode: int) -> None:
        self.waiting[episode] += 1
        try:
            while self.is_on:
                await self._running.wait()
        finally:
            self.waiting[episode] -= 1
