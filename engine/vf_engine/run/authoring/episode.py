"""An episode: every agent's trace from one play of a task."""

from dataclasses import dataclass, field
from typing import Generic

from vf_engine.events.records import Error, Usage, episode_reward, total_reward
from vf_engine.run.authoring.state import StateT
from vf_engine.run.authoring.task_data import DataT
from vf_engine.run.authoring.trace import Trace, TraceTask


@dataclass(eq=False)
class Episode(Generic[DataT, StateT]):
    id: str
    task: TraceTask[DataT]
    traces: list[Trace[DataT, StateT]] = field(default_factory=list)
    """In the order that they finished."""
    errors: list[Error] = field(default_factory=list)
    """Oldest first, those of abandoned attempts included. Success is `ok`."""
    ok: bool = False
    is_timeout: bool = False

    @property
    def reward(self) -> float | None:
        return episode_reward([(t.agent.trainable, total_reward(t.rewards)) for t in self.traces])

    @property
    def by_agent(self) -> dict[str, list[Trace[DataT, StateT]]]:
        groups: dict[str, list[Trace[DataT, StateT]]] = {}
        for trace in self.traces:
            groups.setdefault(trace.agent.name, []).append(trace)
        return groups

    @property
    def last_error(self) -> Error | None:
        return self.errors[-1] if self.errors else None

    @property
    def usage(self) -> Usage | None:
        return Usage.aggregate(usage for trace in self.traces if (usage := trace.usage))

    @property
    def num_turns(self) -> int:
        return sum(trace.num_turns for trace in self.traces)

    @property
    def num_input_tokens(self) -> int:
        return sum(trace.num_input_tokens for trace in self.traces)

    @property
    def num_output_tokens(self) -> int:
        return sum(trace.num_output_tokens for trace in self.traces)

    @property
    def num_total_tokens(self) -> int:
        return self.num_input_tokens + self.num_output_tokens
