"""What every model call waits at while the run is paused."""

import asyncio
from collections import Counter


class Gate:
    def __init__(self) -> None:
        self._open = asyncio.Event()
        self._open.set()
        self.waiting: Counter[int] = Counter()
        """Calls held here, by episode."""

    @property
    def is_open(self) -> bool:
        return self._open.is_set()

    def open(self) -> None:
        self._open.set()

    def close(self) -> None:
        self._open.clear()

    async def wait(self, episode: int) -> None:
        self.waiting[episode] += 1
        try:
            while not self.is_open:
                await self._open.wait()
        finally:
            self.waiting[episode] -= 1
