"""Starting verifiers' tool servers: one that doesn't come up is named, where verifiers alone
waits three minutes, and what they print goes to the run's log."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import anyio

from vf_engine.events.names import log_prefix
from vf_engine.redaction.excerpts import tail
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.calls.current import playing
from vf_engine.run.engines.verifiers.fast.forks import Forked, ForkServer
from vf_engine.run.engines.verifiers.internals.names import vf
from vf_engine.run.engines.verifiers.internals.patching import StandIn
from vf_engine.run.engines.verifiers.internals.starting import (
    PORT_FILE,
    Process,
    background_of,
    is_probe,
    is_subprocess,
    variables_in,
)
from vf_engine.run.engines.verifiers.slowness import Slowness

_POLL_SECONDS = 0.5
_POLLS_BEFORE_WARNING = 20
_PATIENCE_SECONDS = 10
"""For a fork to say that it is serving. After that, verifiers looks in its own slower way."""
_TAIL_CHARS = 2000
_LONGEST_LINE = 1 << 20


class ToolServers:
    def __init__(self, forks: ForkServer | None) -> None:
        self._forks = forks
        self._slowness = forks.slowness if forks else Slowness()
        self._copying: set[asyncio.Task[None]] = set()

    async def serve(
        self, serve_in: Callable[[Any], Awaitable[int]], toolset: Any, runtime: Any
    ) -> int:
        """Its port."""
        start = _Start(runtime, self._forks, self._copy_output) if is_subprocess(runtime) else None
        starting = asyncio.ensure_future(serve_in(start or runtime))
        try:
            for polls in count(1):
                await asyncio.wait([starting], timeout=_POLL_SECONDS)
                if starting.done() and not starting.exception():
                    break
                if start:
                    start.check(type(toolset))
                if starting.done():
                    break
                if polls == _POLLS_BEFORE_WARNING:
                    self._slowness.explain(
                        f"slow: the tool server {type(toolset).__name__} takes over "
                        f"{polls * _POLL_SECONDS:g}s to come up; is its `setup` stuck?"
                    )
            return starting.result()
        finally:
            starting.cancel()
            await asyncio.wait([starting])
            if start:
                start.port_file.unlink(missing_ok=True)

    def _copy_output(self, process: Process, log: Path) -> None:
        owner = playing.get()
        prefix = log_prefix(owner.name) if owner and owner.name else ""
        # Outside the episode, which would be kept alive, and whose prefix only a worker adds.
        task = asyncio.create_task(_copy(process, log.open("rb"), prefix), context=Context())
        self._copying.add(task)
        task.add_done_callback(self._copying.discard)

    async def close(self) -> None:
        """Once the servers have been stopped."""
        if self._copying:
            for task in (await asyncio.wait(self._copying, timeout=1))[1]:
                task.cancel()


async def _copy(process: Process, log: BinaryIO, prefix: str) -> None:
    with log:
        unfinished, has_ended = b"", False
        while not has_ended:
            with anyio.move_on_after(_POLL_SECONDS):
                await process.wait()
            has_ended = process.returncode is not None
            *lines, unfinished = (unfinished + log.read()).split(b"\n")
            if unfinished and (has_ended or len(unfinished) > _LONGEST_LINE):
                lines, unfinished = [*lines, unfinished], b""
            sys.stderr.write("".join(f"{prefix}{ln.decode(errors='replace')}\n" for ln in lines))


class _Start(StandIn):
    """Stands for the subprocess runtime while verifiers starts one server in it."""

    def __init__(
        self, runtime: Any, forks: ForkServer | None, on_start: Callable[[Process, Path], None]
    ) -> None:
        super().__init__(runtime)
        self._forks, self._on_start = forks, on_start
        self._process: Process | None = None
        self._their_port_file: str | None = None
        # verifiers would leave its own in /tmp.
        self.port_file = Path(
            Runtime.home or tempfile.gettempdir(), f"vf-port-{os.urandom(16).hex()}"
        )

    async def run_background(self, argv: list[str], own: dict[str, str], log: str) -> None:
        runtime = self._real
        self._their_port_file = own.get(PORT_FILE)
        # A signal ends the server, and what it had buffered would be lost.
        own = {**own, PORT_FILE: str(self.port_file), "PYTHONUNBUFFERED": "1"}
        self._log = runtime.workdir / log
        variables = variables_in(runtime, own)
        if self._forks and await self._forks.can_start(variables):
            self._log.write_bytes(b"")
            program = {"module": argv[-1]}
            child = await self._forks.start(program, runtime.workdir, variables, self._log)
            background_of(runtime).append(child)
        else:
            await runtime.run_background(argv, own, log)
        self._process = background_of(runtime)[-1]
        self._on_start(self._process, self._log)

    async def read(self, path: str, **options: Any) -> Any:
        if path != self._their_port_file:
            return await self._real.read(path, **options)
        if isinstance(self._process, Forked) and not self.port_file.exists():
            with anyio.move_on_after(_PATIENCE_SECONDS):
                await self._process.settled.wait()
        return self.port_file.read_bytes()

    async def run(self, argv: list[str], own: dict[str, str]) -> Any:
        if is_probe(argv) and isinstance(child := self._process, Forked):
            with anyio.move_on_after(_PATIENCE_SECONDS):
                await child.settled.wait()
                return vf.ProgramResult(int(child.returncode is not None), "", "")
        return await self._real.run(argv, own)

    def check(self, toolset: type) -> None:
        """Raises ToolsetError if the server has exited."""
        name, status = toolset.__name__, self._process.returncode if self._process else None
        if status == 0:
            raise vf.ToolsetError(
                f"the tool server {name} exited without serving. verifiers starts it with "
                f"`python -m {toolset.__module__}`, so end that module with: "
                f'if __name__ == "__main__": {name}.run()'
            )
        if status is not None:
            output = ""
            with suppress(OSError):
                output = tail(self._log.read_text(errors="replace"), _TAIL_CHARS)
            # The cause comes first, since a row shows only an error's start.
            cause = output.strip().rpartition("\n")[2]
            raise vf.ToolsetError(
                f"the tool server {name} exited with status {status}: {cause}\n\n{output}"
            )
