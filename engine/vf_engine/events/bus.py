"""The bus: durable events for the journal and subscribers, and live tokens for viewers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from vf_engine.events.types import Event, TokensStreamed

BACKLOG_EVENTS = 8192
"""Past this many undelivered events, `drain` holds back new work."""
SUBSCRIBER_BATCHES = 64

CallKey = tuple[int, int, int]
"""Episode, request and HTTP attempt."""


@dataclass(slots=True)
class LiveText:
    """A reply so far, in the pieces that it arrived in. The lists only grow."""

    content: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    tool_calls: list[str] = field(default_factory=list)


class Bus:
    def __init__(self, save: Callable[[list[Event]], None], note: Callable[[Event], None]) -> None:
        """`note` sees each event as it is published. `save` gets each batch before any
        subscriber, so they only hear of what is on disk."""
        self._save = save
        self._note = note
        self._backlog: list[Event] = []
        self._saved = 0
        self._subscribers: list[MemoryObjectSendStream[list[Event]]] = []
        self._published = anyio.Event()
        self._delivered = anyio.Event()
        self._closed = False
        self.streaming: dict[CallKey, LiveText] = {}

    def publish(self, event: Event) -> None:
        """Never waits, so that clean-up code can report while it is being cancelled."""
        if not self._backlog:
            self._published.set()
        self._backlog.append(event)
        self._note(event)

    async def drain(self) -> None:
        """Wait while the backlog is over its bound. Call it before starting new work."""
        while len(self._backlog) > BACKLOG_EVENTS:
            await self._delivered.wait()

    def flush(self) -> None:
        """Save what has been published, without waiting for its turn to be delivered."""
        if unsaved := self._backlog[self._saved :]:
            self._saved = len(self._backlog)
            self._save(unsaved)

    def subscribe(self) -> MemoryObjectReceiveStream[list[Event]]:
        """Every later durable event, in batches. A subscriber that lags slows the run."""
        send, receive = anyio.create_memory_object_stream[list[Event]](SUBSCRIBER_BATCHES)
        self._subscribers.append(send)
        return receive

    def close(self) -> None:
        """`deliver` returns once it has handed on what is already published."""
        self._closed = True
        self._published.set()

    async def deliver(self) -> None:
        try:
            while self._backlog or not self._closed:
                await self._published.wait()
                self._published = anyio.Event()
                self.flush()
                batch, self._backlog, self._saved = self._backlog, [], 0
                for subscriber in list(self._subscribers):
                    try:
                        await subscriber.send(batch)
                    except anyio.BrokenResourceError:
                        self._subscribers.remove(subscriber)
                        subscriber.close()
                self._delivered.set()
                self._delivered = anyio.Event()
        finally:
            for subscriber in self._subscribers:
                subscriber.close()


class TokenWatcher:
    """One viewer's place in the replies that are streaming.

    It reads the text that the engine keeps anyway. So there is no queue to bound, the engine
    never waits, and a viewer that lags or arrives late gets one merged delta for each reply.
    """

    def __init__(self, streaming: dict[CallKey, LiveText]) -> None:
        self._streaming = streaming
        self._seen: dict[CallKey, tuple[int, int, int]] = {}

    def take(self) -> list[TokensStreamed]:
        deltas = []
        seen, self._seen = self._seen, {}
        for key, text in self._streaming.items():
            before = seen.get(key, (0, 0, 0))
            now = self._seen[key] = len(text.content), len(text.reasoning), len(text.tool_calls)
            if now != before:
                deltas.append(
                    TokensStreamed(
                        *key,
                        "".join(text.content[before[0] :]),
                        "".join(text.reasoning[before[1] :]),
                        "".join(text.tool_calls[before[2] :]),
                    )
                )
        return deltas
