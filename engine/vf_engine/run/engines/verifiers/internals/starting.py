"""Where verifiers starts a harness or a tool server, and makes its HTTP clients.

It does each through an object that it is given, so we hand it a stand-in for that object, and its
own code still decides the arguments and the environment.
"""

import os
import re
import sys
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import httpx
from pydantic._internal import _fields
from verifiers.v1.clients import base, eval
from verifiers.v1.harnesses.bash.harness import BashHarness
from verifiers.v1.harnesses.null.harness import NullHarness
from verifiers.v1.interception import server
from verifiers.v1.mcp import launch

from vf_engine.llm.transport import shared_tls_context
from vf_engine.run.engines.verifiers.internals.names import VERSION
from vf_engine.run.engines.verifiers.internals.patching import TESTED_VERSIONS, StandIn, around

PORT_FILE = "MCP_PORT_FILE"
"""The variable that names the file in which a tool server writes its port."""


class Process(Protocol):
    """What the subprocess runtime needs of a process in order to stop it."""

    @property
    def pid(self) -> int: ...

    @property
    def returncode(self) -> int | None: ...

    async def wait(self) -> int: ...


class Shortcuts(Protocol):
    def chat_runtime(self, runtime: Any, variables: dict[str, str], *, has_shell: bool) -> Any:
        """What the harness is given as its runtime. `variables` are the harness's own."""

    def transport(self, url: str) -> httpx.AsyncBaseTransport | None:
        """For the agents' calls to that endpoint."""


ServeTools = Callable[[Callable[..., Awaitable[int]], Any, Any], Awaitable[int]]
shortcuts: ContextVar[Shortcuts | None] = ContextVar("shortcuts", default=None)
serve_tools: ContextVar[ServeTools | None] = ContextVar("serve_tools", default=None)
"""Gets what starts a tool server in the runtime that it is given, the toolset, and its runtime."""


@cache
def watch_tool_servers() -> None:
    @around(launch, "serve_in_runtime")
    async def _(serve: Callable[..., Any], toolset: Any, runtime: Any, **options: Any) -> Any:
        def serve_in(place: Any) -> Any:
            return serve(toolset, place, **options)

        watch = serve_tools.get()
        return await (watch(serve_in, toolset, runtime) if watch else serve_in(runtime))


@cache
def offer_shortcuts() -> None:
    for harness in (NullHarness, BashHarness):
        around(harness, "setup")(_set_up)
        around(harness, "launch")(_launch)
    around(eval, "build_async_httpx")(_agents_client)
    # It makes a client for each call of a judge, and for each listing of models.
    base.httpx = server.httpx = StandIn(httpx, AsyncClient=_client)
    # For each message, pydantic works out again that `list` takes no argument.
    if hasattr(_fields, "takes_validated_data_argument"):
        around(_fields, "takes_validated_data_argument")(_takes_data)


def _takes_data(inspect: Callable[..., bool], factory: Any) -> bool:
    return factory is not list and factory is not dict and inspect(factory)


def _runtime_for(harness: Any, runtime: Any) -> Any:
    if (fast := shortcuts.get()) and has_chat_program(harness) and is_subprocess(runtime):
        has_shell = isinstance(harness, BashHarness)
        return fast.chat_runtime(runtime, harness.config.resolved_env, has_shell=has_shell)
    return runtime


async def _set_up(setup: Callable[..., Any], harness: Any, runtime: Any) -> None:
    await setup(harness, _runtime_for(harness, runtime))


async def _launch(
    start: Callable[..., Any],
    harness: Any,
    ctx: Any,
    trace: Any,
    runtime: Any,
    *rest: Any,
    **named: Any,
) -> Any:
    return await start(harness, ctx, trace, _runtime_for(harness, runtime), *rest, **named)


def _agents_client(build: Callable[..., Any], config: Any) -> Any:
    if (fast := shortcuts.get()) and (transport := fast.transport(config.base_url)):
        timeout = httpx.Timeout(**config.timeout.model_dump())
        return httpx.AsyncClient(timeout=timeout, transport=transport)
    return build(config)


def _client(**options: Any) -> httpx.AsyncClient:
    return httpx.AsyncClient(verify=shared_tls_context() if shortcuts.get() else True, **options)


def share_certificates_with_tools() -> None:
    """In the fork server. Loading them would be most of a tool server's start."""
    context = shared_tls_context()

    @around(httpx.AsyncClient, "__init__")
    def _(make: Callable[..., None], client: Any, **options: Any) -> None:
        # The env's own clients may change theirs. The frame between is `around`'s.
        if sys._getframe(2).f_globals.get("__name__") == "verifiers.v1.mcp.server":
            options.setdefault("verify", context)
        make(client, **options)


def has_chat_program(harness: Any) -> bool:
    """A subclass may do anything."""
    return type(harness) in (NullHarness, BashHarness)


def is_subprocess(runtime: Any) -> bool:
    """As we know it: the runtimes are built in another way after 0.4.0."""
    return VERSION in TESTED_VERSIONS and runtime.type == "subprocess"


def keep_workdirs_in(folder: str) -> None:
    """The subprocess runtime's, for the rest of the process."""
    if VERSION in TESTED_VERSIONS:
        from verifiers.v1.runtimes import subprocess

        subprocess.CACHE_DIR = Path(folder)


def inherited_variables() -> dict[str, str]:
    """What the subprocess runtime passes on of this process's."""
    return {name: value for name, value in os.environ.items() if "API_KEY" not in name.upper()}


def variables_in(runtime: Any, own: dict[str, str]) -> dict[str, str]:
    """All that a process which is started there with its `own` has."""
    return {**inherited_variables(), **runtime.process_env(own)}


def background_of(runtime: Any) -> list[Process]:
    """The subprocess runtime's own list, of the processes that it stops when it ends."""
    processes: list[Process] = runtime._background
    return processes


def is_probe(argv: list[str]) -> bool:
    """The command that waits until a tool server answers."""
    return launch._PROBE in argv


def is_state_call(line: str) -> bool:
    """Whether httpx's line in a log is about a tool server's fetching or saving its state."""
    return re.search(r"http://127\.0\.0\.1:\d+/(state|task) ", line) is not None
