"""The base of every config model, and how it reads the text of a flag."""

import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from vf_engine.run.config.plugins import skip_search_for_plugins

skip_search_for_plugins()

_WORDS = {"None": None, "True": True, "False": False}


class FlagText(str):
    """What was typed after a flag. Its type is decided by the field that it lands in."""


def alternatives(annotation: Any) -> list[Any]:
    """The types that a field accepts, with unions and `Annotated` unwrapped."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [kind for member in get_args(annotation) for kind in alternatives(member)]
    return [annotation]


def typed(value: Any, annotation: Any = Any) -> Any:
    """`value` with each FlagText read as `annotation` asks. TOML has no null: "None" is one."""
    kinds = [kind for kind in alternatives(annotation) if kind is not NoneType]
    item = next((get_args(kind)[-1] for kind in kinds if get_origin(kind) in (list, dict)), Any)
    if isinstance(value, str) and value == "None":
        return None
    if isinstance(value, FlagText):
        is_text = [kind in (str, Path) for kind in kinds if get_origin(kind) is not list]
        if is_text and all(is_text) and (len(is_text) == len(kinds) or not value.startswith("[")):
            return str(value)
        if all(get_origin(kind) is list for kind in kinds) and not value.startswith("["):
            return [typed(value, item)]
        if value in _WORDS:
            return _WORDS[value]
        try:
            return json.loads(value)
        except ValueError:
            return str(value)
    if isinstance(value, list):
        return [typed(member, item) for member in value]
    if isinstance(value, dict):
        model = next((kind for kind in kinds if is_model(kind)), None)
        if model is None:
            return {key: typed(member, item) for key, member in value.items()}
        # A BaseConfig reads its own fields, once its exact class is known.
        return value if issubclass(model, BaseConfig) else _typed_fields(value, model)
    return value


def is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _typed_fields(data: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    fields = model.model_fields
    return {
        key: typed(value, fields[key].annotation if key in fields else Any)
        for key, value in data.items()
    }


class BaseConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _read_flags(cls, data: Any) -> Any:
        return _typed_fields(data, cls) if isinstance(data, dict) else data


def needs_verifiers(what: str) -> str:
    return f"{what} needs verifiers itself, which plays a taskset that imports verifiers.v1"


def _refuse(value: Any) -> Any:
    if value:
        raise ValueError(needs_verifiers("this setting"))
    return value


VerifiersOnly = Annotated[Any, AfterValidator(_refuse)]
"""A key of vf-eval's that this engine can't honour. Its empty or false value is accepted."""
