"""Importing verifiers in half the time, by putting off the libraries that few runs use.

Only the modules that are named here see a placeholder. Other code gets the real library.
"""

import builtins
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace
from typing import Any

from vf_engine.run.engines.verifiers.internals.patching import TESTED_VERSIONS

_PUT_OFF = {
    "verifiers.v1.dialects.anthropic": "anthropic",
    "verifiers.v1.utils.score": "math_verify",
    "verifiers.v1.runtimes.prime": "prime_sandboxes",
}
_INDEXES = ("verifiers.v1.tasksets", "verifiers.v1.harnesses")
"""Packages that only gather the names of all their members, when a run needs one member."""
Execute = Callable[[ModuleType], None]


@contextmanager
def importing_quickly() -> Iterator[None]:
    """Around code that may be the first to import verifiers."""
    sys.meta_path.insert(0, finder := _Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "verifiers.v1":
            how = _without_collecting
        elif name in _PUT_OFF:
            how = _with_placeholders
        elif name in _INDEXES:
            how = _on_first_use
        else:
            return None
        if getattr(sys.modules["verifiers"], "__version__", None) not in TESTED_VERSIONS:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.loader is not None:
            setattr(spec.loader, "exec_module", partial(how, spec.loader.exec_module))  # noqa: B010
        return spec


def _without_collecting(execute: Execute, module: ModuleType) -> None:
    """An import makes many objects and little garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        execute(module)
    finally:
        if was_enabled:
            gc.enable()


def _on_first_use(execute: Execute, module: ModuleType) -> None:
    def load(name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        del vars(module)["__getattr__"]
        execute(module)
        return getattr(module, name)

    vars(module)["__getattr__"] = load


class _Placeholder(type):
    """A class, since the module may derive from it. Its first use loads the real thing."""

    _load: Callable[[], ModuleType]

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        return getattr(cls._load(), cls._name())(*arguments, **options)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(getattr(cls._load(), cls._name()), name)

    def _name(cls) -> str:
        """What the module calls it."""
        names: dict[Any, str] = cls._names
        return names[cls]


def _with_placeholders(execute: Execute, module: ModuleType) -> None:
    names: dict[Any, str] = {}

    @cache
    def load() -> ModuleType:
        """The module once more, with its real imports."""
        whole = ModuleType(module.__name__)
        execute(whole)
        vars(module).update({name: getattr(whole, name) for name in names.values()})
        return whole

    def import_(name: str, scope: Any, local: Any, wanted: Any, level: int) -> Any:
        # Only `from library import ...` at the module's top level.
        if name.partition(".")[0] != _PUT_OFF[module.__name__] or not wanted or local is not scope:
            return builtins.__import__(name, scope, local, wanted, level)
        fields = {"_load": staticmethod(load), "_names": names}
        return SimpleNamespace(**{each: _Placeholder(each, (), fields) for each in wanted})

    vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_}
    execute(module)
    names |= {value: name for name, value in vars(module).items() if type(value) is _Placeholder}
