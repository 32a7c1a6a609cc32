"""What every harness provides."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol

from typing_extensions import TypeVar

from vf_engine.run.authoring.messages import Messages
from vf_engine.run.config.harness import CompactionConfig, HarnessConfig

if TYPE_CHECKING:
    from vf_engine.run.rollout.rollout import Rollout

HarnessConfigT = TypeVar("HarnessConfigT", bound=HarnessConfig, default=HarnessConfig)


class Session(Protocol):
    """A harness at work on one rollout."""

    async def respond(self, messages: Messages) -> None:
        """Add `messages` to the conversation, and work until the agent yields."""


class Harness(ABC, Generic[HarnessConfigT]):
    """One instance serves all of an agent's rollouts; what belongs to one goes in `state`."""

    COMPACTS_BY_DEFAULT: ClassVar[bool] = False

    def __init__(self, config: HarnessConfigT) -> None:
        self.config = config

    @property
    def compaction(self) -> CompactionConfig | None:
        """None when compaction is off."""
        if (config := self.config.compaction) is None:
            return CompactionConfig() if self.COMPACTS_BY_DEFAULT else None
        return config if config.enabled else None

    def prepare_prompt(
        self, prompt: Messages, state: Any
    ) -> Messages | Awaitable[Messages | None] | None:
        """Runs once before every model request, on a copy of its messages. What it returns is
        sent and recorded, and the conversation continues from it. None changes nothing."""
        return None

    @abstractmethod
    def session(self, rollout: "Rollout") -> AbstractAsyncContextManager[Session]: ...
