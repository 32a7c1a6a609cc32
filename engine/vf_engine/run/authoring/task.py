"""A task: the data that a rollout starts from, and the code that scores it."""

import copy
from typing import Any, ClassVar, Generic, Self, cast

from typing_extensions import TypeVar

from vf_engine.run.authoring.generics import declared_type
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.authoring.state import StateT
from vf_engine.run.authoring.task_data import DataT, TaskData, content_hash
from vf_engine.run.authoring.toolset import Toolset
from vf_engine.run.authoring.trace import Trace
from vf_engine.run.config.env import TaskConfig

TaskConfigT = TypeVar("TaskConfigT", bound=TaskConfig, default=TaskConfig)


class Task(Generic[DataT, StateT, TaskConfigT]):
    NEEDS_CONTAINER: ClassVar[bool] = False

    def __init__(self, data: DataT, config: TaskConfigT | None = None) -> None:
        self.data = data
        self.config = cast(TaskConfigT, self.config_type()()) if config is None else config

    @classmethod
    def data_type(cls) -> type[TaskData]:
        return declared_type(cls, TaskData)

    @classmethod
    def config_type(cls) -> type[TaskConfig]:
        return declared_type(cls, TaskConfig)

    @classmethod
    def toolsets(cls, config: TaskConfigT) -> list[Toolset[Any, Any]]:
        """Tools that each rollout gets its own instance of."""
        return []

    @property
    def hash(self) -> str:
        return content_hash(self.data.to_record())

    @property
    def key(self) -> str:
        """The task's identity. Override it where the dataset has a lasting id."""
        return self.hash

    def with_data(self, **update: Any) -> Self:
        changed = copy.copy(self)
        changed.data = self.data.model_copy(update=update)
        return changed

    def with_system_prompt(self, system_prompt: str) -> Self:
        return self.with_data(system_prompt=system_prompt)

    def runtime_env(self) -> dict[str, str]:
        """Variables for the rollout's child processes. They are not recorded."""
        return {}

    def preload(self) -> dict[str, Any]:
        """Variables for an RLM agent's kernel, as JSON values. They never enter the prompt."""
        return {}

    async def setup(self, trace: Trace[DataT, StateT], runtime: Runtime) -> None:
        """Before the agent starts."""

    async def finalize(self, trace: Trace[DataT, StateT], runtime: Runtime) -> None:
        """After the agent stops, before scoring."""


AnyTask = Task[Any, Any, Any]
