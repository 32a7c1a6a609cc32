"""A harness's settings, under `--env.<agent>.harness.*`."""

from typing import Any, Literal, Self

from pydantic import (
    AliasChoices,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from vf_engine.run.config.base import BaseConfig, VerifiersOnly

MAX_OUTPUT_BYTES = 20_000


class CompactionConfig(BaseConfig):
    enabled: bool = True
    summarize_at_tokens: int | tuple[int, int] | None = None
    """A threshold, or a range to draw one from for each task. Unset follows the model's window."""
    max_attempts: PositiveInt = 5
    """Summaries to ask for in one compaction."""
    max_compactions: PositiveInt | None = None
    """For each conversation. After that many it just grows."""

    @field_validator("summarize_at_tokens", mode="before")
    @classmethod
    def _threshold_or_range(cls, given: Any) -> Any:
        bounds = given if isinstance(given, list | tuple) else (given, given)
        is_whole = len(bounds) == 2 and all(type(bound) is int for bound in bounds)
        if given is not None and not (is_whole and 0 < bounds[0] <= bounds[1]):
            raise ValueError(
                f"expected a positive int, or [lo, hi] with 0 < lo <= hi; got {given!r}"
            )
        return given


class McpServerConfig(BaseConfig):
    """One entry of a standard `mcpServers` map."""

    type: Literal["stdio", "http", "streamable-http", "streamableHttp"] | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either a command (stdio) or a url (HTTP)")
        return self


class HarnessConfig(BaseConfig):
    id: str = ""
    """`null`, `rlm`, or a module. Empty is the taskset's own harness, else `null`."""
    compaction: CompactionConfig | None = None
    """A table, true or false. Unset is on for `rlm` and off for chat."""
    mcp_servers: dict[str, McpServerConfig] = Field(
        default={}, validation_alias=AliasChoices("mcp_servers", "mcpServers")
    )
    tool_timeout: PositiveFloat = 600.0
    """Seconds that one tool call may take."""
    max_tool_output_bytes: PositiveInt = MAX_OUTPUT_BYTES
    disabled_tools: list[str] | None = None
    env: dict[str, str] = {}
    """Variables for a subprocess kernel."""
    forward_env: list[str] = []
    """Names of this process's variables to pass on to it."""
    mcp_header_env: VerifiersOnly = None
    skills: VerifiersOnly = None

    @field_validator("compaction", mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        return {"enabled": given} if isinstance(given, bool) else given


class RLMHarnessConfig(HarnessConfig):
    id: str = "rlm"
    max_depth: NonNegativeInt = 1
    """Levels of sub-agents; 0 turns them off."""
    max_concurrent_subagents: PositiveInt = 4
    max_subagent_calls: PositiveInt | None = None
    exec_timeout: PositiveFloat = 300.0
    """Seconds for a cell, not counting its waits for sub-agents and tools."""
    max_memory_mb: PositiveInt = 2048
    builtin_skills: list[Literal["edit"]] = ["edit"]
    append_to_system_prompt: str | None = None
    """For the root agent."""
    subagent_append_to_system_prompt: str | None = None

    # Budgets, each over the whole tree of agents.
    max_total_tokens: NonNegativeInt | None = 10_000_000
    """New prompt tokens plus output; 0 lifts it."""
    max_total_turns: PositiveInt | None = None
    token_budget: PositiveInt | None = None
    """Output tokens."""

    version: VerifiersOnly = None
    builtin_tools: VerifiersOnly = None
    delegation_prompt: VerifiersOnly = None
    allow_git: VerifiersOnly = None
    leaf_append_to_system_prompt: VerifiersOnly = None

    @field_validator("disabled_tools")
    @classmethod
    def _tools_are_fixed(cls, names: list[str] | None) -> list[str] | None:
        if names:
            raise ValueError(
                "the rlm harness has one fixed tool, ipython, so there is none to disable; "
                "choose its functions with builtin_skills and max_depth"
            )
        return names
