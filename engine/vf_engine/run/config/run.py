"""The whole of a run's settings."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    SerializeAsAny,
    field_validator,
)

from vf_engine.jsonio import Json
from vf_engine.run.config.base import BaseConfig, VerifiersOnly
from vf_engine.run.config.client import ClientConfig
from vf_engine.run.config.env import EnvConfig
from vf_engine.run.config.sampling import SamplingConfig
from vf_engine.run.config.selection import SelectConfig


def new_run_name(about: str) -> str:
    """Fit for a folder, and unlike any other."""
    return re.sub(r"[^\w.+-]", "-", about)[:200] + f"--{os.urandom(4).hex()}"


class RunNameConfig(BaseConfig):
    name: str | None = None
    dir: str | None = None
    """The run's folder under `output_dir`, where it should differ from the name."""
    attach: VerifiersOnly = None


class RecordingOptions(BaseConfig):
    """What holds whoever plays the episodes: where they are saved, and what they may spend."""

    run: RunNameConfig = RunNameConfig()
    max_cost: PositiveFloat | None = None
    """Dollars, as the endpoint reports them."""
    max_run_tokens: PositiveInt | None = None
    """Input and output, over every call."""
    output_dir: Path = Path("outputs")
    rich: bool = True

    def folder(self, default_name: str) -> Path:
        name = self.run.dir or self.run.name or default_name
        return (self.output_dir.expanduser() / name).absolute()

    @field_validator("rich", mode="before")
    @classmethod
    def _table_means_on(cls, given: Any) -> Any:
        # vf-eval writes a table of dashboard options for on, and null for off.
        return isinstance(given, dict) or (given is not None and given)


class RunOptions(RecordingOptions):
    """What holds for a run on any engine."""

    num_rollouts: PositiveInt = 1
    max_concurrent: PositiveInt | None = 128
    call_retries: NonNegativeInt = 5
    verbose: bool = False
    clean: bool = Field(default=False, exclude=True)
    resume: bool = Field(default=False, exclude=True)
    dry_run: bool = Field(default=False, exclude=True)
    allow_changed_code: bool = Field(default=False, exclude=True)
    fast_path: bool = Field(default=True, exclude=True)
    """Off, verifiers starts every harness and tool server in its own way."""
    workers: NonNegativeInt | None = Field(default=None, exclude=True)
    """Processes that play episodes. With 0, the run's own does."""
    ray: str | None = Field(default=None, exclude=True)
    """A cluster's address. It is never saved, since keys are sent there."""
    stuck_timeout: PositiveFloat = Field(default=300.0, exclude=True)
    """Seconds that the env's code may block its worker at a stretch."""
    _given: Json = PrivateAttr(default_factory=dict)

    @property
    def given(self) -> Json:
        """The settings that it was loaded from, which a worker loads too."""
        return self._given

    def remember(self, given: Json) -> None:
        self._given = given

    @field_validator("clean")
    @classmethod
    def _never_overwrites(cls, clean: bool) -> bool:
        if clean:
            raise ValueError("vf-tui never deletes a run; remove it yourself, or use a new name")
        return clean


class RunConfig(RunOptions):
    env: SerializeAsAny[EnvConfig]
    model: str = "deepseek/deepseek-v4-flash"
    client: ClientConfig = ClientConfig()
    sampling: SamplingConfig = SamplingConfig()
    select: SelectConfig = SelectConfig()
    push: VerifiersOnly = False
