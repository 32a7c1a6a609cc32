"""What the fork server does once for all its children: their imports, and a rehearsal that builds
the validators which pydantic leaves until first use.

It must start no thread, open no connection, and leave no state that a child would see.
"""

import asyncio
import logging
from contextlib import suppress
from importlib import import_module

import httpx
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import MCPServer

from vf_engine import jsonio
from vf_engine.llm.dialects import CHAT
from vf_engine.run.engines.verifiers.internals.program import (
    Invocation,
    run_program,
    share_certificates_with_mcp,
)
from vf_engine.run.engines.verifiers.internals.starting import share_certificates_with_tools

_IMPORTED_ON_FIRST_USE = (
    *("httpcore", "httpcore2", "h11", "encodings.idna", "concurrent.futures.thread"),
    *("uvicorn.lifespan.on", "uvicorn.protocols.http.auto", "uvicorn.protocols.websockets.auto"),
)
_NOWHERE = "http://127.0.0.1:1"
"""The rehearsal's requests are answered in memory."""


def warm_up() -> None:
    for name in _IMPORTED_ON_FIRST_USE:
        with suppress(ImportError):
            import_module(name)
    share_certificates_with_mcp()
    share_certificates_with_tools()
    logging.disable(logging.INFO)
    asyncio.run(_rehearse_chat())
    asyncio.run(_rehearse_tools())
    # Making a server configures logging, which the env's module may want to do first.
    logging.disable(logging.NOTSET)
    logging.root.handlers.clear()
    logging.root.setLevel(logging.WARNING)


async def _rehearse_chat() -> None:
    def answer(request: httpx.Request) -> httpx.Response:
        if request.method == "GET":
            return httpx.Response(200, json={"data": [{"id": "m"}]})
        message: jsonio.Json = {"role": "assistant", "content": "text"}
        if b"tool_call_id" not in request.content:
            function = {"name": "missing", "arguments": "{}"}
            message["tool_calls"] = [{"id": "c", "type": "function", "function": function}]
        return httpx.Response(200, content=CHAT.stream(CHAT.response("m", message, "stop", None)))

    arguments = [f"--base-url={_NOWHERE}", "--api-key=none", "--model=m", "--compaction"]
    await run_program(Invocation(arguments, {}, httpx.MockTransport(answer)))


async def _rehearse_tools() -> None:
    async def example(text: str, count: int = 1) -> str:
        return text * count

    server = MCPServer("example")
    server.add_tool(example)
    app = server.streamable_http_app(json_response=True, stateless_http=True)
    async with (
        server.session_manager.run(),
        httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http,
        Client(streamable_http_client(f"{_NOWHERE}/mcp", http_client=http)) as client,
    ):
        await client.list_tools()
        await client.call_tool("example", {"text": "text"})
