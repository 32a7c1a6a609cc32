"""Offering a toolset's methods to the model, and answering its calls."""

import asyncio
import contextlib
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, get_type_hints

import pydantic_core
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from vf_engine import jsonio
from vf_engine.authoring.hooks import call, marked, unbound
from vf_engine.authoring.messages import (
    ImageUrlContentPart,
    MessageContent,
    TextContentPart,
    Tool,
    ToolCall,
    ToolMessage,
)
from vf_engine.authoring.toolset import Toolset, calling_state
from vf_engine.errors import ToolsetError, describe, leaf_cause
from vf_engine.events.records import Error
from vf_engine.events.types import ToolFinished, ToolStarted
from vf_engine.jsonio import Json
from vf_engine.rollouts.clipping import cut_middle
from vf_engine.rollouts.conversation import BYTES_PER_TOKEN, Conversation

if TYPE_CHECKING:
    from vf_engine.rollouts.rollout import Rollout


class ToolFailure(Exception):
    """A failed tool call: words for the model, and an error for the author."""

    def __init__(self, result: str, error: Error | None = None) -> None:
        super().__init__(result)
        self.error = error or Error("ToolError", result[:500])


@dataclass(frozen=True)
class BoundTool:
    definition: Tool
    invoke: Callable[[Json], Awaitable[Any]]


def bind_tools(toolset: Toolset[Any, Any]) -> list[BoundTool]:
    return [
        _bind(toolset.server_name, hook.name, hook.function) for hook in marked(toolset, "tool")
    ]


def _bind(prefix: str, name: str, method: Callable[..., Any]) -> BoundTool:
    definition, model = _signature(unbound(method), f"{prefix}_{name}" if prefix else name)

    async def invoke(arguments: Json) -> Any:
        try:
            return await call(method, **_checked(model, arguments))
        except Exception as error:
            result = f"Error executing tool {name}: {leaf_cause(error)}"
            raise ToolFailure(result, describe(error)) from None

    return BoundTool(definition, invoke)


@cache
def _signature(function: Callable[..., Any], name: str) -> tuple[Tool, type[BaseModel]]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        default = ... if parameter.default is parameter.empty else parameter.default
        annotation = hints.get(parameter.name, Any)
        if hasattr(BaseModel, parameter.name):
            fields[f"{parameter.name}_"] = annotation, Field(default, alias=parameter.name)
        else:
            fields[parameter.name] = annotation, default
    model = create_model(
        f"{function.__name__}Arguments", __config__=ConfigDict(protected_namespaces=()), **fields
    )
    description = (function.__doc__ or "").strip()
    return Tool(name=name, description=description, parameters=model.model_json_schema()), model


def _checked(model: type[BaseModel], arguments: Json) -> Json:
    fields = {field.alias or name: (name, field) for name, field in model.model_fields.items()}
    arguments = dict(arguments)
    for key, value in arguments.items():
        # Models often pass a list or an object as its JSON text.
        if isinstance(value, str) and key in fields and fields[key][1].annotation is not str:
            with contextlib.suppress(ValueError):
                if not isinstance(decoded := json.loads(value), str | int | float):
                    arguments[key] = decoded
    try:
        values = model.model_validate(arguments)
    except ValidationError as error:
        raise ValueError(str(error)) from None
    return {key: getattr(values, name) for key, (name, _) in fields.items()}


def as_content(result: Any) -> MessageContent:
    """A tool's return value as a message, in the form that MCP servers give it."""
    parts = _parts(result)
    if any(part.type == "image_url" for part in parts):
        return parts
    return "\n".join(part.text for part in parts if part.type == "text") if parts else "[]"


def _parts(result: Any) -> list[TextContentPart | ImageUrlContentPart]:
    if result is None:
        return []
    if isinstance(result, TextContentPart | ImageUrlContentPart):
        return [result]
    if isinstance(result, list | tuple):
        return [part for item in result for part in _parts(item)]
    if not isinstance(result, str):
        result = pydantic_core.to_json(result, fallback=str, indent=2).decode()
    return [TextContentPart(text=result)]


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

    async def invoke(self, rollout: "Rollout", name: str, arguments: Json) -> Any:
        """A tool's own return value. Raises ToolFailure."""
        if name not in self.tools:
            offered = ", ".join(self.tools) or "none"
            raise ToolFailure(f"error: there is no tool {name!r}; the tools are: {offered}")
        token = calling_state.set(rollout.trace.state)
        try:
            async with asyncio.timeout(self._timeout):
                return await self.tools[name].invoke(arguments)
        except TimeoutError:
            raise ToolFailure(f"error: {name} took longer than {self._timeout:g} seconds") from None
        finally:
            calling_state.reset(token)

    async def answer(self, conversation: Conversation, call: ToolCall) -> None:
        """Run a tool call and add its result. A failure is a result too: the model goes on."""
        rollout = conversation.rollout
        rollout.emit(ToolStarted, call.id, call.name, conversation.thread)
        error: Error | None = None
        try:
            # Servers send no arguments at all for a tool that takes none.
            arguments = call.parsed_arguments() if call.arguments.strip() else {}
            if arguments is None:
                written = call.arguments[:500]
                raise ToolFailure(f"error: the arguments must be one JSON object, not: {written}")
            content = as_content(await self.invoke(rollout, call.name, arguments))
        except ToolFailure as failure:
            content, error = str(failure), rollout.recorder.run.scrubber.hide_in(failure.error)
        if isinstance(content, str) and self._max_bytes:
            content = cut_middle(content, self._max_bytes)
        entry = conversation.add(ToolMessage(tool_call_id=call.id, content=content, name=call.name))
        rollout.emit(ToolFinished, call.id, entry.number, error, conversation.thread)
