"""The `subprocess` kernel: real CPython in the scratch folder. It is no sandbox."""

import asyncio
import codecs
import contextlib
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from vf_engine import jsonio
from vf_engine.jsonio import Json
from vf_engine.run.authoring.trace import new_id
from vf_engine.run.calls.children import kill_group
from vf_engine.run.harnesses.rlm.kernel import Kernel, KernelLost, KernelSetup

_WORKER = Path(__file__).with_name("worker.py")
_MAX_MESSAGE_BYTES = 256 << 20


@contextlib.asynccontextmanager
async def start(setup: KernelSetup) -> AsyncIterator[Kernel]:
    config = setup.config
    forwarded = {name: os.environ[name] for name in config.forward_env if name in os.environ}
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            process = await asyncio.create_subprocess_exec(
                sys.executable,
                "-I",
                "-u",
                "-X",
                "utf8",
                _WORKER,
                str(theirs.fileno()),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                cwd=setup.runtime.folder,
                env=setup.runtime.process_env(forwarded | config.env),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            reader, writer = await asyncio.open_connection(sock=ours, limit=_MAX_MESSAGE_BYTES)
            with contextlib.closing(writer):
                yield _ProcessKernel(process, reader, writer, setup)
        finally:
            kill_group(process.pid)
            # Bounded, because a child that left the group could hold the pipe open.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 1)


class _ProcessKernel:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        setup: KernelSetup,
    ) -> None:
        self._process = process
        self._reader = reader
        self._writer = writer
        self._functions = setup.functions
        self._marker = f"\0{new_id()}"
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unread = ""
        self._calls: set[asyncio.Task[None]] = set()
        self._send(
            variables=setup.variables,
            functions=list(setup.functions),
            memory=setup.config.max_memory_mb << 20,
            marker=self._marker,
        )

    def _send(self, **message: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(jsonio.dumps(message) + b"\n")

    async def run(self, code: str, write: Callable[[str], None]) -> str | None:
        self._send(code=code)
        copying = asyncio.create_task(self._copy_output(write))
        try:
            while "call" in (message := await self._receive(copying)):
                call = asyncio.create_task(self._answer(message))
                self._calls.add(call)
                call.add_done_callback(self._calls.discard)
            await copying
        finally:
            copying.cancel()
            await asyncio.wait([copying])
        failure = message.get("failure")
        return None if failure is None else str(failure)

    async def _receive(self, copying: asyncio.Task[None]) -> Json:
        try:
            return dict(jsonio.loads(await self._reader.readuntil(b"\n")))
        except (EOFError, OSError, TypeError, ValueError, asyncio.LimitOverrunError):
            # Its last words, and its exit status, come a moment after its socket closes.
            await asyncio.wait([copying], timeout=0.5)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 0.5)
            raise KernelLost(f"it died (exit status {self._process.returncode})") from None

    async def _answer(self, call: Json) -> None:
        answer: Json = {"error": "cancelled, because the cell that started it ended"}
        try:
            answer = {"value": await self._functions[call["name"]](*call["args"], **call["kwargs"])}
        except Exception as error:
            answer = {"error": str(error)}
        finally:
            self._send(answers=call["call"], **answer)

    async def _copy_output(self, write: Callable[[str], None]) -> None:
        output = self._process.stdout
        assert output is not None
        while self._marker not in self._unread:
            # Hold back only what could be the start of the marker.
            start = self._unread.rfind("\0", -len(self._marker))
            ready = len(self._unread) if start < 0 else start
            write(self._unread[:ready])
            self._unread = self._unread[ready:]
            if not (data := await output.read(1 << 16)):
                return
            self._unread += self._decoder.decode(data)
        printed, _, self._unread = self._unread.partition(self._marker)
        write(printed)
