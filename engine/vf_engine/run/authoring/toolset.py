"""A group of tools, written as methods."""

import re
from contextvars import ContextVar
from typing import Any, ClassVar, Generic, cast

from typing_extensions import TypeVar

from vf_engine.run.authoring.generics import declared_type
from vf_engine.run.authoring.state import State, StateT
from vf_engine.run.config.base import BaseConfig
from vf_engine.run.config.env import ToolsetConfig

ToolsetConfigT = TypeVar("ToolsetConfigT", bound=BaseConfig, default=ToolsetConfig)

calling_state: ContextVar[State] = ContextVar("calling_state")
"""The state of the rollout whose tool call is running; a shared toolset serves many at once."""


class Toolset(Generic[ToolsetConfigT, StateT]):
    TOOL_PREFIX: ClassVar[str | None] = ""
    """Tools are named `<prefix>_<method>`. Empty is the class's name in snake case; None, none."""

    def __init__(self, config: ToolsetConfigT) -> None:
        self.config = config

    @property
    def state(self) -> StateT:
        """The calling rollout's state. Outside a tool call it is a blank one."""
        return cast(StateT, calling_state.get(None) or declared_type(type(self), State)())

    @property
    def server_name(self) -> str:
        if self.TOOL_PREFIX is None:
            return ""
        return self.TOOL_PREFIX or re.sub("(?=[A-Z])", "_", type(self).__name__).lower().lstrip("_")

    async def setup(self) -> None:
        """Once, before any call."""

    async def setup_task(self, task: Any) -> None:
        """Once, with the task's data. A toolset that the whole run shares doesn't get this."""

    @classmethod
    def run(cls) -> None:
        """verifiers starts a tool server with this. Here the tools run in the run's process."""
        raise SystemExit(f"{cls.__name__} needs no server: run its taskset with `vf-tui run`")
