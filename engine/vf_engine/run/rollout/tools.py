"""Turning a toolset's methods into tools that a model can be offered."""

import contextlib
import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from vf_engine.errors import describe, leaf_cause
from vf_engine.events.records import Error
from vf_engine.jsonio import Json
from vf_engine.run.authoring.calling import call
from vf_engine.run.authoring.hooks import marked, unbound
from vf_engine.run.authoring.messages import Tool, content_text
from vf_engine.run.authoring.toolset import Toolset
from vf_engine.run.authoring.verifiers_only import check_class
from vf_engine.run.rollout.tool_results import as_content, from_mcp, is_mcp_error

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
