"""The default kernel: pydantic-monty, which sees only the rollout's scratch folder."""

import ast
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import pydantic_monty as monty

from vf_engine.run.harnesses.rlm.kernel import Kernel, KernelLost, KernelSetup

SCRATCH = "/scratch"
_HOST_CALLS = 2**31
"""monty's own default of 1,000 counts every call of the whole session."""


@asynccontextmanager
async def start(setup: KernelSetup) -> AsyncIterator[Kernel]:
    memory = setup.config.max_memory_mb << 20
    limits: monty.ResourceLimits = {
        "max_memory": memory,
        "max_suspensions": _HOST_CALLS,
        # The cell's deadline fires first. This ends a busy worker whose run was killed.
        "max_feed_duration_secs": setup.config.exec_timeout + 5,
    }
    # A pool of its own: in a shared one, agents would wait for workers that their parents hold.
    async with (
        monty.AsyncMonty(min_processes=0, max_processes=1) as pool,
        pool.checkout(limits=limits, os_policy={"sleep_system_max": float("inf")}) as session,
    ):
        with monty.MountDir(
            host_path=setup.runtime.folder,
            virtual_path=SCRATCH,
            mode="read-write",
            write_bytes_limit=memory,
        ) as mount:
            try:
                await session.feed_run("import asyncio", inputs=setup.variables, mount=mount)
            except monty.MontyError as error:
                raise KernelLost(f"its variables could not be loaded: {error}") from error
            yield _MontyKernel(session, mount, setup)


class _MontyKernel:
    def __init__(self, session: monty.AsyncMontySession, mount: monty.MountDir, setup: KernelSetup):
        self._session = session
        self._mount = mount
        self._functions = setup.functions

    async def run(self, code: str, write: Callable[[str], None]) -> str | None:
        try:
            value = await self._session.feed_run(
                _showing_its_value(code.encode(errors="backslashreplace")),
                external_lookup=self._functions,
                print_callback=lambda _stream, text: write(text),
                mount=self._mount,
            )
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            # A heap that is still full would fail every later cell.
            if isinstance(error.exception(), MemoryError) and not await self._is_usable():
                raise KernelLost("it ran out of memory (MemoryError)") from error
            return error.display()
        except monty.MontyError as error:
            if await self._is_usable():
                return str(error)
            raise KernelLost(f"it crashed: {error}") from error
        if value is not None:
            write(value if isinstance(value, str) else _shown(value))
        return None

    async def _is_usable(self) -> bool:
        try:
            await self._session.feed_run("len('x' * 1_000_000)")
        except (monty.MontyError, RuntimeError):
            return False
        return True


def _showing_its_value(source: bytes) -> str:
    """The cell, changed to take its last value's `repr` inside the sandbox, where it has one."""
    try:
        last = ast.parse(source).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return source.decode()
    if not isinstance(last, ast.Expr):
        return source.decode()
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return (
        source[:start] + b"_ = " + source[start:] + b"\nNone if _ is None else repr(_)"
    ).decode()


def _shown(value: object) -> str:
    """For a cell in newer syntax than this Python can parse."""
    try:
        return repr(value)
    except (ValueError, RecursionError):
        return "(a value too large to show)"
