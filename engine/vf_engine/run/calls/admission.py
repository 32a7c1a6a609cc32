"""What a call needs from its run: leave to start."""

from collections.abc import Callable
from typing import Literal, Protocol

from vf_engine.jsonio import Json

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
