"""Each of the env's agents, with what it leaves unset filled in from the run."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import SecretStr

from vf_engine.client.chat import ROUTE, ChatClient
from vf_engine.client.endpoint import resolve_endpoint
from vf_engine.config.agent import AgentConfig
from vf_engine.config.client import ClientConfig
from vf_engine.config.hiding import (
    argument_secrets,
    header_secrets,
    is_secret_name,
    public_url,
    url_secrets,
    without_secrets,
)
from vf_engine.config.layers import explicit, overlay
from vf_engine.config.plugins import harness_class
from vf_engine.config.run import RunConfig
from vf_engine.config.sampling import MergedSampling, SamplingConfig, merge_sampling
from vf_engine.config.validation import flag
from vf_engine.events.records import AgentSpec
from vf_engine.harnesses.base import Harness
from vf_engine.jsonio import Json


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
        variables = [*config.env.items(), *((n, os.environ.get(n, "")) for n in config.forward_env)]
        values = []
        for server in config.mcp_servers.values():
            variables += server.env.items()
            values += argument_secrets(server.args)
            values += [*header_secrets(server.headers), *url_secrets(server.url or "")]
        values += [value for name, value in variables if is_secret_name(name)]
        return [*self.client.endpoint.secrets, *(SecretStr(value) for value in values if value)]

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
            public_url(endpoint.url(ROUTE)),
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


def resolve_seats(run: RunConfig) -> dict[str, Seat]:
    clients: dict[str, ChatClient] = {}
    seats = {}
    for name, default in run.env.agent_defaults().items():
        own: AgentConfig = getattr(run.env, name)
        assert own.harness is not None
        client_config, client_flag = _client(run.client, own.client, name)
        identity = client_config.model_dump_json()
        if identity not in clients:
            clients[identity] = ChatClient(resolve_endpoint(client_config, client_flag))
        sampling = merge_sampling(
            {
                "run": run.sampling.layer(),
                "env": default.sampling.layer() if default.sampling else {},
                "agent": own.sampling_override,
            }
        )
        model = own.model or run.model
        resolved = {
            "model": model,
            "client": client_config,
            "sampling": SamplingConfig(**sampling.sent),
        }
        seats[name] = Seat(
            name,
            own.model_copy(update=resolved),
            model,
            clients[identity],
            harness_class(own.harness.id)(own.harness),
            sampling,
            [field for field in ("model", "client") if getattr(own, field) is None],
        )
    return seats


def _client(run: ClientConfig, own: ClientConfig | None, agent: str) -> tuple[ClientConfig, str]:
    if own is None:
        return run, "--client"
    if own.base_url is None:
        # With no URL of its own, an agent's client adjusts the run's.
        own = ClientConfig(**overlay(explicit(run), explicit(own)))
    return own, flag("env", agent, "client")
