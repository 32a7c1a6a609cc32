"""Naming a tool server that doesn't come up. verifiers alone waits three minutes for each."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import verifiers.v1 as vf
from verifiers.v1.mcp import launch

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_POLLS_BEFORE_WARNING = 40


@contextmanager
def watching_tool_servers() -> Iterator[None]:
    serve = launch.serve_in_runtime

    async def serve_watched(server: Any, runtime: Any, **options: Any) -> int:
        earlier = len(_processes(runtime))
        starting: asyncio.Future[int] = asyncio.ensure_future(serve(server, runtime, **options))
        try:
            await _watch(starting, server, runtime, earlier)
            return starting.result()
        finally:
            starting.cancel()
            await asyncio.wait([starting])

    setattr(launch, "serve_in_runtime", serve_watched)  # noqa: B010
    try:
        yield
    finally:
        setattr(launch, "serve_in_runtime", serve)  # noqa: B010


def _processes(runtime: Any) -> list[asyncio.subprocess.Process]:
    """Only the subprocess runtime knows what it has started."""
    return list(runtime._background) if runtime.type == "subprocess" else []


async def _watch(starting: asyncio.Future[int], server: Any, runtime: Any, earlier: int) -> None:
    """Returns once `starting` is done. The server is the process after the `earlier` ones."""
    name, module = type(server).__name__, type(server).__module__
    for polls in count(1):
        await asyncio.wait([starting], timeout=_POLL_SECONDS)
        if starting.done():
            return
        if polls == _POLLS_BEFORE_WARNING:
            logger.warning("the tool server %s is not up yet; is its `setup` stuck?", name)
        started = _processes(runtime)[earlier:]
        status = started[0].returncode if started else None
        if status == 0:
            raise vf.ToolsetError(
                f"the tool server {name} exited without serving. verifiers starts it with "
                f"`python -m {module}`, so end that module with: "
                f'if __name__ == "__main__": {name}.run()'
            )
        if status is not None:
            output = await launch.log_tail(runtime, f"vf_tool_{server.server_name}.log")
            # The cause comes first, since a row shows only an error's start.
            cause = output.strip().rpartition("\n")[2]
            raise vf.ToolsetError(
                f"the tool server {name} exited with status {status}: {cause}\n\n{output}"
            )
