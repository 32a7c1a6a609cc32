"""What a rollout's tools, hooks and rewards share."""

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypeVar


class State(BaseModel):
    """Subclass it with fields that have defaults. Each rollout gets a fresh one."""

    model_config = ConfigDict(defer_build=True)


StateT = TypeVar("StateT", bound=State, default=State)
