"""The `ipython` tool: cells on one kernel, which starts on first use and again when lost."""

import asyncio
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from typing import Any

from vf_engine.errors import RolloutError, SandboxError, boundary
from vf_engine.events.records import Error
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.authoring.messages import Tool
from vf_engine.run.calls.deadline import Clock, Deadline
from vf_engine.run.harnesses.rlm.kernel import (
    HostFunction,
    Kernel,
    KernelLost,
    KernelSetup,
    StartKernel,
)
from vf_engine.run.rollout.clipping import ClippedOutput
from vf_engine.run.rollout.stops import Stopped
from vf_engine.run.rollout.tools import BoundTool, ToolFailure

_TIMEOUTS_WITH_TOOLS = 10
_LAST_SECONDS = 0.5
"""What a cell has left once its rollout has stopped."""
IPYTHON = Tool(
    name="ipython",
    description="Run Python in your persistent kernel. Returns what it prints, and its last value.",
    parameters={
        "type": "object",
        "properties": {"code": {"type": "string", "description": "The cell's source."}},
        "required": ["code"],
    },
)


class Notebook:
    def __init__(
        self, start: StartKernel, setup: KernelSetup, redactor: Redactor, clock: Clock
    ) -> None:
        self._clock = Clock(clock.time)
        self._clock_with_tools = Clock(clock.time)
        """It stands still only for sub-agents."""
        self._cell_began = 0.0
        self._is_polling = False
        self._redactor = redactor
        self._start = start
        functions = {
            name: self._off_the_clock(name, call) for name, call in setup.functions.items()
        }
        self._setup = replace(setup, functions=functions)
        self._kernel: Kernel | None = None
        self._resources = AsyncExitStack()
        self._deadline: Deadline | None = None
        self._host_calls: set[asyncio.Task[Any]] = set()
        self._ending: Exception | None = None
        self.tool = BoundTool(IPYTHON, self._run_cell)

    async def close(self) -> None:
        self._kernel = None
        await self._resources.aclose()

    def _off_the_clock(self, name: str, function: HostFunction) -> HostFunction:
        async def call(*args: Any, **kwargs: Any) -> Any:
            if self._deadline is None:
                raise RuntimeError("the cell that started this call has ended")
            is_subagent = name == "rlm"
            if not is_subagent:
                self._end_if_polling(self._deadline)
            work = asyncio.ensure_future(function(*args, **kwargs))
            self._host_calls.add(work)
            work.add_done_callback(self._host_calls.discard)
            deadline = self._deadline
            try:
                with (
                    self._clock.held(),
                    self._clock_with_tools.held() if is_subagent else nullcontext(),
                ):
                    return await work
            except (Stopped, RolloutError) as error:
                # The rollout is over, or the author's own hook failed: nothing for a cell to retry.
                self._ending = error if isinstance(error, RolloutError) else self._ending or error
                deadline.shorten(_LAST_SECONDS)
                raise RuntimeError(str(error)) from None

        return call

    def _end_if_polling(self, deadline: Deadline) -> None:
        """Waits for tools are off the cell's clock, so a loop of them would never time out."""
        limit = _TIMEOUTS_WITH_TOOLS * self._setup.config.exec_timeout
        if self._clock_with_tools.time() - self._cell_began > limit:
            self._is_polling = True
            deadline.shorten(0)

    async def _run_cell(self, arguments: Json) -> str:
        code = arguments.get("code")
        if not isinstance(code, str):
            raise ToolFailure('error: ipython takes one argument, as in {"code": "print(1)"}')
        config = self._setup.config
        output = ClippedOutput(config.max_tool_output_bytes, self._redactor)
        if self._kernel is None:
            with boundary(SandboxError, "starting the kernel"):
                self._kernel = await self._resources.enter_async_context(self._start(self._setup))
        lost, self._is_polling = None, False
        self._cell_began = self._clock_with_tools.time()
        try:
            async with Deadline(config.exec_timeout, self._clock) as self._deadline:
                failure = await self._kernel.run(code, output.write)
        except TimeoutError:
            lost = str(self._ending or f"the cell timed out after {config.exec_timeout:g} seconds")
            if self._is_polling and not self._ending:
                seconds = _TIMEOUTS_WITH_TOOLS * config.exec_timeout
                lost = f"the cell was still calling tools after {seconds:g} seconds"
        except KernelLost as error:
            lost = str(error)
        finally:
            self._deadline = None
            # A sub-agent that nobody awaited must not go on spending.
            if unfinished := list(self._host_calls):
                for work in unfinished:
                    work.cancel()
                await asyncio.wait(unfinished)
        if isinstance(self._ending, RolloutError):
            raise self._ending
        if lost:
            await self.close()
            failure = (
                f"Error: the kernel was restarted, because {lost}. "
                "Your variables are gone; preloaded ones and files remain."
            )
        if failure is None:
            return str(output) or "(no output)"
        output.write(("\n" if str(output)[-1:] not in ("", "\n") else "") + failure)
        summary = lost or failure.rpartition("\n")[2]
        raise ToolFailure(str(output), Error("KernelLost" if lost else "CellError", summary))
