"""An env: how one task and some agents make an episode."""

from abc import ABC, abstractmethod
from typing import Any, Generic

from typing_extensions import TypeVar

from vf_engine.run.authoring.episode import Episode
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.authoring.taskset import Taskset
from vf_engine.run.config.env import EnvConfig
from vf_engine.run.config.importing import required_class, taskset_module
from vf_engine.run.rollout.agents import Agents

EnvConfigT = TypeVar("EnvConfigT", bound=EnvConfig, default=EnvConfig)


class Env(ABC, Generic[EnvConfigT]):
    """One instance serves the whole run, so keep an episode's state in `run`'s locals."""

    def __init__(self, config: EnvConfigT) -> None:

        self.config = config
        self.taskset: Taskset[Any, Any] = required_class(
            taskset_module(config.taskset.id), Taskset
        )(config.taskset)

    async def start(self) -> None:
        """Once, before any episode."""

    async def stop(self) -> None:
        """Once, when the run ends, even if `start` failed."""

    async def setup(self, agents: Agents) -> None:
        """Before each episode: the place to set `agents.judge.trainable = False`."""

    @abstractmethod
    async def run(self, task: AnyTask, agents: Agents) -> None:
        """Play one episode. Every trace that an agent finishes joins it. An agent's failure is
        data on its trace; an exception from here fails the episode."""

    async def finalize(self, task: AnyTask, episode: Episode[Any, Any]) -> None:
        """Judge across agents, once each trace has its own task's rewards."""
