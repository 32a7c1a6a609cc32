"""One rollout's tree of agents: the root, and the sub-agents that its code starts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from vf_engine.errors import ProviderError
from vf_engine.events.records import CompactionPolicy, Error
from vf_engine.events.types import SubagentFinished, SubagentStarted
from vf_engine.jsonio import Json
from vf_engine.run.authoring.messages import UserMessage
from vf_engine.run.authoring.trace import ParentLink
from vf_engine.run.config.harness import RLMHarnessConfig
from vf_engine.run.harnesses.loop import ToolLoop
from vf_engine.run.harnesses.rlm import monty_kernel, process_kernel
from vf_engine.run.harnesses.rlm.functions import tool_functions
from vf_engine.run.harnesses.rlm.kernel import KernelSetup, StartKernel
from vf_engine.run.harnesses.rlm.notebook import Notebook
from vf_engine.run.harnesses.rlm.prompt import system_prompt
from vf_engine.run.harnesses.threshold import CompactionFailed
from vf_engine.run.rollout.conversation import Conversation
from vf_engine.run.rollout.harness import RolloutParts
from vf_engine.run.rollout.stops import Stopped
from vf_engine.run.rollout.toolbox import Toolbox

_KERNELS: dict[str, StartKernel] = {"monty": monty_kernel.start, "subprocess": process_kernel.start}


class AgentTree:
    def __init__(
        self,
        rollout: RolloutParts,
        config: RLMHarnessConfig,
        tools: Toolbox,
        compaction: CompactionPolicy | None,
    ) -> None:
        self._rollout = rollout
        self._config = config
        self._tools = tools
        self._compaction = compaction
        # A parent keeps its place while it waits, so each depth has places of its own and none
        # can starve its children. Model calls, which wait for nobody, share the one limit.
        limit = config.max_concurrent_subagents
        self._places = [asyncio.Semaphore(limit) for _ in range(config.max_depth)]
        self._calling = asyncio.Semaphore(limit)

    @asynccontextmanager
    async def agent(
        self, conversation: Conversation, depth: int, variables: Json
    ) -> AsyncIterator[ToolLoop]:
        rollout, config = self._rollout, self._config
        functions = tool_functions(self._tools, rollout.trace)
        delegates = depth < config.max_depth
        if delegates:

            async def rlm(prompt: Any, **variables: Any) -> str:
                return await self._delegate(conversation, depth + 1, prompt, variables)

            functions["rlm"] = rlm
        additions = (
            [config.subagent_append_to_system_prompt]
            if depth
            else [rollout.task.data.system_prompt, config.append_to_system_prompt]
        )
        runtime = rollout.agent.config.runtime.type
        system = system_prompt(
            runtime, self._tools.definitions, variables, *additions, delegates=delegates
        )
        setup = KernelSetup(config, rollout.runtime, variables, functions)
        notebook = Notebook(
            _KERNELS[runtime], setup, rollout.recorder.redactor, rollout.recorder.episode.clock
        )
        try:
            # A cell bounds its own time and output.
            toolbox = Toolbox([notebook.tool], timeout=None, max_bytes=None)
            yield ToolLoop(rollout, conversation, toolbox, system, self._compaction, linked=True)
        finally:
            await notebook.close()

    async def _delegate(
        self, parent: Conversation, depth: int, prompt: Any, variables: Json
    ) -> str:
        if not isinstance(prompt, str):
            raise TypeError(f"rlm() takes a string prompt, not {type(prompt).__name__}")
        rollout, counts = self._rollout, self._rollout.counts
        async with self._places[depth - 1]:
            if stop := rollout.trace.stop_condition:
                raise Stopped(f"the rollout has stopped ({stop})")
            if counts.subagent_calls == self._config.max_subagent_calls:
                raise RuntimeError(f"all {counts.subagent_calls} sub-agent calls are used up")
            counts.subagent_calls += 1
            counts.depth = max(counts.depth, depth)
            child = Conversation(
                rollout.trace, rollout.recorder, counts.subagent_calls, self._calling
            )
            assert parent.last_turn_node is not None
            child.links.append(ParentLink(parent.last_turn_node, "subagent_call"))
            rollout.recorder.emit(
                SubagentStarted(*rollout.recorder.stamp(), child.thread, parent.thread)
            )
            error: Error | None = Error("Cancelled", "it was ended before it answered")
            try:
                async with self.agent(child, depth, variables) as loop:
                    turn = await loop.answer([UserMessage(content=prompt)])
                error = None
                return (turn.message.content or "").strip()
            except Stopped:
                error = Error(
                    "Stopped", f"the rollout has stopped ({rollout.trace.stop_condition})"
                )
                raise Stopped(error.message) from None
            except (ProviderError, CompactionFailed) as failure:
                error = Error(
                    type(failure).__name__, str(failure), getattr(failure, "status_code", None)
                )
                raise RuntimeError(f"the sub-agent failed: {error}") from None
            finally:
                if child.last_turn_node is not None:
                    kind = "subagent_cancel" if error else "subagent_return"
                    parent.links.append(ParentLink(child.last_turn_node, kind))
                rollout.recorder.emit(
                    SubagentFinished(*rollout.recorder.stamp(), child.thread, error)
                )
