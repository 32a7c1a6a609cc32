"""The `null` harness: a chat loop with the task's tools."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from vf_engine.run.harnesses.loop import ToolLoop
from vf_engine.run.harnesses.mcp_servers import mcp_tools
from vf_engine.run.harnesses.threshold import arm_compaction
from vf_engine.run.rollout.conversation import Conversation
from vf_engine.run.rollout.harness import Harness, HarnessConfigT, RolloutParts, Session
from vf_engine.run.rollout.toolbox import Toolbox

__all__ = ["ChatHarness"]


class ChatHarness(Harness[HarnessConfigT]):
    @asynccontextmanager
    async def session(self, rollout: RolloutParts) -> AsyncIterator[Session]:
        config = self.config
        compaction = await arm_compaction(rollout, self.compaction)
        async with mcp_tools(config.mcp_servers) as served:
            disabled = config.disabled_tools or ()
            tools = [t for t in (*rollout.tools, *served) if t.definition.name not in disabled]
            toolbox = Toolbox(tools, config.tool_timeout, config.max_tool_output_bytes)
            yield ToolLoop(
                rollout,
                Conversation(rollout.trace, rollout.recorder),
                toolbox,
                rollout.task.data.system_prompt,
                compaction,
            )
