"""One of the env's agents, with all that it left unset filled in from the run."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import SecretStr

from vf_engine.events.records import AgentSpec
from vf_engine.jsonio import Json
from vf_engine.llm.client import ModelClient
from vf_engine.llm.dialects import CHAT
from vf_engine.redaction.credentials import variable_secrets
from vf_engine.redaction.settings import (
    argument_secrets,
    header_secrets,
    private_values,
    public_url,
    url_secrets,
    without_secrets,
)
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.harness import HarnessConfig
from vf_engine.run.config.sampling import MergedSampling
from vf_engine.run.config.validation import flag


@dataclass
class ResolvedAgent:
    name: str
    config: AgentConfig
    model: str
    client: ModelClient
    harness: HarnessConfig
    compacts: bool
    sampling: MergedSampling
    inherited: list[str]
    """Which of `model` and `client` are the run's."""

    def flag(self, *path: str) -> str:
        return flag("env", self.name, *path)

    @property
    def secrets(self) -> list[SecretStr]:
        config = self.harness
        values = variable_secrets(config.env)
        for server in config.mcp_servers.values():
            values += [*variable_secrets(server.env), *argument_secrets(server.args)]
            values += [*header_secrets(server.headers), *url_secrets(server.url or "")]
        return [*self.client.endpoint.secrets, *(SecretStr(value) for value in values if value)]

    @property
    def private(self) -> list[str]:
        """Values that are kept out of errors and the log, though they may be no credentials."""
        endpoint = self.client.endpoint
        values = private_values(endpoint.plain_headers(), endpoint.url(""))
        for server in self.harness.mcp_servers.values():
            values += private_values(server.headers, server.url or "")
        return values

    @cached_property
    def settings(self) -> Json:
        """Every key of a request's body but its messages and tools."""
        body: Json = {"model": self.model, "stream": True}
        removed = any(key.key == "stream_options" and not key.value for key in self.sampling.keys)
        if self.sampling.sent.get("stream", True) and not removed:
            body["stream_options"] = {"include_usage": True}
        return body | self.sampling.sent

    @property
    def spec(self) -> AgentSpec:
        endpoint = self.client.endpoint
        return AgentSpec(
            model=self.model,
            url=public_url(endpoint.url(CHAT.route)),
            harness=self.harness.id,
            sampling=self.sampling.keys,
            key_var=endpoint.key_var,
            headers=endpoint.header_vars,
            inherited=self.inherited,
            compacts=self.compacts,
        )

    @cached_property
    def record(self) -> Json:
        """The config as `traces.jsonl` holds it: only keys that verifiers accepts."""
        endpoint = self.client.endpoint
        record = without_secrets(
            self.config.model_dump(mode="json", exclude_none=True, exclude={"runtime", "sampling"})
        )
        record["client"] |= {
            "base_url": public_url(endpoint.url("")),
            "api_key_var": endpoint.key_var or "",
        }
        if self.config.runtime.type == "subprocess":
            record["runtime"] = {"type": "subprocess"}
        return {**record, "sampling": self.sampling.sent}
