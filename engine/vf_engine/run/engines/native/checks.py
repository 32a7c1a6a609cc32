"""Refusing an env that our engine would play wrongly, before the run spends anything."""

import inspect
from collections.abc import Iterable
from typing import Any

from vf_engine.run.authoring.reachable import ReachableCode, offered_to
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.authoring.verifiers_only import check_class, check_data, check_decorators
from vf_engine.run.config.importing import exported_classes, taskset_module
from vf_engine.run.config.run import RunConfig
from vf_engine.run.envs.base import Env
from vf_engine.run.rollout.harness import Harness
from vf_engine.run.rollout.rollout import describe_task
from vf_engine.run.rollout.scoring import task_hooks


def check_exports(config: RunConfig) -> None:
    """Before anything is built. An Env of verifiers' would otherwise be passed over."""
    for cls in exported_classes(taskset_module(config.env.taskset.id)):
        check_class(cls)


def check_env(env: Env[Any], harnesses: Iterable[Harness[Any]], tasks: Iterable[AnyTask]) -> None:
    """Raises InputError."""
    one_of_each: dict[tuple[type, type], AnyTask] = {}
    for task in tasks:
        if one_of_each.setdefault((type(task), type(task.data)), task) is task:
            check_class(type(task))
            check_class(type(task.data))
        check_data(task)
    code = ReachableCode()
    for task in one_of_each.values():
        describe_task(task)
        code.read_class(type(task), task.config)
        hooks = (*task_hooks(task, "reward"), *task_hooks(task, "metric"))
        for hook in (*hooks, *task_hooks(task, "stop")):
            # The config may plug in a function from anywhere.
            if inspect.isfunction(hook.function):
                check_decorators(hook.function, hook.name, "Task")
                code.read_function(hook.function, offered_to(hook.function))
    code.read_class(type(env.taskset), env.taskset.config)
    code.read_class(type(env), env.config)
    for harness in harnesses:
        code.read_class(type(harness), harness.config)
    code.check_members()
