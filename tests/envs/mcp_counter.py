"""An MCP server with state. With an argument it speaks HTTP, and prints its port; else stdio."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("counter")
total = 0


@server.tool(name="add-up")
def add_up(amount: int) -> int:
    """Add to the total."""
    global total
    if amount < 0:
        raise ValueError("only upwards")
    total += amount
    return total


if sys.argv[1:]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
