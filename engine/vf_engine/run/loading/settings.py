"""Building a run's config from raw settings, with the classes that its ids name."""

from typing import Any

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.redaction.settings import refuse_hidden
from vf_engine.run.authoring.generics import declared_type
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.env import EnvConfig, TasksetConfig
from vf_engine.run.config.harness import HarnessConfig
from vf_engine.run.config.layers import explicit, overlay
from vf_engine.run.config.run import RunConfig
from vf_engine.run.config.sampling import SamplingConfig
from vf_engine.run.config.task_files import task_file_name
from vf_engine.run.config.validation import flag, validated
from vf_engine.run.loading.classes import (
    default_harness_id,
    env_class,
    harness_class,
    taskset_class,
)


def named_taskset(settings: Json) -> str:
    if taskset_id := table_at(table_at(settings, "env"), "taskset", "env").get("id"):
        return str(taskset_id)
    raise InputError(
        "no taskset: name a module, a .py file or a file of tasks after `vf-tui run`, "
        "or set env.taskset.id in the config"
    )


def load_native_config(settings: Json) -> RunConfig:
    env = table_at(settings, "env")
    taskset = table_at(env, "taskset", "env")
    taskset_id, env_id = named_taskset(settings), str(env.get("id") or "")
    taskset_type = declared_type(taskset_class(taskset_id), TasksetConfig)
    env_type = declared_type(env_class(env_id, taskset_id), EnvConfig)
    defaults = env_type.agent_defaults()
    if not defaults:
        raise InputError(
            f"{env_type.__name__} declares no agents; give the env's config a field such as "
            "`solver: vf.AgentConfig = vf.AgentConfig()`"
        )
    env = {
        **env,
        "taskset": validated(taskset_type, _over_defaults(taskset_type, taskset), "env", "taskset"),
        **{
            name: _agent(name, default, table_at(env, name, "env"), taskset_id)
            for name, default in defaults.items()
        },
    }
    config = validated(
        RunConfig, {**settings, "env": validated(env_type, _over_defaults(env_type, env), "env")}
    )
    refuse_hidden(config.model_dump())
    # A run that is being resumed has already started with these tasks and this scorer.
    if task_file_name(taskset_id) and not config.resume:
        # Imported here, so that other runs don't wait for the scorers to load.
        from vf_engine.run.loading.scoring import settle_scoring

        settle_scoring(config.env)
    return config


def table_at(settings: Json, key: str, *prefix: str) -> Json:
    table = settings.get(key)
    if table is None or table == "None":
        return {}
    if not isinstance(table, dict):
        name = flag(*prefix, key)
        raise InputError(f"{name} is a table: set its keys, as in {name}.<key>")
    return table


def _over_defaults(config_type: type[Any], given: Json) -> Json:
    """Setting one key of a table keeps the others that the author's default for it set."""
    merged = dict(given)
    for name, field in config_type.model_fields.items():
        if isinstance(given.get(name), dict) and hasattr(field.default, "model_fields_set"):
            merged[name] = overlay(explicit(field.default), given[name])
    return merged


def _agent(name: str, default: AgentConfig, given: Json, taskset_id: str) -> AgentConfig:
    path = ("env", name)
    authored = explicit(default)
    # The author's sampling stays a layer of its own, so that each key's source is known.
    authored.pop("sampling", None)
    default_harness = default_harness_id(taskset_id)
    if (pinned := default.harness) and "id" not in pinned.model_fields_set and pinned.id:
        # An id that its class only inherited yields to the taskset's own harness of that kind.
        own_type = declared_type(harness_class(default_harness), HarnessConfig)
        if issubclass(own_type, type(pinned)):
            authored["harness"]["id"] = default_harness
    compaction = table_at(given, "harness", *path).get("compaction")
    if compaction and isinstance(compaction, dict):
        # The user's table turns it on, even where the author had it off.
        given = overlay({"harness": {"compaction": {"enabled": True}}}, given)
    settings = overlay(authored, given)
    harness = table_at(settings, "harness", *path)
    harness_id = str(harness.get("id") or default_harness)
    harness_type = declared_type(harness_class(harness_id), HarnessConfig)
    settings["harness"] = validated(harness_type, {**harness, "id": harness_id}, *path, "harness")
    agent = validated(type(default), settings, *path)
    own = agent.sampling.layer() if agent.sampling else {}
    if default.sampling:
        both = overlay({"sampling": default.sampling.layer()}, {"sampling": own})
        agent.sampling = SamplingConfig(**both["sampling"])
    agent.sampling_override.update(own)
    return agent
