"""Who plays one of the env's agents: its model, client, harness and sampling."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import SecretStr

from vf_engine.events.records import AgentSpec
from vf_engine.jsonio import Json
from vf_engine.llm.client import ChatClient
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
from vf_engine.run.config.sampling import MergedSampling
from vf_engine.run.config.validation import flag
from vf_engine.run.rollout.harness import Harness


@dataclass
class Seat:
    name: str
    config: AgentConfig
    model: str
    client: ChatClient
    harness: Harness[Any]
    sampling: MergedSampling
    inherited: list[str]

    def flag(self, *path: str) -> str:
        return flag("env", self.name, *path)

    @property
    def secrets(self) -> list[SecretStr]:
        config = self.harness.config
        values = variable_secrets(config.env)
        for server in config.mcp_servers.values():
            values += [*variable_secrets(server.env), *argument_secrets(server.args)]
            values += [*header_secrets(server.headers), *url_secrets(server.url or "")]
        return [*self.client.endpoint.secrets, *(SecretStr(value) for value in values if value)]

    @property
    def private(self) -> list[str]:
        """Values that are kept out of errors and the log, though they may be no credentials."""
        endpoint = self.client.endpoint
        headers = {name: value.get_secret_value() for name, value in endpoint.headers.items()}
        values = private_values(headers, endpoint.url(""))
        for server in self.harness.config.mcp_servers.values():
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
            self.model,
            public_url(endpoint.url(CHAT.route)),
            self.harness.config.id,
            self.sampling.keys,
            endpoint.key_var,
            endpoint.header_vars,
            self.inherited,
            self.harness.compaction is not None,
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
