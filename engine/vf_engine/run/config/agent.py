"""One agent's settings, under `--env.<agent>.*`."""

from typing import Any

from pydantic import (
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    PrivateAttr,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from vf_engine.jsonio import Json
from vf_engine.run.config.base import BaseConfig, needs_verifiers
from vf_engine.run.config.client import ClientConfig
from vf_engine.run.config.harness import HarnessConfig
from vf_engine.run.config.retries import RetryConfig
from vf_engine.run.config.sampling import SamplingConfig


class RuntimeConfig(BaseConfig):
    """Where model-written code runs."""

    type: str = "monty"

    @model_validator(mode="before")
    @classmethod
    def _is_local(cls, data: Any) -> Any:
        kind = data.get("type") if isinstance(data, dict) else None
        if kind in ("docker", "podman", "apptainer", "prime", "modal", "e2b"):
            raise ValueError(needs_verifiers(f"the {kind} runtime"))
        if kind not in (None, "monty", "subprocess"):
            raise ValueError(f"unknown runtime type {kind!r}; choose monty or subprocess")
        return data


class SubprocessConfig(RuntimeConfig):
    type: str = "subprocess"


class _UnresolvedHarnessConfig(HarnessConfig):
    """Holds any keys until the run's config is built, when the harness can be imported."""

    model_config = ConfigDict(extra="allow")


class AgentTimeoutConfig(BaseConfig):
    """Seconds for each phase. Unset is the task's own timeout, else none."""

    setup: PositiveFloat | None = None
    rollout: PositiveFloat | None = None
    finalize: PositiveFloat | None = None
    scoring: PositiveFloat | None = None


class AgentConfig(BaseConfig):
    model: str | None = None
    client: ClientConfig | None = None
    harness: SerializeAsAny[HarnessConfig] | None = None
    runtime: RuntimeConfig = RuntimeConfig()
    sampling: SamplingConfig | None = None
    max_turns: NonNegativeInt | None = None
    max_input_tokens: NonNegativeInt | None = None
    max_output_tokens: NonNegativeInt | None = None
    max_total_tokens: NonNegativeInt | None = None
    timeout: AgentTimeoutConfig = AgentTimeoutConfig()
    retries: RetryConfig = RetryConfig()
    network_notice: bool = True
    """Has no effect: only container runtimes have network rules to announce."""

    _sampling_override: Json = PrivateAttr(default_factory=dict)

    @property
    def sampling_override(self) -> Json:
        """The user's own layer. In a loaded config, `sampling` holds it over the author's."""
        return self._sampling_override

    @field_validator("harness", mode="before")
    @classmethod
    def _keep_harness_keys(cls, given: Any) -> Any:
        return _UnresolvedHarnessConfig(**given) if isinstance(given, dict) else given
