"""The run's local socket, where viewers get live tokens and send commands."""

import asyncio
import shutil
import tempfile
from typing import Any, Self

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from vf_engine import jsonio
from vf_engine.events import live
from vf_engine.events.bus import Bus
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.runner.steering import Steering
from vf_engine.run.runner.tokens import ScrubbedTokens

TOKEN_SECONDS = 0.05
VIEWER_SECONDS = 30
"""How long a monitor that is still starting counts as watching."""
_LONGEST_COMMAND = 1 << 24
"""A reply that a person pastes is one."""
_LONGEST_FOLDER = 70
"""A socket's whole path must fit in about 100 bytes, so it can't live in the run's folder."""
_VIEWER_FAULTS = (
    anyio.BrokenResourceError,
    anyio.DelimiterNotFound,
    anyio.EndOfStream,
    anyio.IncompleteRead,
    OSError,
    ValueError,
)


class ViewerSocket:
    """Its folder is private, so only the run's owner can connect."""

    def __init__(self, bus: Bus, redactor: Redactor) -> None:
        self._bus = bus
        self._redactor = redactor
        self._serving: asyncio.Task[None] | None = None
        self._awaited_viewer: asyncio.TimerHandle | None = None
        self.last_words: str | None = None
        """Viewers are sent this in place of tokens, once the journal can't be written."""

    async def __aenter__(self) -> Self:
        parent = tempfile.gettempdir()
        is_short = len(parent.encode()) < _LONGEST_FOLDER
        self._folder = tempfile.mkdtemp(prefix="vf-tui-", dir=parent if is_short else "/tmp")
        self.path = f"{self._folder}/run.sock"
        self._listener = await anyio.create_unix_listener(self.path, mode=0o600)
        return self

    async def __aexit__(self, *_: Any) -> None:
        if self._serving is not None:
            self._serving.cancel()
            await asyncio.wait([self._serving])
        await self._listener.aclose()
        shutil.rmtree(self._folder, ignore_errors=True)

    def serve(self, steering: Steering, *, awaits_viewer: bool) -> None:
        self._steering = steering
        self._serving = asyncio.create_task(self._listener.serve(self._handle))
        if awaits_viewer:
            steering.viewers += 1
            loop = asyncio.get_running_loop()
            self._awaited_viewer = loop.call_later(VIEWER_SECONDS, self._stop_awaiting_viewer)

    def _stop_awaiting_viewer(self) -> None:
        if self._awaited_viewer is not None:
            self._awaited_viewer.cancel()
            self._awaited_viewer = None
            self._steering.viewers -= 1

    async def tell_viewers(self, last_words: str) -> None:
        """For when the journal can't say why the run is ending."""
        self.last_words = last_words
        await anyio.sleep(4 * TOKEN_SECONDS)

    async def _handle(self, stream: SocketStream) -> None:
        try:
            async with stream:
                line = await BufferedByteReceiveStream(stream).receive_until(
                    b"\n", _LONGEST_COMMAND
                )
                command = jsonio.decode(line, live.commands)
                if command.action == "watch":
                    await self._watch(stream)
                else:
                    answer = await self._steering.obey(command)
                    # So that a `summary` right after the answer already shows its effect.
                    self._bus.flush()
                    await stream.send(jsonio.dumps(answer) + b"\n")
        except* _VIEWER_FAULTS:
            # Nothing that a viewer does may reach the run.
            pass

    async def _watch(self, stream: SocketStream) -> None:
        self._steering.viewers += 1
        self._stop_awaiting_viewer()
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._stream_tokens, stream)
                # A viewer says nothing more, so this ends when it leaves.
                await stream.receive()
                group.cancel_scope.cancel()
        finally:
            self._steering.viewers -= 1

    async def _stream_tokens(self, stream: SocketStream) -> None:
        watcher = ScrubbedTokens(self._bus, self._redactor)
        while True:
            if news := self._redactor.values(self.last_words) or watcher.take():
                await stream.send(jsonio.dumps(news) + b"\n")
            await anyio.sleep(TOKEN_SECONDS)
