"""Validating settings, with errors that name the flag."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from vf_engine.errors import InputError
from vf_engine.redaction.excerpts import head
from vf_engine.run.config.base import alternatives, is_model

ModelT = TypeVar("ModelT", bound=BaseModel)


def flag(*path: object) -> str:
    return "--" + ".".join(map(str, path)).replace("_", "-")


def validated(model: type[ModelT], raw: Any, *prefix: str) -> ModelT:
    try:
        return model.model_validate(raw)
    except ValidationError as failure:
        problems: dict[str, str] = {}
        for error in failure.errors():
            name, problem = _explain(model, error, prefix)
            problems.setdefault(name, problem)
        raise InputError(
            "; ".join(f"{name}: {problem}" for name, problem in problems.items())
        ) from None


def _explain(model: type[BaseModel], error: ErrorDetails, prefix: Sequence[str]) -> tuple[str, str]:
    path = list(prefix)
    table: type[BaseModel] | None = model
    for part in error["loc"]:
        if table is None:
            # What follows a plain field only names the member of a union that was tried.
            break
        path.append(str(part))
        if part in table.model_fields:
            table = _nested_model(table.model_fields[str(part)].annotation)
    if error["type"] == "extra_forbidden" and table is not None:
        return flag(*path), "unknown key" + _suggestion(path, table, model, prefix)
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        message = "is required"
    elif error["type"] == "model_type":
        message = f"is a table: set its keys, as in {flag(*path)}.<key>"
    elif error["type"] != "value_error":
        message = message[0].lower() + message[1:]
        # A client's values can be secrets.
        if "client" not in path:
            message += f", got {head(repr(error['input']), 60)}"
    return flag(*path), message


def _nested_model(annotation: Any) -> type[BaseModel] | None:
    for kind in alternatives(annotation):
        for candidate in (kind, *get_args(kind)):
            if is_model(candidate):
                model: type[BaseModel] = candidate
                return model
    return None


def _suggestion(
    path: list[str], table: type[BaseModel], root: type[BaseModel], prefix: Sequence[str]
) -> str:
    # Imported here, so that a run with no such mistake starts sooner.
    from difflib import get_close_matches

    key = path[-1].lower().replace("-", "_")
    known = {name: (*path[:-1], name) for name in table.model_fields}
    for elsewhere in _paths(root, tuple(prefix)):
        known.setdefault(elsewhere[-1], elsewhere)
    if nearest := get_close_matches(key, known, n=1, cutoff=0.7):
        return f"; did you mean {flag(*known[nearest[0]])}?"
    return f"; the keys there are {', '.join(table.model_fields)}"


def _paths(model: type[BaseModel], prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Every key, shallowest first."""
    level = [(prefix, model)]
    for _ in range(4):
        deeper = []
        for path, table in level:
            for name, field in table.model_fields.items():
                yield (*path, name)
                if nested := _nested_model(field.annotation):
                    deeper.append(((*path, name), nested))
        level = deeper
