"""The `[env]` block: the taskset, its tasks and tools, and the env with its agents."""

from pathlib import Path
from typing import Any

from pydantic import FiniteFloat, PositiveFloat, PositiveInt, SerializeAsAny

from vf_engine.run.config.agent import AgentConfig, RuntimeConfig
from vf_engine.run.config.base import BaseConfig, VerifiersOnly
from vf_engine.run.config.retries import RetryConfig
from vf_engine.run.config.task_files import task_file_name


class ToolsetConfig(BaseConfig):
    """Tools run in the run's own process, so `colocated` and `runtime` place nothing."""

    colocated: bool = False
    runtime: RuntimeConfig = RuntimeConfig()
    url: VerifiersOnly = None


class DecoratedFunctionConfig(BaseConfig):
    """Adds a stop or a metric to a task, or changes the one with the same name."""

    fn: str | None = None
    """`module:function` or `file.py:function`."""
    priority: int | None = None


class RewardFunctionConfig(DecoratedFunctionConfig):
    weight: FiniteFloat | None = None


class TaskConfig(BaseConfig):
    judges: VerifiersOnly = None
    stops: dict[str, DecoratedFunctionConfig] = {}
    metrics: dict[str, DecoratedFunctionConfig] = {}
    rewards: dict[str, RewardFunctionConfig] = {}


class TasksetConfig(BaseConfig):
    id: str = ""
    task: SerializeAsAny[TaskConfig] = TaskConfig()
    system_prompt: Path | None = None
    """A file whose text replaces every task's system prompt."""

    @property
    def name(self) -> str:
        if file := task_file_name(self.id):
            return file.stem
        return Path(self.id).stem if self.id.endswith(".py") else self.id


class EnvTimeoutConfig(BaseConfig):
    """Seconds for `setup` with `run`, and for `finalize`."""

    episode: PositiveFloat | None = None
    finalize: PositiveFloat | None = None


class EnvConfig(BaseConfig):
    """Subclass it, with an `AgentConfig` field for each agent."""

    id: str = ""
    """The env. Empty is the taskset's own, else a single agent."""
    taskset: SerializeAsAny[TasksetConfig] = TasksetConfig()
    timeout: EnvTimeoutConfig = EnvTimeoutConfig()
    retries: RetryConfig = RetryConfig()
    max_concurrent_agents: PositiveInt | None = 1
    """How many of one episode's agents may work at once."""
    interception: VerifiersOnly = None

    @property
    def env_id(self) -> str:
        return f"{self.id}+{self.taskset.name}" if self.id else self.taskset.name

    @classmethod
    def agent_defaults(cls) -> dict[str, AgentConfig]:
        """The agents, each with the settings that the env's author gave it."""
        defaults: dict[str, Any] = {
            name: field.get_default(call_default_factory=True, validated_data={})
            for name, field in cls.model_fields.items()
        }
        return {name: value for name, value in defaults.items() if isinstance(value, AgentConfig)}
