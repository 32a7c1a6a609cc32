"""A request's tools, and turning what was typed for their parameters into checked arguments."""

import json
import operator
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Any

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_float, as_text
from vf_engine.errors import InputError
from vf_engine.jsonio import Json

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_LIMITS: dict[str, tuple[Callable[[float, float], bool], str]] = {
    "minimum": (operator.ge, "at least {:g}"),
    "maximum": (operator.le, "at most {:g}"),
    "exclusiveMinimum": (operator.gt, "more than {:g}"),
    "exclusiveMaximum": (operator.lt, "less than {:g}"),
    "minLength": (operator.ge, "at least {:g} characters"),
    "maxLength": (operator.le, "at most {:g} characters"),
    "minItems": (operator.ge, "at least {:g} items"),
    "maxItems": (operator.le, "at most {:g} items"),
}
_DEEPEST = 8


@dataclass(frozen=True)
class Schema:
    table: Json
    root: Json
    """What a `$ref` points into."""

    def inner(self, table: object) -> "Schema":
        return Schema(as_dict(table), self.root)

    def variants(self, depth: int = 0) -> list[Json]:
        """A value may match any one of these, none of which refers to another."""
        table = self.table
        if depth > _DEEPEST:
            return [{}]
        if isinstance(reference := table.get("$ref"), str):
            target: object = self.root
            for key in reference.split("/")[1:]:
                target = as_dict(target).get(key)
            return self.inner(target).variants(depth + 1)
        options = as_dicts(table.get("anyOf") or table.get("oneOf"))
        if isinstance(kinds := table.get("type"), list):
            options = [{**table, "type": as_text(kind)} for kind in kinds]
        return [v for each in options for v in self.inner(each).variants(depth + 1)] or [table]

    def kind(self, depth: int = 0) -> str:
        """In words, such as `array of string or null`."""

        def words(variant: Json) -> str:
            if (options := _options(variant)) is not None:
                return " | ".join(map(as_text, options))
            kind = as_text(variant.get("type")) or "any JSON"
            if variant.get("items") and depth < 2:
                kind += f" of {self.inner(variant['items']).kind(depth + 1)}"
            if keys := as_dict(variant.get("properties")):
                kind += f" {{{', '.join(keys)}}}"
            return kind

        return " or ".join(map(words, self.variants()))

    def problem(self, value: object) -> str | None:
        problems = [self._against(variant, value) for variant in self.variants()]
        if None in problems:
            return None
        return next(filter(None, problems), f"expected {self.kind()}")

    def _against(self, variant: Json, value: object) -> str | None:
        """Empty where the value is of another kind altogether."""
        types, options = _TYPES.get(as_text(variant.get("type"))), _options(variant)
        if (types and type(value) not in types) or (options is not None and value not in options):
            return ""
        size = len(value) if isinstance(value, str | list) else value
        for key, (holds, words) in _LIMITS.items():
            limit = as_float(variant.get(key))
            if limit is not None and isinstance(size, int | float) and not holds(size, limit):
                return f"expected {words.format(limit)}"
        parts: list[tuple[str, object, object]] = []
        if isinstance(value, list):
            parts = [(f"item {n}", variant.get("items"), each) for n, each in enumerate(value, 1)]
        elif isinstance(value, dict):
            if missing := [key for key in _required(variant) if key not in value]:
                return f"{missing[0]} is required"
            parts = [(k, as_dict(variant.get("properties")).get(k), v) for k, v in value.items()]
        for name, table, part in parts:
            if problem := self.inner(table).problem(part):
                return f"{name}: {problem}"
        return None


def _options(variant: Json) -> list[Any] | None:
    if "const" in variant:
        return [variant["const"]]
    return options if isinstance(options := variant.get("enum"), list) else None


def _described(table: Json) -> str:
    return " ".join(as_text(table.get("description")).split())


def _required(table: Json) -> list[str]:
    return [*map(as_text, names)] if isinstance(names := table.get("required"), list) else []


@dataclass(frozen=True)
class Parameter:
    name: str
    schema: Schema
    is_required: bool

    @property
    def description(self) -> str:
        return _described(self.schema.table)

    @property
    def default(self) -> str | None:
        table = self.schema.table
        return jsonio.inline(table["default"]) if "default" in table else None

    @property
    def choices(self) -> list[str]:
        """As they would be typed."""
        return [
            as_text(option) or "null"
            for variant in self.schema.variants()
            for option in _options(variant)
            or ([True, False] if variant.get("type") == "boolean" else [])
        ]

    def value_of(self, text: str) -> object:
        """Text needs no quotes, and anything else is JSON. Raises InputError."""
        candidates: list[object] = [text]
        try:
            parsed = json.loads(text, parse_float=_finite, parse_constant=_finite)
            if not isinstance(parsed, str):
                candidates.insert(0, parsed)
            elif not parsed:
                # The only way to say an empty text, since an empty box is left out.
                candidates = [parsed]
            problems = [self.schema.problem(value) for value in candidates]
        except (ValueError, RecursionError):
            candidates, problems = [text], [self.schema.problem(text)]
        if None not in problems:
            raise InputError(f"{self.name}: {problems[0]}")
        return candidates[problems.index(None)]


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError(text)
    return number


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: list[Parameter]

    def arguments(self, typed: dict[str, str]) -> Json:
        """An empty box leaves its parameter to the tool's default. Raises InputError."""
        arguments = {}
        for parameter in self.parameters:
            if text := typed.get(parameter.name):
                arguments[parameter.name] = parameter.value_of(text)
            elif parameter.is_required:
                raise InputError(f"{parameter.name} is required")
        return arguments


def tools_of(settings: Json) -> list[Tool]:
    """From a request's body, in any dialect."""
    tools = []
    for entry in as_dicts(settings.get("tools")):
        tool = as_dict(entry.get("function")) or entry
        root = as_dict(tool.get("parameters") or tool.get("input_schema"))
        parameters = [
            Parameter(name, Schema(as_dict(table), root), name in _required(root))
            for name, table in as_dict(root.get("properties")).items()
        ]
        if name := as_text(tool.get("name")):
            tools.append(Tool(name, _described(tool), parameters))
    return tools
