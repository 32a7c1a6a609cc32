"""Our flags and files, as verifiers' own config."""

import os
import sys
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PrivateAttr

from vf_engine.errors import InputError
from vf_engine.events.records import Source
from vf_engine.jsonio import Json
from vf_engine.redaction.settings import HIDDEN, refuse_hidden, without_secrets
from vf_engine.run.config.base import typed
from vf_engine.run.config.endpoints import PRIME_KEY, is_prime
from vf_engine.run.config.importing import loading, ships_with_verifiers, taskset_module
from vf_engine.run.config.layers import explicit, overlay
from vf_engine.run.config.run import RunOptions
from vf_engine.run.config.sampling import SamplingConfig
from vf_engine.run.config.validation import validated
from vf_engine.run.engines.base import OtherEngineConfig, Plan
from vf_engine.run.engines.verifiers.internals.names import EvalConfig, harness_config_type, vf
from vf_engine.run.engines.verifiers.plan import VerifiersPlan, tables_in
from vf_engine.run.loading.settings import named_taskset, table_at

_ONLY_OURS = {
    *("max_cost", "max_run_tokens", "call_retries", "rich", "resume", "dry_run", "clean"),
    *("allow_changed_code", "workers", "ray", "stuck_timeout", "fast_path"),
}


class VerifiersConfig(OtherEngineConfig):
    _theirs: EvalConfig = PrivateAttr()
    _layers: dict[str, dict[Source, Json]] = PrivateAttr()
    _taskset_id: str = PrivateAttr()

    def plan(self) -> Plan:
        return VerifiersPlan(self._theirs, self._layers, self._saved(), fast=self.fast_path)

    def _saved(self) -> Json:
        """`push` is left out, so that no later use of this file uploads without being asked to."""
        saved = self._theirs.model_dump(mode="json", exclude={"push"})
        saved |= self.model_dump(mode="json", exclude={"call_retries"})
        if not self.fast_path:
            saved["fast_path"] = False
        saved["env"]["taskset"]["id"] = self._taskset_id
        for name, layers in self._layers.items():
            saved["sampling"], saved["env"][name]["sampling"] = layers["run"], layers["agent"]
        hidden: Json = without_secrets(saved)
        return hidden


def load_verifiers_config(settings: Json) -> VerifiersConfig:
    """Raises InputError."""
    if "call_retries" in settings:
        raise InputError("--call-retries: on verifiers, each harness retries its own calls")
    run = {key: value for key, value in table_at(settings, "run").items() if key != "attach"}
    options = {key: value for key, value in settings.items() if key in RunOptions.model_fields}
    config = validated(VerifiersConfig, {**options, "run": run})
    config._taskset_id = named_taskset(settings)
    with loading(config._taskset_id, str):
        env, given = _env(table_at(settings, "env"), _importable(config._taskset_id))
        rest = {key: value for key, value in settings.items() if key not in _ONLY_OURS}
        rest = typed({"push": False, **rest, "env": None}, EvalConfig)
        rest["sampling"] = _sampling(table_at(settings, "sampling"), "sampling")
        refuse_hidden(rest)
        theirs = config._theirs = validated(EvalConfig, {**rest, "env": env})
    config._layers = {
        name: {
            "run": _layer(theirs.sampling),
            "env": _layer(default.sampling),
            "agent": _layer(vf.SamplingConfig(**(given[name].get("sampling") or {}))),
        }
        for name, default in _agents(type(env)).items()
    }
    _keep_primes_key_home(theirs)
    return config


def _importable(taskset_id: str) -> str:
    """verifiers imports a taskset by name, here and in the processes of its tool servers."""
    if ships_with_verifiers(taskset_id):
        return taskset_id
    module = taskset_module(taskset_id)
    file = Path(module.__file__ or "")
    home = file.parents[file.name == "__init__.py"]
    if "site-packages" not in home.parts:
        os.environ["PYTHONPATH"] = os.pathsep.join(
            [*filter(None, [os.getenv("PYTHONPATH")]), str(home)]
        )
    if not taskset_id.endswith(".py"):
        return taskset_id
    sys.modules[name := module.__name__.replace("-", "_").lower()] = module
    return name


def _agents(env_type: type[vf.EnvConfig]) -> dict[str, vf.AgentConfig]:
    defaults = {name: field.default for name, field in env_type.model_fields.items()}
    return {name: value for name, value in defaults.items() if isinstance(value, vf.AgentConfig)}


def _env(given: Json, taskset_id: str) -> tuple[vf.EnvConfig, Json]:
    """The config, and the settings that it was made from, each flag read as its field asks."""
    env_type = vf.env_config_type(taskset_id, str(given.get("id") or ""))
    taskset_type = vf.taskset_config_type(taskset_id)
    taskset = typed({**table_at(given, "taskset", "env"), "id": taskset_id}, taskset_type)
    env = {**given, "taskset": taskset}
    for name, default in _agents(env_type).items():
        agent = dict(table_at(given, name, "env"))
        sampling = _sampling(table_at(agent, "sampling", "env", name), "env", name, "sampling")
        if HIDDEN in str(agent):
            agent = overlay(explicit(default), agent)
        agent.pop("sampling", None)
        if harness := table_at(agent, "harness", "env", name):
            harness_id = str(harness.get("id") or getattr(default.harness, "id", "bash"))
            harness_type = harness_config_type(harness_id)
            agent["harness"] = typed(harness, harness_type)
            validated(harness_type, {**agent["harness"], "id": harness_id}, "env", name, "harness")
        env[name] = {**agent, "sampling": sampling} if sampling else agent
    env = typed(env, env_type)
    refuse_hidden(env, "env")
    validated(taskset_type, deepcopy(taskset), "env", "taskset")
    return validated(env_type, deepcopy(env), "env"), env


def _sampling(given: Json, *path: str) -> Json:
    return validated(SamplingConfig, given, *path).layer()


def _layer(sampling: BaseModel | None) -> Json:
    return sampling.model_dump(mode="json", exclude_unset=True) if sampling else {}


def _keep_primes_key_home(config: Any) -> None:
    """verifiers sends $PRIME_API_KEY to any URL that names no other key. Here no key is sent."""
    for table in tables_in(config):
        fields, is_named = vars(table), "api_key_var" in table.model_fields_set
        if fields.get("api_key_var") == PRIME_KEY and not (
            is_named or is_prime(fields["base_url"])
        ):
            setattr(table, "api_key_var", "")  # noqa: B010
