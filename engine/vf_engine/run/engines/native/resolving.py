"""Each of the env's agents, with what it leaves unset filled in from the run."""

from typing import Any

from vf_engine.events.records import HUMAN, HUMAN_URL
from vf_engine.llm.client import ModelClient
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.client import ClientConfig
from vf_engine.run.config.endpoints import resolve_endpoint
from vf_engine.run.config.layers import explicit, overlay
from vf_engine.run.config.run import RunConfig
from vf_engine.run.config.sampling import SamplingConfig, merge_sampling
from vf_engine.run.config.validation import flag
from vf_engine.run.loading.classes import harness_class
from vf_engine.run.rollout.harness import Harness
from vf_engine.run.rollout.resolved_agent import ResolvedAgent


def build_harnesses(run: RunConfig) -> dict[str, Harness[Any]]:
    configs = {name: getattr(run.env, name).harness for name in run.env.agent_defaults()}
    return {name: harness_class(config.id)(config) for name, config in configs.items()}


def resolve_agents(run: RunConfig, harnesses: dict[str, Harness[Any]]) -> dict[str, ResolvedAgent]:
    clients: dict[str, ModelClient] = {}
    agents = {}
    for name, default in run.env.agent_defaults().items():
        own: AgentConfig = getattr(run.env, name)
        client_config, client_flag = _client(run.client, own.client, name)
        model = own.model or run.model
        if model == HUMAN:
            client_config = ClientConfig(base_url=HUMAN_URL)
        identity = client_config.model_dump_json()
        if identity not in clients:
            clients[identity] = ModelClient(resolve_endpoint(client_config, client_flag))
        sampling = merge_sampling(
            {
                "run": run.sampling.layer(),
                "env": default.sampling.layer() if default.sampling else {},
                "agent": own.sampling_override,
            }
        )
        resolved = {
            "model": model,
            "client": client_config,
            "sampling": SamplingConfig(**sampling.sent),
        }
        agents[name] = ResolvedAgent(
            name=name,
            config=own.model_copy(update=resolved),
            model=model,
            client=clients[identity],
            harness=harnesses[name].config,
            compacts=harnesses[name].compaction is not None,
            sampling=sampling,
            inherited=[field for field in ("model", "client") if getattr(own, field) is None],
        )
    return agents


def _client(run: ClientConfig, own: ClientConfig | None, agent: str) -> tuple[ClientConfig, str]:
    if own is None:
        return run, "--client"
    if own.base_url is None:
        # With no URL of its own, an agent's client adjusts the run's.
        own = ClientConfig(**overlay(explicit(run), explicit(own)))
    return own, flag("env", agent, "client")
