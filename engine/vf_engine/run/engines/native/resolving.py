"""Each of the env's agents, with what it leaves unset filled in from the run."""

from vf_engine.llm.client import ChatClient
from vf_engine.llm.endpoint import resolve_endpoint
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.client import ClientConfig
from vf_engine.run.config.layers import explicit, overlay
from vf_engine.run.config.run import RunConfig
from vf_engine.run.config.sampling import SamplingConfig, merge_sampling
from vf_engine.run.config.validation import flag
from vf_engine.run.loading.classes import harness_class
from vf_engine.run.rollout.resolved_agent import Seat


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
