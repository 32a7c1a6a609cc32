"""The flags that a config takes, read from its fields."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel

from vf_engine.run.config.base import VerifiersOnly
from vf_engine.run.config.flag_words import ALIASES
from vf_engine.run.config.validation import flag

Variants = Mapping[type[BaseModel], type[BaseModel]]


class Flag(NamedTuple):
    spelling: str
    setting: str
    """Its dotted key."""
    is_switch: bool
    is_path: bool
    choices: tuple[str, ...]


def flags_of(config: type[BaseModel], variants: Variants) -> Iterator[Flag]:
    """`variants` has, for a table that an id chooses the class of, the one to list."""
    aliases = {setting: alias for alias, setting in reversed(ALIASES.items())}
    for setting, kinds, default in _settings(config, variants, ""):
        choices = [each for kind in kinds if get_origin(kind) is Literal for each in get_args(kind)]
        for name in filter(None, (setting, aliases.get(setting))):
            table, dot, key = name.rpartition(".")
            # A switch that is on is of use only to turn it off.
            spelling = flag(f"{table}{dot}no_{key}" if default is True else name)
            spelling = f"-{name}" if len(name) == 1 else spelling
            yield Flag(spelling, setting, bool in kinds, Path in kinds, tuple(map(str, choices)))


def _settings(
    config: type[BaseModel], variants: Variants, prefix: str
) -> Iterator[tuple[str, list[Any], Any]]:
    for name, field in variants.get(config, config).model_fields.items():
        if get_args(VerifiersOnly)[1] in field.metadata:
            continue
        kinds = [field.annotation]
        if get_origin(field.annotation) not in (dict, list):
            kinds += get_args(field.annotation)
        tables = (k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel))
        if table := next(tables, None):
            yield from _settings(table, variants, f"{prefix}{name}.")
        else:
            yield prefix + name, kinds, field.default
