"""The run's local socket, where viewers get live tokens and send commands."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from vf_engine import jsonio
from vf_engine.events import live
from vf_engine.events.bus import Bus, TokenWatcher
from vf_engine.runner.secrets import Scrubber

TOKEN_SECONDS = 0.05
_LONGEST_FOLDER = 70
"""A socket's whole path must fit in about 100 bytes."""


@asynccontextmanager
async def serve_viewers(
    bus: Bus, scrubber: Scrubber, obey: Callable[[live.Command], live.Answer]
) -> AsyncIterator[str]:
    """Yields the socket's path. Its folder is private, so only the run's owner can connect."""
    parent = tempfile.gettempdir()
    folder = tempfile.mkdtemp(
        prefix="vf-tui-", dir=parent if len(parent) < _LONGEST_FOLDER else "/tmp"
    )

    async def stream_tokens(stream: SocketStream) -> None:
        watcher = TokenWatcher(bus)
        while True:
            if deltas := watcher.take():
                await stream.send(scrubber.records(jsonio.dumps(deltas)) + b"\n")
            await anyio.sleep(TOKEN_SECONDS)

    async def handle(stream: SocketStream) -> None:
        try:
            async with stream, anyio.create_task_group() as group:
                line = await BufferedByteReceiveStream(stream).receive_until(b"\n", 1 << 16)
                command = jsonio.decode(line, live.commands)
                if command.action == "watch":
                    group.start_soon(stream_tokens, stream)
                    # A viewer says nothing more, so this ends when it leaves.
                    await stream.receive()
                    group.cancel_scope.cancel()
                else:
                    await stream.send(jsonio.dumps(obey(command)) + b"\n")
        except* (
            anyio.BrokenResourceError,
            anyio.DelimiterNotFound,
            anyio.EndOfStream,
            anyio.IncompleteRead,
            OSError,
            ValueError,
        ):
            # Nothing that a viewer does may reach the run.
            pass

    try:
        path = f"{folder}/run.sock"
        listener = await anyio.create_unix_listener(path, mode=0o600)
        async with listener, anyio.create_task_group() as group:
            group.start_soon(listener.serve, handle)
            try:
                yield path
            finally:
                group.cancel_scope.cancel()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
