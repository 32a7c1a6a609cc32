"""What the two kinds of kernel have in common."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from vf_engine.jsonio import Json
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.config.harness import RLMHarnessConfig

HostFunction = Callable[..., Awaitable[Any]]
"""Runs outside the kernel. Its arguments and its result are JSON values."""


@dataclass
class KernelSetup:
    config: RLMHarnessConfig
    runtime: Runtime
    variables: Json
    functions: dict[str, HostFunction]


class KernelLost(Exception):
    """The kernel's state is gone, for the reason given."""


class Kernel(Protocol):
    async def run(self, code: str, write: Callable[[str], None]) -> str | None:
        """Run a cell, writing what it prints and its last value. Returns its traceback if it
        raised. Raises KernelLost. A kernel that was cancelled can only be closed."""


StartKernel = Callable[[KernelSetup], AbstractAsyncContextManager[Kernel]]
