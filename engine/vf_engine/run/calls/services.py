"""All that an episode has of its run: events go out, and leave to make a call comes in.

Neither side holds the other's objects, so the two could be in different processes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from vf_engine.events.bus import CallKey, LiveText
from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor

Hold = Literal["paused", "throttled"]


class Permit(Protocol):
    """Leave to make one call."""

    @property
    def is_contested(self) -> bool:
        """The server is taking the run's other calls, so a refusal only means "wait your turn"."""

    def replying(self) -> None:
        """The first token has come."""

    def release(self, failure: BaseException | None, *, is_last_try: bool = False) -> None: ...


class FreePermit:
    """For a call whose endpoint the run doesn't look after."""

    is_contested = False

    def replying(self) -> None:
        pass

    def release(self, failure: BaseException | None, *, is_last_try: bool = False) -> None:
        pass


class Admission(Protocol):
    async def admit(
        self, episode: int, agent: str | None, settings: Json, held: Callable[[Hold], None]
    ) -> Permit:
        """`held` is told why, if the call has to wait. A call that the env's own code makes has
        no agent. `settings` is the request's body without its messages."""

    async def ask_person(self, episode: int, request: int, settings: Json) -> Json:
        """The reply that a person writes, as a chat message."""


class EventSink(Protocol):
    def publish(self, event: Event) -> None:
        """Never waits, so that clean-up can report while it is being cancelled."""

    def start_streaming(self, call: CallKey, text: LiveText) -> None:
        """`text` grows as the reply arrives, and viewers are shown it."""

    def stop_streaming(self, call: CallKey) -> None: ...


@dataclass(frozen=True)
class EpisodeServices:
    events: EventSink
    admission: Admission
    redactor: Redactor
    call_retries: int
