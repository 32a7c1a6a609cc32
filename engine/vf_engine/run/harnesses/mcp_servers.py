"""The tools of MCP servers. Each rollout has its own connections, so none sees another's state."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from vf_engine.errors import InputError, ToolsetError, boundary, leaf_cause
from vf_engine.jsonio import Json
from vf_engine.run.authoring.messages import Tool, content_text
from vf_engine.run.config.harness import McpServerConfig
from vf_engine.run.rollout.tool_results import as_content, from_mcp
from vf_engine.run.rollout.tools import BoundTool, ToolFailure

if TYPE_CHECKING:
    from mcp import Client


def require_sdk() -> None:
    if find_spec("mcp") is None:
        raise InputError(
            "mcpServers needs the MCP SDK; install it with: pip install mcp (the `mcp` extra)"
        )


@asynccontextmanager
async def mcp_tools(servers: dict[str, McpServerConfig]) -> AsyncIterator[list[BoundTool]]:
    if not servers:
        yield []
        return
    ready: asyncio.Future[list[BoundTool]] = asyncio.get_running_loop().create_future()
    finished = asyncio.Event()

    # The SDK's contexts must open and close in one task, and a rollout's may not.
    async def hold_connections() -> None:
        async with AsyncExitStack() as stack:
            tools = []
            for name, server in servers.items():
                tools += await _list_tools(name, await _connect(server, stack))
            ready.set_result(tools)
            await finished.wait()

    holder = asyncio.create_task(hold_connections())
    try:
        either: list[asyncio.Future[Any]] = [ready, holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            with boundary(ToolsetError, f"connecting to the MCP servers ({', '.join(servers)})"):
                holder.result()
        yield ready.result()
    finally:
        finished.set()
        if not ready.done():
            holder.cancel()
        await asyncio.gather(holder, return_exceptions=True)


async def _connect(server: McpServerConfig, stack: AsyncExitStack) -> "Client":
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.command is not None:
        program = StdioServerParameters(
            command=server.command, args=server.args, env=server.env, cwd=server.cwd
        )
        return await stack.enter_async_context(Client(stdio_client(program)))
    assert server.url is not None
    # No redirects, so its headers go to no other host. `tool_timeout` bounds each call.
    http = httpx2.AsyncClient(headers=server.headers, timeout=httpx2.Timeout(None, connect=30))
    await stack.enter_async_context(http)
    return await stack.enter_async_context(
        Client(streamable_http_client(server.url, http_client=http))
    )


async def _list_tools(server: str, client: "Client") -> list[BoundTool]:
    def bind(name: str, description: str, schema: Json) -> BoundTool:
        async def invoke(arguments: Json) -> Any:
            try:
                result = await client.call_tool(name, arguments)
            except Exception as error:
                raise ToolFailure(f"error: {server} failed: {leaf_cause(error)}") from error
            if result.is_error:
                raise ToolFailure(content_text(as_content(from_mcp(result))))
            return from_mcp(result) if result.content else result.structured_content

        return BoundTool(
            Tool(name=f"{server}_{name}", description=description, parameters=schema), invoke
        )

    tools, cursor = [], None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools += [bind(tool.name, tool.description or "", tool.input_schema) for tool in page.tools]
        if not (cursor := page.next_cursor):
            return tools
