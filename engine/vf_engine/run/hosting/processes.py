"""Noticing each process that an env's own functions start, so that it can end with its episode."""

import asyncio
import os
import subprocess
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from vf_engine.run.authoring.calling import calling


def _is_in_an_episode() -> bool:
    call = calling.get()
    return bool(call and call.owner and call.owner.recorder)


def _in_a_group_of_its_own(options: dict[str, Any]) -> dict[str, Any]:
    """So that what it starts in turn can be ended too."""
    if options.get("process_group") is not None or options.get("preexec_fn"):
        return options
    return {**options, "start_new_session": True}


def _note(process: Any) -> None:
    if (call := calling.get()) and call.owner:
        call.owner.children.add(process.pid, process, call)


@cache
def follow_processes() -> None:
    start, system = subprocess.Popen.__init__, os.system

    @wraps(start)
    def start_process(process: Any, *arguments: Any, **options: Any) -> None:
        if not _is_in_an_episode():
            return start(process, *arguments, **options)
        start(process, *arguments, **_in_a_group_of_its_own(options))
        return _note(process)

    @wraps(system)
    def run_command(command: Any) -> int:
        if not _is_in_an_episode():
            return system(command)
        status = subprocess.call(command, shell=True)
        # In the form that wait() gives.
        return -status if status < 0 else status << 8

    setattr(subprocess.Popen, "__init__", start_process)  # noqa: B010
    setattr(os, "system", run_command)  # noqa: B010
    # uvloop starts its processes without Popen.
    for name in ("create_subprocess_exec", "create_subprocess_shell"):
        setattr(asyncio, name, _followed(getattr(asyncio, name)))


def _followed(create: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(create)
    async def create_process(*arguments: Any, **options: Any) -> Any:
        if not _is_in_an_episode():
            return await create(*arguments, **options)
        token = calling.set(None)
        try:
            process = await create(*arguments, **_in_a_group_of_its_own(options))
        finally:
            calling.reset(token)
        _note(process)
        return process

    return create_process
