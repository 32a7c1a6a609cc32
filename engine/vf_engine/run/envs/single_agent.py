"""The env of a plain taskset: one agent works on the task."""

from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.env import EnvConfig
from vf_engine.run.envs.base import Env
from vf_engine.run.rollout.agents import Agents

__all__ = ["SingleAgentEnv"]


class SingleAgentEnvConfig(EnvConfig):
    agent: AgentConfig = AgentConfig()


class SingleAgentEnv(Env[SingleAgentEnvConfig]):
    async def run(self, task: AnyTask, agents: Agents) -> None:
        await agents.agent.run(task)
