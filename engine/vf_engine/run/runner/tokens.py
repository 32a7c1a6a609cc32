"""Live tokens for one viewer, with secrets hidden even where they arrive in pieces."""

from msgspec.structs import replace

from vf_engine.events.bus import Bus, CallKey, TokenWatcher
from vf_engine.events.types import TokensStreamed
from vf_engine.redaction.redactor import Redactor

_TEXTS = ("content", "reasoning", "tool_calls")


class ScrubbedTokens:
    def __init__(self, bus: Bus, redactor: Redactor) -> None:
        self._bus = bus
        self._watcher = TokenWatcher(bus.streaming)
        self._redactor = redactor
        self._held: dict[tuple[CallKey, str], bytes] = {}
        """Ends that may start a secret. Once a call is over, the journal has its whole reply."""

    def take(self) -> list[TokensStreamed]:
        streaming = self._bus.streaming
        self._held = {place: end for place, end in self._held.items() if place[0] in streaming}
        return [
            replace(delta, **{field: self._ready(delta, field) for field in _TEXTS})
            for delta in self._watcher.take()
        ]

    def _ready(self, delta: TokensStreamed, field: str) -> str:
        if not (text := getattr(delta, field)):
            return ""
        place = (delta.episode, delta.request, delta.call), field
        data = self._held.get(place, b"") + text.encode(errors="surrogatepass")
        ready = self._redactor.settled(data)
        self._held[place] = data[ready:]
        return str(self._redactor.values(data[:ready].decode(errors="surrogatepass")))
