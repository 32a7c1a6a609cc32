"""All that an episode has of its run: events go out, and leave to make a call comes in.

Neither side holds the other's objects, so the two could be in different processes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal, Protocol

from vf_engine.events import types as ev
from vf_engine.events.bus import CallKey, LiveText
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor

Hold = Literal["paused", "throttled"]
BEFORE_AUTHORED_CODE = frozenset(
    {ev.PhaseStarted, ev.ToolStarted, ev.TraceFinished, ev.EnvHookStarted}
)
"""A sink passes these on at once. If what follows blocks or crashes, the journal still says where,
and holds every reply that was paid for."""


class Permit(Protocol):
    """Leave to make one call."""

    @property
    def is_contested(self) -> bool:
        """The server is taking the run's other calls, so a refusal only means "wait your turn"."""

    def replying(self) -> None:
        """The first token has come."""

    def release(self, failure: BaseException | None, settings: Json, *, is_last_try: bool) -> None:
        """`settings` is the request's body without its messages."""


class FreePermit:
    """For a call whose endpoint the run doesn't look after."""

    is_contested = False

    def replying(self) -> None:
        pass

    def release(self, failure: BaseException | None, settings: Json, *, is_last_try: bool) -> None:
        pass


class Admission(Protocol):
    async def admit(self, episode: int, agent: str | None, held: Callable[[Hold], None]) -> Permit:
        """`held` is told why, if the call has to wait. A call that the env's own code makes has
        no agent."""

    async def ask_person(self, episode: int, request: int, settings: Json) -> Json:
        """The reply that a person writes, as a chat message."""


class EventSink(Protocol):
    def publish(self, event: ev.Event) -> None:
        """Never waits, so that clean-up can report while it is being cancelled."""

    def flush(self) -> None:
        """Pass on what has been published, before code that may block or crash."""

    def start_streaming(self, call: CallKey, text: LiveText) -> None:
        """`text` grows as the reply arrives, and viewers are shown it."""

    def stop_streaming(self, call: CallKey) -> None: ...

    def hide(self, secrets: list[str]) -> None:
        """Keys that the env's own code was seen to send."""


class Timekeeper:
    """An episode's time. A worker's leaves out what other episodes took by blocking."""

    def time(self, episode: int) -> float:
        return monotonic()

    def deadlines_changed(self, episode: int) -> None:
        pass


@dataclass(frozen=True)
class EpisodeServices:
    events: EventSink
    admission: Admission
    redactor: Redactor
    call_retries: int
    timekeeper: Timekeeper = field(default_factory=Timekeeper)
    worker: int | None = None
