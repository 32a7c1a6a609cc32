"""An author's values as JSON that gives them back with their types, or not at all.

Text stays text, so that secrets in it are found and hidden. Unlike a pickle, reading one imports
nothing, and makes only plain data, enums, dataclasses and pydantic models.
"""

import dataclasses
import math
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import reduce
from pathlib import PosixPath, PurePosixPath
from typing import Any, TypeVar
from uuid import UUID

from pydantic import BaseModel

from vf_engine.events.records import SavedValues

ModelT = TypeVar("ModelT", bound=BaseModel)

LARGEST_BYTES = 1 << 20
_DEEPEST = 40
_BYTES_PER_ITEM = 4
_TAG = "$"
_AS_TEXT: dict[type, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    int: (hex, lambda text: int(text, 16)),
    float: (repr, float),
    complex: (repr, complex),
    bytes: (lambda data: data.decode("latin-1"), lambda text: text.encode("latin-1")),
    Decimal: (str, Decimal),
    Fraction: (str, Fraction),
    UUID: (str, UUID),
    PosixPath: (str, PosixPath),
    PurePosixPath: (str, PurePosixPath),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    timedelta: (
        lambda span: str(span // timedelta.resolution),
        lambda text: int(text) * timedelta.resolution,
    ),
}
_COLLECTIONS = (tuple, set, frozenset)
_TABLES = (dict, Counter, OrderedDict)
_FACTORIES = (int, float, str, bool, list, dict, set)
_BY_NAME: dict[str, Any] = {
    kind.__name__: kind for kind in (*_AS_TEXT, *_COLLECTIONS, *_TABLES, *_FACTORIES)
}


class NoSavedForm(Exception):
    """The message completes a sentence that starts with the value's name."""


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def find_class(name: str, homes: Sequence[str]) -> type:
    """Among those that are imported. `homes` are modules to try as well, since an env's file may
    have been copied to another name. Raises NoSavedForm."""
    module, _, path = name.partition(":")
    for home in (module, *homes):
        found: Any = sys.modules.get(home)
        found = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), found)
        if isinstance(found, type):
            return found
    raise NoSavedForm(f"needs the class {path}, which the env doesn't define at the top level")


def members(model: BaseModel) -> dict[str, Any]:
    return vars(model) | (model.__pydantic_extra__ or {}) | (model.__pydantic_private__ or {})


def excluded_fields(model: BaseModel) -> list[str]:
    return [name for name, field in type(model).__pydantic_fields__.items() if field.exclude]


def build_model(cls: type[ModelT], values: Mapping[str, Any], given: Iterable[str]) -> ModelT:
    """With no validation, which could change a value that was assigned."""
    own = dict(values)
    private = {name: own.pop(name) for name in cls.__private_attributes__ if name in own}
    extra = None
    if cls.model_config.get("extra") == "allow":
        extra = {name: own.pop(name) for name in list(own) if name not in cls.model_fields}
    model = cls.__new__(cls)
    model.__setstate__(
        {
            "__dict__": own,
            "__pydantic_fields_set__": set(given),
            "__pydantic_extra__": extra,
            "__pydantic_private__": private or None,
        }
    )
    return model


def save_values(values: Mapping[Any, Any], withheld: Sequence[str] = ()) -> SavedValues:
    """Never raises: a value that can't be saved is listed with the reason."""
    saved = SavedValues()
    for name, value in list(values.items()):
        try:
            if name in withheld:
                raise NoSavedForm("is excluded from its model's dumps")
            if type(name) is not str:
                raise NoSavedForm("is under a key that isn't text")
            saved.data[name] = _Encoder().encode(value, 0)
        except NoSavedForm as reason:
            saved.unsaved[str(name)] = str(reason)
        except Exception as error:
            saved.unsaved[str(name)] = f"could not be read ({type(error).__name__})"
    return saved


