"""Everything that must be right before a run spends anything: its env, agents and tasks."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
from pydantic_core import to_jsonable_python

from vf_engine import jsonio
from vf_engine.authoring.env import Env
from vf_engine.authoring.task import AnyTask, Task
from vf_engine.config.plugins import blame, env_class
from vf_engine.config.run import RunConfig
from vf_engine.errors import InputError
from vf_engine.harnesses.mcp_servers import require_sdk
from vf_engine.runner.rollout import container_need, describe_task
from vf_engine.runner.scoring import task_hooks
from vf_engine.runner.seats import Seat, resolve_seats
from vf_engine.runner.secrets import Scrubber


@dataclass
class Plan:
    env: Env[Any]
    seats: dict[str, Seat]
    tasks: list[AnyTask]
    keys: list[str]
    """Each task's `task_identity`."""
    scrubber: Scrubber


def make_plan(config: RunConfig) -> Plan:
    """Raises InputError."""
    scrubber = Scrubber()
    try:
        seats = resolve_seats(config)
        scrubber = Scrubber(
            (secret for seat in seats.values() for secret in seat.secrets),
            (config.env.env_id, config.run.name or "", *(seat.model for seat in seats.values())),
        )
        if any(seat.harness.config.mcp_servers for seat in seats.values()):
            require_sdk()
        env = env_class(config.env.id, config.env.taskset.id)(config.env)
        if (selected := env.taskset.select(config.select)).INFINITE:
            name = type(selected).__name__
            raise InputError(f"{name} is infinite; say how many tasks to run with -n")
        tasks = list(selected)
        _check(tasks, config.env.taskset.id)
        keys = [task_identity(task) for task in tasks]
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        message = f"{config.env.taskset.id} failed to load: {blame(error)}"
        raise InputError(scrubber.error(message)) from error
    return Plan(env, seats, tasks, keys, scrubber)


def task_identity(task: AnyTask) -> str:
    """Its own key if it has one, else a hash of its data without its position."""
    if type(task).key is not Task.key:
        return str(task.key)
    fields = task.data.model_dump(exclude_none=True, exclude={"idx"})
    try:
        # Sorted, since a set's order differs from one process to the next.
        content = msgspec.to_builtins(fields, order="deterministic", enc_hook=to_jsonable_python)
    except TypeError:
        content = to_jsonable_python(fields)
    return hashlib.blake2b(jsonio.dumps(content), digest_size=10).hexdigest()


def _check(tasks: list[AnyTask], taskset_id: str) -> None:
    if not tasks:
        raise InputError(f"{taskset_id} has no tasks to run; check it, and any --select flags")
    first = tasks[0]
    assert isinstance(first, Task)
    if need := container_need(first):
        raise InputError(need)
    describe_task(first)
    task_hooks(first, "reward")
    task_hooks(first, "metric")
    task_hooks(first, "stop")
