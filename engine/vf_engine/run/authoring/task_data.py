"""The data that a task is made of: its prompt, and whatever its author adds."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator
from typing_extensions import TypeVar

from vf_engine.jsonio import Json
from vf_engine.run.authoring.messages import Messages, as_messages, content_text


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
