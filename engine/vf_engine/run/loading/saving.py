"""A loaded config as the name and the settings that its run is saved under."""

from vf_engine.jsonio import Json
from vf_engine.redaction.settings import without_secrets
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.run import RunConfig, new_run_name


def _agents(config: RunConfig) -> dict[str, AgentConfig]:
    return {name: getattr(config.env, name) for name in config.env.agent_defaults()}


def default_run_name(config: RunConfig) -> str:
    ids = (agent.harness.id for agent in _agents(config).values() if agent.harness)
    harnesses = dict.fromkeys(name.rpartition("/")[2].removesuffix(".py") for name in ids)
    parts = (config.env.env_id, config.model.replace("/", "--"), "+".join(harnesses))
    return new_run_name("--".join(parts).lower())


def resolved_settings(config: RunConfig) -> Json:
    """Every setting, in a form that `@ config.json` reads back with the same sampling layers."""
    settings: Json = config.model_dump(mode="json")
    settings["sampling"] = config.sampling.layer()
    for name, agent in _agents(config).items():
        saved = settings["env"][name]
        saved["sampling"] = agent.sampling_override
        if agent.client is not None:
            saved["client"] = agent.client.model_dump(mode="json", exclude_unset=True)
    hidden: Json = without_secrets(settings)
    return hidden
