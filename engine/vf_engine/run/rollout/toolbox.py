"""The tools that one conversation offers, and answering the model's calls of them."""

from collections.abc import Iterable
from typing import Any

from vf_engine import jsonio
from vf_engine.errors import ToolsetError
from vf_engine.events.records import Error
from vf_engine.events.types import ToolFinished, ToolStarted
from vf_engine.jsonio import Json
from vf_engine.run.authoring.messages import ToolCall, ToolMessage
from vf_engine.run.authoring.state import State
from vf_engine.run.authoring.toolset import calling_state
from vf_engine.run.calls.current import episode_timeout
from vf_engine.run.rollout.clipping import cut_end, cut_middle
from vf_engine.run.rollout.conversation import BYTES_PER_TOKEN, Conversation
from vf_engine.run.rollout.tool_results import as_content
from vf_engine.run.rollout.tools import BoundTool, ToolFailure

_QUOTED_CHARS = 500


class Toolbox:
    def __init__(
        self, tools: Iterable[BoundTool], timeout: float | None, max_bytes: int | None
    ) -> None:
        self.tools: dict[str, BoundTool] = {}
        for tool in tools:
            if self.tools.setdefault(tool.definition.name, tool) is not tool:
                raise ToolsetError(f"two tools are named {tool.definition.name!r}")
        self.definitions = [tool.definition for tool in self.tools.values()]
        self.wire = [definition.to_wire() for definition in self.definitions]
        self.estimated_tokens = len(jsonio.dumps(self.wire)) // BYTES_PER_TOKEN
        self._timeout = timeout
        self._max_bytes = max_bytes

    async def invoke(self, state: State, name: str, arguments: Json) -> Any:
        """A tool's own return value. Raises ToolFailure."""
        if name not in self.tools:
            offered = ", ".join(self.tools) or "none"
            raise ToolFailure(f"error: there is no tool {name!r}; the tools are: {offered}")
        token = calling_state.set(state)
        try:
            async with episode_timeout(self._timeout):
                return await self.tools[name].invoke(arguments)
        except TimeoutError:
            raise ToolFailure(f"error: {name} took longer than {self._timeout:g} seconds") from None
        finally:
            calling_state.reset(token)

    async def answer(self, conversation: Conversation, call: ToolCall) -> None:
        """Run a tool call and add its result. A failure is a result too: the model goes on."""
        recorder, redactor = conversation.recorder, conversation.recorder.redactor
        recorder.emit(ToolStarted(*recorder.stamp(), call.id, call.name, conversation.thread))
        error: Error | None = None
        try:
            # Servers send no arguments at all for a tool that takes none.
            arguments = call.parsed_arguments() if call.arguments.strip() else {}
            if arguments is None:
                written = cut_end(call.arguments, _QUOTED_CHARS, redactor)
                raise ToolFailure(f"error: the arguments must be one JSON object, not: {written}")
            content = as_content(await self.invoke(conversation.trace.state, call.name, arguments))
        except ToolFailure as failure:
            content, error = str(failure), redactor.hide_in(failure.error)
            if error.traceback is None:
                # It only repeats the result.
                error.message = error.message[:_QUOTED_CHARS]
        if isinstance(content, str) and self._max_bytes:
            content = cut_middle(content, self._max_bytes, redactor)
        entry = conversation.add(ToolMessage(tool_call_id=call.id, content=content, name=call.name))
        recorder.emit(
            ToolFinished(*recorder.stamp(), call.id, entry.number, error, conversation.thread)
        )
