"""A trace: one agent's run on one task, as rewards and envs see it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic

from vf_engine.coerce import LARGEST
from vf_engine.errors import describe, stop_condition
from vf_engine.events.records import CUT_OFF_FINISHES, TRUNCATING_STOPS, Error, Reward, Usage
from vf_engine.redaction.excerpts import head
from vf_engine.run.authoring.messages import (
    AssistantMessage,
    Message,
    Messages,
    Tool,
    ToolMessage,
    content_text,
)
from vf_engine.run.authoring.state import StateT
from vf_engine.run.authoring.task_data import DataT
from vf_engine.run.config.agent import AgentConfig


@dataclass(slots=True)
class TimeSpan:
    """Seconds since the epoch; both 0 for a phase that was never reached."""

    start: float = 0.0
    end: float = 0.0

    @property
    def duration(self) -> float:
        return self.end - self.start if self.end else 0.0


@dataclass(slots=True)
class Timing:
    start: float
    setup: TimeSpan = field(default_factory=TimeSpan)
    agent: TimeSpan = field(default_factory=TimeSpan)
    finalize: TimeSpan = field(default_factory=TimeSpan)
    scoring: TimeSpan = field(default_factory=TimeSpan)


@dataclass(slots=True)
class TraceTask(Generic[DataT]):
    type: str
    data: DataT
    key: str
    hash: str
    record: dict[str, Any]
    """`data` as JSON."""


@dataclass(slots=True)
class AgentInfo:
    config: AgentConfig
    name: str
    trainable: bool


@dataclass(slots=True)
class ParentLink:
    node: int
    type: str


@dataclass(slots=True)
class MessageNode:
    """Each path from a root to a leaf is one conversation that the model saw."""

    parent: int | None
    message: Message
    sampled: bool
    timestamp: float
    semantic_parents: list[ParentLink] = field(default_factory=list)


@dataclass(slots=True)
class ModelCall:
    """One HTTP attempt."""

    model: str
    sampling: dict[str, Any]
    time: TimeSpan
    node: int | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    error: Error | None = None


@dataclass(slots=True)
class Branch:
    index: int
    nodes: list[MessageNode]

    @property
    def messages(self) -> Messages:
        return [node.message for node in self.nodes]


def new_id() -> str:
    return os.urandom(16).hex()


@dataclass(eq=False)
class Trace(Generic[DataT, StateT]):
    task: TraceTask[DataT]
    agent: AgentInfo
    state: StateT
    timing: Timing
    id: str = field(default_factory=new_id)
    tools: list[Tool] = field(default_factory=list)
    nodes: list[MessageNode] = field(default_factory=list)
    """A message joins once a call that carries it has succeeded."""
    calls: list[ModelCall] = field(default_factory=list)
    rewards: dict[str, Reward | None] = field(default_factory=dict)
    """None marks a reward that was due and has no score."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)
    errors: list[Error] = field(default_factory=list)
    """Oldest first, those of abandoned attempts included. Success is `ok`."""
    root_reply: str | None = None
    """The agent's own last reply, where summaries or sub-agents also spoke."""
    is_completed: bool = False
    ok: bool = False
    is_timeout: bool = False
    stop_condition: str | None = None
    num_turns: int = 0
    num_input_tokens: int = 0
    """Each prompt token once, however often it was resent. Estimated where usage is missing."""
    num_output_tokens: int = 0

    @property
    def num_total_tokens(self) -> int:
        return self.num_input_tokens + self.num_output_tokens

    @property
    def usage(self) -> Usage | None:
        return Usage.aggregate(call.usage for call in self.calls if call.usage is not None)

    @property
    def reward(self) -> float:
        """For use in arithmetic, so 0 when there are no scores."""
        return sum((reward.value for reward in self.rewards.values() if reward), 0.0)

    @property
    def has_error(self) -> bool:
        return not self.ok

    @property
    def last_error(self) -> Error | None:
        return self.errors[-1] if self.errors else None

    @property
    def is_truncated(self) -> bool:
        last = next((call for call in reversed(self.calls) if call.error is None), None)
        return self.stop_condition in TRUNCATING_STOPS or (
            last is not None and last.finish_reason in CUT_OFF_FINISHES
        )

    def _leaves(self) -> list[int]:
        parents = {node.parent for node in self.nodes}
        return [index for index in range(len(self.nodes)) if index not in parents]

    def _path(self, leaf: int | None) -> list[MessageNode]:
        path = []
        while leaf is not None:
            path.append(self.nodes[leaf])
            leaf = path[-1].parent
        return path[::-1]

    @property
    def branches(self) -> list[Branch]:
        return [Branch(index, self._path(leaf)) for index, leaf in enumerate(self._leaves())]

    @property
    def num_branches(self) -> int:
        return len(self._leaves())

    @property
    def messages(self) -> Messages:
        """The last branch."""
        return [node.message for node in self._path(len(self.nodes) - 1 if self.nodes else None)]

    @property
    def last_message(self) -> Message:
        if not self.nodes:
            raise ValueError("the trace has no messages yet")
        return self.nodes[-1].message

    @property
    def assistant_messages(self) -> list[AssistantMessage]:
        """What the model wrote, on every branch."""
        sampled = (node.message for node in self.nodes if node.sampled)
        return [message for message in sampled if message.role == "assistant"]

    @property
    def tool_messages(self) -> list[ToolMessage]:
        return [node.message for node in self.nodes if node.message.role == "tool"]

    @property
    def last_reply(self) -> str:
        if self.root_reply is not None:
            return self.root_reply.strip()
        last = next((node.message for node in reversed(self.nodes) if node.sampled), None)
        return content_text(last.content).strip() if last else ""

    @property
    def transcript(self) -> str:
        """The last branch as text, for a judge to read."""
        return "\n\n".join(map(_transcribed, self.messages))

    def record_reward(self, name: str, value: float, weight: float = 1.0) -> None:
        self.rewards[name] = checked_reward(name, value, weight)

    def record_metric(self, name: str, value: float | None) -> None:
        known = value is not None and abs(value := float(value)) < LARGEST
        self.metrics[name] = value if known else None

    def record_metrics(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.record_metric(name, value)

    def record_error(self, error: BaseException) -> None:
        self.errors.append(describe(error))
        self.ok = False
        self.stop(stop_condition(error))

    def stop(self, condition: str) -> None:
        """The first condition wins."""
        self.is_completed = True
        self.stop_condition = self.stop_condition or condition


AnyTrace = Trace[Any, Any]


def checked_reward(name: str, value: Any, weight: float) -> Reward:
    try:
        score = float(value)
    except (TypeError, ValueError):
        score = math.nan
    if not abs(score * weight) < LARGEST:
        raise ValueError(f"reward {name!r} is {head(repr(value), 80)}, not a finite number")
    return Reward(score, float(weight))


def _transcribed(message: Message) -> str:
    name = f" {message.name}" if message.role == "tool" and message.name else ""
    calls = message.tool_calls or () if message.role == "assistant" else ()
    lines = [
        f"[{message.role}{name}]",
        content_text(message.content),
        *(f"[tool_call {call.name}({call.arguments})]" for call in calls),
    ]
    return "\n".join(filter(None, lines))
