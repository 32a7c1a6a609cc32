"""The `null` harness: a chat loop with the task's tools."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from vf_engine.authoring.messages import Messages, SystemMessage
from vf_engine.harnesses.base import Harness, HarnessConfigT, Session
from vf_engine.runner.conversation import Conversation
from vf_engine.runner.requests import ContextOverflow, request
from vf_engine.runner.rollout import Rollout
from vf_engine.runner.tools import Toolbox

__all__ = ["ChatHarness"]


class ChatHarness(Harness[HarnessConfigT]):
    @asynccontextmanager
    async def session(self, rollout: Rollout) -> AsyncIterator[Session]:
        disabled = self.config.disabled_tools or ()
        tools = [tool for tool in rollout.tools if tool.definition.name not in disabled]
        yield ChatLoop(
            Conversation(rollout),
            Toolbox(tools, self.config.tool_timeout),
            rollout.task.data.system_prompt,
        )


class ChatLoop:
    def __init__(self, conversation: Conversation, toolbox: Toolbox, system: str | None) -> None:
        self.conversation = conversation
        self.toolbox = toolbox
        if system:
            conversation.add(SystemMessage(content=system))

    async def respond(self, messages: Messages) -> None:
        conversation = self.conversation
        for message in messages:
            conversation.add(message)
        while True:
            try:
                turn = await request(conversation, conversation.entries, self.toolbox)
            except ContextOverflow:
                conversation.rollout.trace.stop("context_overflow")
                return
            conversation.entries = turn.entries
            if not turn.message.tool_calls:
                return
            for call in turn.message.tool_calls:
                await self.toolbox.answer(conversation, call)
