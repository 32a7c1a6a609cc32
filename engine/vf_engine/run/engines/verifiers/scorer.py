"""Scoring a saved trace again on verifiers."""

from collections.abc import Callable
from typing import Any

import msgspec

from vf_engine.events.records import Scores, Scoring, SourceFile
from vf_engine.events.types import CallFinished
from vf_engine.jsonio import Json
from vf_engine.run.engines.base import Scorer
from vf_engine.run.engines.verifiers.errors import authored_cause, reworded
from vf_engine.run.engines.verifiers.internals.names import (
    TaskError,
    WireTrace,
    discover_decorated,
    harnesses_of,
    state_cls,
    vf,
)
from vf_engine.run.engines.verifiers.traces import AnyTrace, infinite_reward


class VerifiersScorer(Scorer):
    task_base = vf.Task

    def __init__(self, env: vf.Env[Any], sources: list[SourceFile]) -> None:
        self.env, self.sources = env, sources
        self.is_single_agent = type(env) is vf.SingleAgentEnv
        self._metrics = {
            agent: {hook.__name__: hook for hook in discover_decorated(harness, "metric")}
            for agent, harness in harnesses_of(env).items()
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
        try:
            await task.score(trace, runtime)
        except TaskError as error:
            if (cause := authored_cause(error)) in (None, error):
                raise
            raise TaskError(reworded(error)) from cause
        if problem := infinite_reward(trace):
            raise TaskError(problem)

    def row_fields(self, trace: AnyTrace) -> Json:
        return {"extra_usage": [usage.model_dump(exclude_none=True) for usage in trace.extra_usage]}
