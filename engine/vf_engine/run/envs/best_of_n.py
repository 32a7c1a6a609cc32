"""`best-of-n`: one agent attempts the task several times, and the attempts are compared."""

import asyncio
from typing import Any

from pydantic import PositiveInt

import vf_engine as vf
from vf_engine.events.records import total_reward
from vf_engine.run.authoring.task import AnyTask

__all__ = ["BestOfNEnv"]


class BestOfNEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig()
    n: PositiveInt = 4
    threshold: float = 1.0
    """The reward at which an attempt counts as solved."""


class BestOfNEnv(vf.Env[BestOfNEnvConfig]):
    async def run(self, task: AnyTask, agents: vf.Agents) -> None:
        await asyncio.gather(*(agents.agent.run(task) for _ in range(self.config.n)))

    async def finalize(self, task: AnyTask, episode: vf.Episode[Any, Any]) -> None:
        scores = [total_reward(trace.rewards) for trace in episode.traces]
        best = max((score for score in scores if score is not None), default=None)
        for trace, score in zip(episode.traces, scores, strict=True):
            trace.record_metric("best", None if score is None else score == best)
            trace.record_metric(
                "pass_at_n", None if best is None else best >= self.config.threshold
            )
