"""What the fork server's children run, and what it does once for all of them."""

import asyncio
import logging
import os
import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import httpx
import uvicorn
from mcp.server.mcpserver import MCPServer

from vf_engine.errors import traceback_text
from vf_engine.llm.transport import shared_tls_context
from vf_engine.run.engines.verifiers.fast.replies import WholeReplies
from vf_engine.run.engines.verifiers.internals.patching import around
from vf_engine.run.engines.verifiers.internals.program import Invocation, load_program, run_program

_IMPORTED_ON_FIRST_USE = (
    *("anyio._backends._asyncio", "httpcore", "httpcore2", "h11", "jsonschema", "mcp", "tenacity"),
    *("rich.logging", "uvicorn.lifespan.on", "uvicorn.protocols.http.auto"),
    *("uvicorn.protocols.websockets.auto", "encodings.idna", "concurrent.futures.thread"),
)


def warm_up() -> None:
    """It must start no thread and no loop, and leave no state that a child would see."""
    load_program()
    for name in _IMPORTED_ON_FIRST_USE:
        with suppress(ImportError):
            import_module(name)

    def example(text: str, count: int = 1) -> str:
        return text * count

    server = MCPServer("example")
    server.add_tool(example)
    server.streamable_http_app(json_response=True, stateless_http=True)
    # Making a server configures logging, which the env's module may want to do first.
    logging.root.handlers.clear()
    logging.root.setLevel(logging.WARNING)
    context = shared_tls_context()

    @around(httpx.AsyncClient, "__init__")
    def _(make: Callable[..., None], client: Any, **options: Any) -> None:
        # Loading the certificates would be most of a tool server's start.
        if sys._getframe(2).f_globals["__name__"].startswith("verifiers."):
            options.setdefault("verify", context)
        make(client, **options)


def serve_tools(module: str, is_serving: Callable[[], None]) -> None:
    """As `python -m module` does."""

    @around(uvicorn.Server, "startup")
    async def _(start: Callable[..., Any], server: Any, sockets: Any = None) -> None:
        await start(server, sockets)
        is_serving()

    sys.path.insert(0, os.getcwd())
    del sys.argv[1:]
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except Exception as error:
        sys.exit(traceback_text(error).rstrip())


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
