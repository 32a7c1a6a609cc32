"""What the fork server's children run."""

import asyncio
import logging
import os
import runpy
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import uvicorn

from vf_engine.errors import traceback_text
from vf_engine.llm.transport import shared_tls_context
from vf_engine.run.engines.verifiers.fast.replies import WholeReplies
from vf_engine.run.engines.verifiers.internals.patching import around
from vf_engine.run.engines.verifiers.internals.program import Invocation, run_program
from vf_engine.run.engines.verifiers.internals.starting import PORT_FILE, is_state_call


def serve_tools(module: str, is_serving: Callable[[], None]) -> None:
    """As `python -m module` does."""

    @around(uvicorn.Server, "startup")
    async def _(start: Callable[..., Any], server: Any, sockets: Any = None) -> None:
        for listener in sockets or ():
            # Without this, each answer's body waits 40 ms for its head to be acknowledged.
            with suppress(OSError):
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await start(server, sockets)
        # The env's `setup` may run a server of its own.
        if sockets and str(sockets[0].getsockname()[1]) == _reported_port():
            is_serving()

    # Each call of a tool would add these to the run's log.
    logging.getLogger("httpx").addFilter(lambda record: not is_state_call(record.getMessage()))
    logging.getLogger("mcp.server.streamable_http_manager").setLevel(logging.WARNING)
    sys.path.insert(0, os.getcwd())
    del sys.argv[1:]
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except Exception as error:
        sys.exit(traceback_text(error).rstrip())


def _reported_port() -> str | None:
    with suppress(OSError, KeyError):
        return Path(os.environ[PORT_FILE]).read_text()
    return None


def chat(arguments: list[str], files: dict[str, str]) -> None:
    async def run() -> tuple[int, str]:
        async with httpx.AsyncClient(verify=shared_tls_context()) as client:
            transport = WholeReplies(lambda request: client.send(request, stream=True))
            contents = {name: text.encode() for name, text in files.items()}
            return await run_program(Invocation(arguments, contents, transport))

    status, errors = asyncio.run(run())
    print(errors, end="", file=sys.stderr, flush=True)
    # Nothing of the env's is loaded here, and Python's own exit is slow.
    os._exit(status)
