"""The processes that an episode's code started, which end with it."""

import gc
import os
import signal
import weakref
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class _Child:
    pid: int
    handle: weakref.ref[object]
    starter: object
    """The call of the env's code that started it."""


def kill_group(pid: int) -> None:
    """Of a process that was made the leader of its own."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _group_lives(pid: int) -> bool:
    try:
        os.killpg(pid, 0)
    except OSError:
        return False
    return True


class Children:
    def __init__(self) -> None:
        self._children: list[_Child] = []

    @property
    def may_be_running(self) -> bool:
        return bool(self._children)

    def add(self, pid: int, handle: object, starter: object) -> None:
        """`handle` is what the env's code was given for it."""
        # A group's number is only ours while the group lives.
        self._children = [child for child in self._children if _group_lives(child.pid)]
        self._children.append(_Child(pid, weakref.ref(handle), starter))

    def end_those_of(self, starter: object) -> None:
        """For a call that was cut off, and so will never wait for them."""
        for child in self._children:
            if child.starter is starter:
                kill_group(child.pid)

    def end(self) -> None:
        """One that the env still holds, such as a server that it shares, lasts as the run does."""
        if living := [child for child in self._children if _group_lives(child.pid)]:
            gc.collect()
            for child in living:
                if child.handle() is None:
                    kill_group(child.pid)
