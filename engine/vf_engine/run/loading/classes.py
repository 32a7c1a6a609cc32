"""The taskset, env and harness classes that ids name."""

import importlib.util
from typing import Any

from vf_engine.errors import InputError
from vf_engine.run.authoring.taskset import Taskset
from vf_engine.run.authoring.verifiers_only import base_name
from vf_engine.run.config.importing import (
    BUILT_IN_TASKSETS,
    HOW_TO_INSTALL,
    exported_class,
    exported_classes,
    import_plugin,
    required_class,
    ships_with_verifiers,
    taskset_module,
)
from vf_engine.run.envs.base import Env
from vf_engine.run.rollout.harness import Harness

_ENVS = {
    "single-agent": "vf_engine.run.envs.single_agent",
    "best-of-n": "vf_engine.run.envs.best_of_n",
    "user-sim": "vf_engine.run.envs.user_sim",
    "judge": "vf_engine.run.envs.judge",
}
_HARNESSES = {"null": "vf_engine.run.harnesses.chat", "rlm": "vf_engine.run.harnesses.rlm.harness"}


def is_written_on_verifiers(taskset_id: str) -> bool:
    if ships_with_verifiers(taskset_id):
        if importlib.util.find_spec("verifiers") is None:
            raise InputError(
                f"{taskset_id} comes with verifiers, which is missing; {HOW_TO_INSTALL}"
            )
        return True
    module = taskset_module(taskset_id)
    return not exported_class(module, Taskset) and any(
        base_name(cls, "verifiers.v1", ("Taskset",)) for cls in exported_classes(module)
    )


def taskset_class(taskset_id: str) -> type[Taskset[Any, Any]]:
    found: type[Taskset[Any, Any]] = required_class(taskset_module(taskset_id), Taskset)
    return found


def env_class(env_id: str, taskset_id: str) -> type[Env[Any]]:
    own = None if env_id else exported_class(taskset_module(taskset_id), Env)
    found: type[Env[Any]] = own or required_class(
        import_plugin(env_id or "single-agent", "env", _ENVS), Env
    )
    return found


def default_harness_id(taskset_id: str) -> str:
    return taskset_id if exported_class(taskset_module(taskset_id), Harness) else "null"


def harness_class(harness_id: str) -> type[Harness[Any]]:
    module = import_plugin(BUILT_IN_TASKSETS.get(harness_id, harness_id), "harness", _HARNESSES)
    found: type[Harness[Any]] = required_class(module, Harness)
    return found
