"""A task: the data that a rollout starts from, and the code that scores it."""

import copy
import hashlib
import json
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, cast

from pydantic import BaseModel, ConfigDict, Field, field_validator
from typing_extensions import TypeVar

from vf_engine.jsonio import Json
from vf_engine.run.authoring.generics import declared_type
from vf_engine.run.authoring.messages import Messages, as_messages, content_text
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.authoring.state import StateT
from vf_engine.run.config.env import TaskConfig

if TYPE_CHECKING:
    from vf_engine.run.authoring.toolset import Toolset
    from vf_engine.run.authoring.trace import Trace


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class TaskTimeout(_Frozen):
    """Seconds for each phase, where the agent's config sets none."""

    setup: float | None = None
    agent: float | None = None
    finalize: float | None = None
    scoring: float | None = None


class TaskResources(_Frozen):
    """What a container would be given. Nothing here enforces it."""

    cpu: float | None = None
    memory: float | None = None
    gpu: str | None = None
    disk: float | None = None


class TaskData(_Frozen):
    idx: int | None = None
    """The task's position in its taskset; set for you."""
    id: str | None = None
    name: str | None = None
    description: str | None = None
    prompt: str | Messages | None = None
    """None when the caller of `interaction` opens the conversation."""
    system_prompt: str | None = None
    timeout: TaskTimeout = TaskTimeout()

    # These describe a container. They are here so that a task has the same key as in verifiers,
    # and a task that needs one is refused.
    image: str | None = None
    workdir: str | None = None
    agent_user: str | None = None
    skills: list[Any] = Field(default_factory=list)
    network_allow: list[str] = Field(default_factory=lambda: ["*"])
    network_block: list[str] = Field(default_factory=list)
    artifacts: list[Any] = Field(default_factory=list)
    artifact_max_bytes: int = 32 << 20
    resources: TaskResources = TaskResources()

    @field_validator("prompt", mode="before")
    @classmethod
    def _read_wire_messages(cls, prompt: Any) -> Any:
        return as_messages(prompt) if isinstance(prompt, list) else prompt

    @property
    def prompt_text(self) -> str:
        if isinstance(self.prompt, str):
            return self.prompt
        texts = (content_text(message.content) for message in self.prompt or ())
        return "\n\n".join(filter(None, texts))

    def to_record(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


def content_hash(record: Json) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


DataT = TypeVar("DataT", bound=TaskData, default=TaskData)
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
    def toolsets(cls, config: TaskConfigT) -> "list[Toolset[Any, Any]]":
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

    async def setup(self, trace: "Trace[DataT, StateT]", runtime: Runtime) -> None:
        """Before the agent starts."""

    async def finalize(self, trace: "Trace[DataT, StateT]", runtime: Runtime) -> None:
        """After the agent stops, before scoring."""


AnyTask = Task[Any, Any, Any]
