"""Scoring a saved trace again on verifiers."""

from collections.abc import Callable
from typing import Any

import msgspec
import verifiers.v1 as vf
from verifiers.v1.errors import TaskError
from verifiers.v1.state import state_cls
from verifiers.v1.trace import WireTrace
from verifiers.v1.utils.decorators import discover_decorated

from vf_engine.events.records import Scores, Scoring
from vf_engine.events.types import CallFinished
from vf_engine.jsonio import Json
from vf_engine.run.engines.base import Scorer
from vf_engine.run.engines.verifiers.traces import AnyTrace, infinite_reward


class VerifiersScorer(Scorer):
    task_base = vf.Task

    def __init__(self, env: vf.Env[Any]) -> None:
        self.env = env
        self.is_single_agent = type(env) is vf.SingleAgentEnv
        self._metrics = {
            agent: {hook.__name__: hook for hook in discover_decorated(harness, "metric")}
            for agent, harness in env._harnesses.items()
        }

    def state_class(self, task: Any) -> type[vf.State]:
        cls: type[vf.State] = state_cls(type(task))
        return cls

    def trace(
        self, saved: Json, task: Any, calls: list[CallFinished], scoring: Scoring
    ) -> AnyTrace:
        as_it_was = {
            "rewards": {},
            "metrics": {},
            **msgspec.to_builtins(scoring.before or Scores()),
            "task": {**saved["task"], "data": {}},
            "extra_usage": saved.get("extra_usage", [])[: scoring.extra_usages],
            "errors": [],
            "ok": False,
            "is_timeout": scoring.is_timeout,
            "stop_condition": scoring.stop,
        }
        trace: AnyTrace = WireTrace.model_validate(saved | as_it_was)
        trace.task.data = task.data
        trace.timing.scoring.end = 0.0
        return trace

    def harness_metrics(self, agent: str) -> dict[str, Callable[..., Any]]:
        return self._metrics[agent]

    async def score(self, task: Any, trace: AnyTrace, runtime: Any) -> None:
        await task.score(trace, runtime)
        if problem := infinite_reward(trace):
            raise TaskError(problem)

    def row_fields(self, trace: AnyTrace) -> Json:
        return {"extra_usage": [usage.model_dump(exclude_none=True) for usage in trace.extra_usage]}
