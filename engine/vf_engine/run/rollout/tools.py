"""Offering a toolset's methods to the model, and answering its calls."""

import asyncio
import contextlib
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from vf_engine import jsonio
from vf_engine.errors import ToolsetError, describe, leaf_cause
from vf_engine.events.records import Error
from vf_engine.events.types import ToolFinished, ToolStarted
from vf_engine.jsonio import Json
from vf_engine.run.authoring.hooks import call, marked, unbound
from vf_engine.run.authoring.messages import Tool, ToolCall, ToolMessage, content_text
from vf_engine.run.authoring.toolset import Toolset, calling_state
from vf_engine.run.authoring.verifiers_only import check_class
from vf_engine.run.rollout.clipping import cut_end, cut_middle
from vf_engine.run.rollout.conversation import BYTES_PER_TOKEN, Conversation
from vf_engine.run.rollout.tool_results import as_content, from_mcp, is_mcp_error

if TYPE_CHECKING:
    from vf_engine.run.rollout.rollout import Rollout

_QUOTED_CHARS = 500
_check_once: Callable[[type], None] = cache(check_class)


class ToolFailure(Exception):
    """A failed tool call: words for the model, and an error for the author."""

    def __init__(self, result: str, error: Error | None = None) -> None:
        super().__init__(result)
        self.error = error or Error("ToolError", result)


@dataclass(frozen=True)
class BoundTool:
    definition: Tool
    invoke: Callable[[Json], Awaitable[Any]]


def bind_tools(toolset: Toolset[Any, Any]) -> list[BoundTool]:
    # Loading can't see a toolset that is only imported once a rollout needs it.
    _check_once(type(toolset))
    return [
        _bind(toolset.server_name, hook.name, hook.function) for hook in marked(toolset, "tool")
    ]


def _bind(prefix: str, name: str, method: Callable[..., Any]) -> BoundTool:
    definition, model = _signature(unbound(method), f"{prefix}_{name}" if prefix else name)

    async def invoke(arguments: Json) -> Any:
        try:
            value = await call(method, **_checked(model, arguments))
            returned = from_mcp(value)
        except Exception as error:
            result = f"Error executing tool {name}: {leaf_cause(error)}"
            raise ToolFailure(result, describe(error)) from None
        if is_mcp_error(value):
            raise ToolFailure(content_text(as_content(returned)))
        return returned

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
        redactor = rollout.recorder.run.redactor
        error: Error | None = None
        try:
            # Servers send no arguments at all for a tool that takes none.
            arguments = call.parsed_arguments() if call.arguments.strip() else {}
            if arguments is None:
                written = cut_end(call.arguments, _QUOTED_CHARS, redactor)
                raise ToolFailure(f"error: the arguments must be one JSON object, not: {written}")
            content = as_content(await self.invoke(rollout, call.name, arguments))
        except ToolFailure as failure:
            content, error = str(failure), redactor.hide_in(failure.error)
            if error.traceback is None:
                # It only repeats the result.
                error.message = error.message[:_QUOTED_CHARS]
        if isinstance(content, str) and self._max_bytes:
            content = cut_middle(content, self._max_bytes, redactor)
        entry = conversation.add(ToolMessage(tool_call_id=call.id, content=content, name=call.name))
        rollout.emit(ToolFinished, call.id, entry.number, error, conversation.thread)
