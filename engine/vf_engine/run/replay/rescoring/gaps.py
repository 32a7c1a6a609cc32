"""What stands where a value wasn't saved. Any use of it fails, even if the error is caught."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel

from vf_engine import jsonio
from vf_engine.errors import NotSaved
from vf_engine.events.records import SavedValues
from vf_engine.redaction.settings import HIDDEN
from vf_engine.run.rollout.saved_values import NoSavedForm, build_model, decode

T = TypeVar("T")
_READ_EVERY_FIELD = ("model_dump", "model_dump_json", "to_record")


class Gap:
    __slots__ = ("_problem", "_used")

    def __init__(self, problem: str, used: list[NotSaved]) -> None:
        self._problem, self._used = problem, used

    def refuse(self, *_: Any) -> NoReturn:
        self._used.append(NotSaved(self._problem))
        raise self._used[-1]

    __getattr__ = __call__ = __getitem__ = __iter__ = __len__ = __contains__ = refuse
    __bool__ = __eq__ = __lt__ = __gt__ = __hash__ = __str__ = __repr__ = __float__ = refuse


def _checked(value: Any) -> Any:
    return value.refuse() if type(value) is Gap else value


class _InfoWithGaps(dict[str, Any]):
    def __getitem__(self, key: str) -> Any:
        return _checked(super().__getitem__(key))

    def get(self, key: str, default: Any = None) -> Any:
        return _checked(super().get(key, default))

    def __iter__(self) -> Iterator[str]:
        # Only with this does `dict(info)` ask `__getitem__` for each value.
        return super().__iter__()

    def values(self) -> Any:
        return self.copy().values()

    def items(self) -> Any:
        return self.copy().items()

    def copy(self) -> dict[str, Any]:
        return {key: self[key] for key in self}


@cache
def _guarded_class(cls: type) -> type:
    def get(self: Any, name: str) -> Any:
        if name in _READ_EVERY_FIELD:
            for value in vars(self).values():
                _checked(value.copy() if type(value) is _InfoWithGaps else value)
        return _checked(object.__getattribute__(self, name))

    return type(cls)(cls.__name__, (cls,), {"__getattribute__": get, "__module__": cls.__module__})


def with_attributes(owner: T, values: dict[str, Any]) -> T:
    """`owner` itself, which from now on refuses to give those of `values` that are gaps."""
    vars(owner).update(values)
    if any(type(value) is Gap for value in values.values()):
        _guard(owner)
    return owner


def guard_dumps(trace: Any) -> None:
    """pydantic reads a trace's `info` without asking it."""
    if isinstance(trace, BaseModel) and type(vars(trace)["info"]) is _InfoWithGaps:
        _guard(trace)


def _guard(owner: object) -> None:
    cls: Any = type(owner)
    object.__setattr__(owner, "__class__", _guarded_class(cls))


class Restorer:
    """Makes one trace's saved values again."""

    def __init__(self, homes: Sequence[str]) -> None:
        self.homes = homes
        """The env's modules."""
        self.used_gaps: list[NotSaved] = []

    def gap(self, name: str, reason: str) -> Gap:
        return Gap(f"scoring needs {name}, which {reason}", self.used_gaps)

    def values(self, saved: SavedValues | None, label: str) -> dict[str, Any]:
        """`label` has a `{}` for a value's name."""
        if saved is None:
            return {}
        values, reasons = {}, {k: f"wasn't saved: it {why}" for k, why in saved.unsaved.items()}
        for name, value in saved.data.items():
            try:
                if HIDDEN.encode() in jsonio.dumps(value):
                    raise NoSavedForm("held a secret that was hidden")
                values[name] = decode(value, self.homes)
            except NoSavedForm as reason:
                reasons[name] = str(reason)
            except Exception as error:
                reasons[name] = f"can't be read back ({type(error).__name__})"
        return values | {name: self.gap(label.format(name), why) for name, why in reasons.items()}

    def info(self, saved: SavedValues | None) -> dict[str, Any]:
        values = self.values(saved, "trace.info[{!r}]")
        return _InfoWithGaps(values) if any(type(v) is Gap for v in values.values()) else values

    def model(
        self, cls: type[BaseModel], values: dict[str, Any], given: Iterable[str], label: str
    ) -> Any:
        for name in (*cls.model_fields, *cls.__private_attributes__):
            if name not in values:
                values[name] = self.gap(label.format(name), "this run didn't save")
        gaps = {name: value for name, value in values.items() if type(value) is Gap}
        return with_attributes(build_model(cls, values, given), gaps)
