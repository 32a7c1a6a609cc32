"""What a harness is handed for each rollout, and what it provides."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol

from typing_extensions import TypeVar

from vf_engine.events.records import HUMAN
from vf_engine.run.authoring.messages import Messages
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.authoring.trace import AnyTrace
from vf_engine.run.calls.recorder import TraceRecorder
from vf_engine.run.config.harness import CompactionConfig, HarnessConfig
from vf_engine.run.rollout.counts import RolloutCounts
from vf_engine.run.rollout.resolved_agent import ResolvedAgent
from vf_engine.run.rollout.stops import Stops
from vf_engine.run.rollout.tools import BoundTool
from vf_engine.run.rollout.turns import TurnTaker

HarnessConfigT = TypeVar("HarnessConfigT", bound=HarnessConfig, default=HarnessConfig)


@dataclass(frozen=True)
class RolloutParts:
    """All that a harness works with."""

    agent: ResolvedAgent
    task: AnyTask
    trace: AnyTrace
    runtime: Runtime
    tools: list[BoundTool]
    stops: Stops
    counts: RolloutCounts
    turns: TurnTaker
    recorder: TraceRecorder

    async def context_window(self) -> int | None:
        """What the endpoint advertises. A replay must compact just where its parent did."""
        agent, recording = self.agent, self.recorder.episode.recording
        if recording and (agent.name in recording.windows or not recording.may_call_a_model):
            return recording.windows.get(agent.name)
        return (
            None if agent.model == HUMAN else await agent.client.models.context_window(agent.model)
        )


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
    def session(self, rollout: RolloutParts) -> AbstractAsyncContextManager[Session]: ...
