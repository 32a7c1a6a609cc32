"""`best-of-n`: one agent attempts the task several times, and the attempts are compared."""

import asyncio
from typing import Any

from pydantic import PositiveInt

from vf_engine.events.records import total_reward
from vf_engine.run.authoring.episode import Episode
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.env import EnvConfig
from vf_engine.run.envs.base import Env
from vf_engine.run.rollout.agents import Agents

__all__ = ["BestOfNEnv"]


class BestOfNEnvConfig(EnvConfig):
    agent: AgentConfig = AgentConfig()
    n: PositiveInt = 4
    threshold: float = 1.0
    """The reward at which an attempt counts as solved."""


class BestOfNEnv(Env[BestOfNEnvConfig]):
    async def run(self, task: AnyTask, agents: Agents) -> None:
        await asyncio.gather(*(agents.agent.run(task) for _ in range(self.config.n)))

    async def finalize(self, task: AnyTask, episode: Episode[Any, Any]) -> None:
        scores = [total_reward(trace.rewards) for trace in episode.traces]
        best = max((score for score in scores if score is not None), default=None)
        for trace, score in zip(episode.traces, scores, strict=True):
            trace.record_metric("best", None if score is None else score == best)
            trace.record_metric(
                "pass_at_n", None if best is None else best >= self.config.threshold
            )
