"""Scoring a saved trace again on our own engine."""

from collections.abc import Callable
from typing import Any

import msgspec

from vf_engine.events.records import Error, Scores, Scoring, SourceFile, Usage
from vf_engine.events.types import CallFinished
from vf_engine.jsonio import Json
from vf_engine.run.authoring.generics import declared_type
from vf_engine.run.authoring.hooks import marked
from vf_engine.run.authoring.messages import Tool, as_messages, content_text
from vf_engine.run.authoring.state import State
from vf_engine.run.authoring.task import AnyTask, Task
from vf_engine.run.authoring.trace import (
    AgentInfo,
    AnyTrace,
    MessageNode,
    ModelCall,
    ParentLink,
    TimeSpan,
    Timing,
    Trace,
    TraceTask,
)
from vf_engine.run.engines.base import Scorer
from vf_engine.run.engines.native.player import LoadedEnv
from vf_engine.run.envs.single_agent import SingleAgentEnv
from vf_engine.run.rollout.scoring import score


class NativeScorer(Scorer):
    task_base = Task

    def __init__(self, loaded: LoadedEnv, sources: list[SourceFile]) -> None:
        self._loaded, self.sources = loaded, sources
        self.env = loaded.env
        self.is_single_agent = type(loaded.env) is SingleAgentEnv

    def state_class(self, task: AnyTask) -> type[State]:
        return declared_type(type(task), State)

    def trace(
        self, saved: Json, task: AnyTask, calls: list[CallFinished], scoring: Scoring
    ) -> AnyTrace:
        described, agent = saved["task"], saved["agent"]
        before = scoring.before or Scores()
        timing = msgspec.convert(saved["timing"], Timing)
        timing.scoring.end = 0.0
        trace: AnyTrace = Trace(
            TraceTask(
                described["type"], task.data, described["key"], described["hash"], described["data"]
            ),
            AgentInfo(self._loaded.agents[agent["name"]].config, agent["name"], agent["trainable"]),
            State(),
            timing,
            id=saved["id"],
            tools=[*map(Tool.model_validate, saved["tools"])],
            nodes=_nodes(saved["nodes"]),
            rewards=dict(before.rewards),
            metrics=dict(before.metrics),
            root_reply=saved["root_reply"],
            is_completed=True,
            is_timeout=scoring.is_timeout,
            stop_condition=scoring.stop,
        )
        _add_calls(trace, saved["calls"], calls)
        replies = [node.message for node in trace.nodes if node.sampled]
        if trace.root_reply is None and replies:
            trace.root_reply = content_text(replies[-1].content)
        return trace

    def harness_metrics(self, agent: str) -> dict[str, Callable[..., Any]]:
        hooks = marked(self._loaded.harnesses[agent], "metric")
        return {hook.name: hook.function for hook in hooks}

    async def score(self, task: AnyTask, trace: AnyTrace, runtime: Any) -> None:
        await score(task, None, trace, runtime)


def _nodes(saved: list[Json]) -> list[MessageNode]:
    messages = as_messages(node["message"] for node in saved)
    return [
        MessageNode(
            node.get("parent"),
            message,
            node["sampled"],
            node["timestamp"],
            [ParentLink(**link) for link in node.get("semantic_parents", ())],
        )
        for node, message in zip(saved, messages, strict=True)
    ]


def _add_calls(trace: AnyTrace, saved: list[Json], ends: list[CallFinished]) -> None:
    """Only the journal has the provider's own finish reasons, and our estimates of usage."""
    tokens_at: dict[int | None, int] = {None: 0}
    for call, end in zip(saved, ends, strict=True):
        node = call.get("node")
        trace.calls.append(
            ModelCall(
                call["model"],
                call["sampling"],
                TimeSpan(**call["time"]),
                node,
                end.finish_reason,
                Usage(**call["usage"]) if "usage" in call else None,
                Error(**call["error"]) if "error" in call else None,
            )
        )
        if node is None or end.usage is None:
            continue
        earlier = trace.nodes[node].parent
        while earlier is not None and earlier not in tokens_at:
            earlier = trace.nodes[earlier].parent
        trace.num_turns += 1
        trace.num_input_tokens += max(0, end.usage.input_tokens - tokens_at[earlier])
        trace.num_output_tokens += end.usage.completion_tokens
        tokens_at[node] = end.usage.total_tokens
