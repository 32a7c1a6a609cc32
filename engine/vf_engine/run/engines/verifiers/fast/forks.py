"""Starting processes through the fork server."""

import asyncio
import json
import os
import re
import signal
import sys
from itertools import count
from pathlib import Path
from typing import Any

import anyio

from vf_engine.run.calls.children import kill_group
from vf_engine.run.engines.verifiers.internals.starting import inherited_variables
from vf_engine.run.engines.verifiers.slowness import Slowness

_SERVER = "vf_engine.run.engines.verifiers.fast.fork_server"
_OWN_PATH = "starts on verifiers' own path"
_READ_AT_START = re.compile(
    r"PYTHON(?!UNBUFFERED).*|(LD|DYLD|LC|SSL|OMP|MKL|OPENBLAS|MALLOC)_.*|LANG|TZ|HOME"
)
"""Variables that Python, the loader or the server's imports have read before a fork."""


def _read_at_start(variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if _READ_AT_START.fullmatch(name)}


class Forked:
    """A child of the fork server, in a session of its own."""

    def __init__(self) -> None:
        self.pid = 0
        self.returncode: int | None = None
        self.errno = 0
        """Why it could not be started."""
        self.is_wanted = True
        self.started = anyio.Event()
        self.settled = anyio.Event()
        """It is serving tools, or it has ended."""
        self._ended = anyio.Event()

    async def wait(self) -> int:
        await self._ended.wait()
        assert self.returncode is not None
        return self.returncode

    def kill(self) -> None:
        self.is_wanted = False
        if self.pid and self.returncode is None:
            kill_group(self.pid)

    def hear(
        self, pid: int = 0, status: int | None = None, errno: int = 0, is_serving: bool = False
    ) -> None:
        self.started.set()
        if pid:
            self.pid = pid
            if not self.is_wanted:
                self.kill()
            return
        self.settled.set()
        if not is_serving:
            self.errno, self.returncode = errno, 1 if status is None else status
            self._ended.set()


class ForkServer:
    """Its process starts when it is first needed, and again if it has been killed."""

    def __init__(self) -> None:
        self._variables = inherited_variables()
        self._at_start = _read_at_start(self._variables)
        self._ready = anyio.Event()
        """Unset while the server starts."""
        self._ready.set()
        self._process: asyncio.subprocess.Process | None = None
        self._listening: asyncio.Task[None] | None = None
        self._children: dict[int, Forked] = {}
        self._numbers = count(1)
        self._fault: str | None = None
        """Why it can't be started."""
        self.slowness = Slowness()

    async def can_start(self, variables: dict[str, str]) -> bool:
        """Whether a fork would be like a new process with these. Waits for the server."""
        needed = _read_at_start(variables)
        if differing := {name for name, _ in needed.items() ^ self._at_start.items()}:
            names = ", ".join(f"${name}" for name in sorted(differing))
            self.slowness.explain(f"slow: a process with its own {names} {_OWN_PATH}")
            return False
        if self._process is None:
            if self._ready.is_set() and not self._fault:
                self._ready = anyio.Event()
                self._listening = asyncio.create_task(self._run(self._ready))
            await self._ready.wait()
        if self._fault:
            self.slowness.explain(
                f"slow: forking failed ({self._fault}), so each process {_OWN_PATH}"
            )
        return self._process is not None

    async def start(
        self, program: dict[str, Any], folder: Path, variables: dict[str, str], output: Path
    ) -> Forked:
        """Just after `can_start`. `output` must exist. Raises OSError."""
        assert self._process is not None and self._process.stdin is not None
        number = next(self._numbers)
        child = self._children[number] = Forked()
        place = {"folder": str(folder), "variables": variables, "output": str(output)}
        request = json.dumps({"number": number, **place, **program})
        self._process.stdin.write(request.encode() + b"\n")
        try:
            await child.started.wait()
        except BaseException:
            child.kill()
            raise
        if not child.pid:
            reason = os.strerror(child.errno) if child.errno else "the fork server has ended"
            raise OSError(f"a process could not be started: {reason}")
        return child

    async def _run(self, ready: anyio.Event) -> None:
        try:
            # -P keeps our folder off its path. -u, since a signal ends a server unflushed.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-u", "-m", _SERVER),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=self._variables,
                start_new_session=True,
            )
            await self._listen(process)
        except OSError as error:
            self._fault = str(error)
        finally:
            ready.set()

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin is not None and process.stdout is not None
        reading = asyncio.create_task(self._read_reports(process))
        try:
            # Its children hold the pipe open, so the pipe doesn't tell of its end.
            while process.returncode is None and not reading.done():
                await asyncio.wait([reading], timeout=0.5)
            if self._process is None:
                raise OSError("it ended as it started")
        finally:
            if self._process is None and process.returncode is None:
                kill_group(process.pid)
            self._process = None
            reading.cancel()
            process.stdin.close()
            for child in self._children.values():
                child.kill()
                child.hear(status=-signal.SIGKILL)
            self._children.clear()
            with anyio.move_on_after(1):
                await process.wait()

    async def _read_reports(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        async for line in process.stdout:
            news = json.loads(line)
            if (number := news.pop("number")) == 0:
                self._process = process
                self._ready.set()
            elif child := self._children.get(number):
                child.hear(**news)
                if child.returncode is not None:
                    del self._children[number]

    async def close(self) -> None:
        if self._listening is not None:
            self._listening.cancel()
            await asyncio.wait([self._listening])