class _Encoder:
    def __init__(self) -> None:
        self._bytes_left = LARGEST_BYTES

    def encode(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._bytes_left -= len(value) if kind in (str, bytes) else _BYTES_PER_ITEM
        if self._bytes_left < 0:
            raise NoSavedForm(f"is larger than {LARGEST_BYTES >> 20} MB")
        if depth > _DEEPEST:
            raise NoSavedForm("holds itself, or is nested too deeply")
        if value is None or kind in (str, bool):
            return value
        if (kind is int and abs(value) < 2**63) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return self._each(value, depth)
        if kind is dict and _TAG not in value and all(type(key) is str for key in value):
            return {key: self._each([key, item], depth)[1] for key, item in value.items()}
        return {_TAG: self._tagged(value, depth)}

    def _each(self, values: Iterable[Any], depth: int) -> list[Any]:
        return [self.encode(value, depth + 1) for value in values]

    def _tagged(self, value: Any, depth: int) -> list[Any]:
        kind = type(value)
        # A named time zone would come back as a bare offset.
        if kind in _AS_TEXT and isinstance(getattr(value, "tzinfo", None), timezone | None):
            return [kind.__name__, _AS_TEXT[kind][0](value)]
        if kind in _COLLECTIONS:
            return [kind.__name__, self._each(value, depth)]
        if kind in _TABLES:
            return [kind.__name__, self._each(map(list, value.items()), depth)]
        if kind is deque:
            return ["deque", self._each(value, depth), value.maxlen]
        if kind is defaultdict and value.default_factory in _FACTORIES:
            return ["defaultdict", self.encode(dict(value), depth), value.default_factory.__name__]
        if isinstance(value, Enum) and value.name in kind.__members__:
            return ["enum", value.name, class_name(kind)]
        if isinstance(value, BaseModel) and not excluded_fields(value):
            fields = self.encode(members(value), depth)
            return ["model", fields, class_name(kind), sorted(value.model_fields_set)]
        if dataclasses.is_dataclass(kind) and not isinstance(value, list | dict | set):
            named = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
            fields = self.encode(named | getattr(value, "__dict__", {}), depth)
            return ["dataclass", fields, class_name(kind)]
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            fields = self.encode(dict(zip(kind._fields, value, strict=True)), depth)
            return ["namedtuple", fields, class_name(kind)]
        raise NoSavedForm(f"holds a {kind.__name__}, which has no saved form")


def decode(saved: Any, homes: Sequence[str]) -> Any:
    """Raises NoSavedForm, or for a damaged value any error."""
    if type(saved) is list:
        return [decode(item, homes) for item in saved]
    if type(saved) is not dict:
        return saved
    if _TAG not in saved:
        return {key: decode(item, homes) for key, item in saved.items()}
    tag, content, *details = saved[_TAG]
    content, kind = decode(content, homes), _BY_NAME.get(tag)
    if kind in _AS_TEXT:
        return _AS_TEXT[kind][1](content)
    if kind is not None:
        return kind(dict(content) if kind in _TABLES else content)
    if tag == "deque":
        return deque(content, details[0])
    if tag == "defaultdict":
        return defaultdict(_BY_NAME[details[0]], content)
    return _instance(tag, find_class(details[0], homes), content, details[-1])


def _instance(tag: str, cls: Any, content: Any, given: list[str]) -> Any:
    """Today's class may have fields that the saved one lacked, and their defaults won't do."""
    if tag == "enum" and issubclass(cls, Enum) and content in cls.__members__:
        return cls[content]
    if tag == "model" and issubclass(cls, BaseModel) and cls.model_fields.keys() <= content.keys():
        return build_model(cls, content, given)
    if tag == "namedtuple" and issubclass(cls, tuple) and [*cls._fields] == [*content]:
        return tuple.__new__(cls, content.values())
    if tag == "dataclass" and all(field.name in content for field in dataclasses.fields(cls)):
        instance = object.__new__(cls)
        for name, value in content.items():
            object.__setattr__(instance, name, value)
        return instance
    raise NoSavedForm(f"holds a {cls.__name__}, and that class has changed")
