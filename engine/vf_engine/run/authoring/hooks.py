"""The decorators that mark an author's methods, and how those methods are called."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar, overload

from vf_engine.run.authoring.calling import call

F = TypeVar("F", bound=Callable[..., Any])
Kind = Literal["reward", "metric", "stop", "tool"]


@dataclass(frozen=True)
class Mark:
    priority: int = 0
    weight: float = 1.0
    name: str | None = None


@dataclass(frozen=True)
class Hook:
    name: str
    function: Callable[..., Any]
    priority: int = 0
    weight: float = 1.0


def _marking(kind: Kind, function: F | None, mark: Mark) -> F | Callable[[F], F]:
    def apply(target: F) -> F:
        setattr(target, f"_vf_{kind}", mark)
        return target

    return apply if function is None else apply(function)


def mark_of(function: object, kind: Kind) -> Mark | None:
    mark = getattr(function, f"_vf_{kind}", None)
    return mark if isinstance(mark, Mark) else None


@overload
def reward(func: F, weight: float = 1.0, priority: int = 0) -> F: ...
@overload
def reward(func: None = None, weight: float = 1.0, priority: int = 0) -> Callable[[F], F]: ...
def reward(func: F | None = None, weight: float = 1.0, priority: int = 0) -> F | Callable[[F], F]:
    """A task method that returns a score, or scores by name. It may take `task`, `trace` and
    `runtime`."""
    return _marking("reward", func, Mark(priority, weight))


@overload
def metric(func: F, priority: int = 0) -> F: ...
@overload
def metric(func: None = None, priority: int = 0) -> Callable[[F], F]: ...
def metric(func: F | None = None, priority: int = 0) -> F | Callable[[F], F]:
    """Like a reward, on a task or a harness, but recorded without counting."""
    return _marking("metric", func, Mark(priority))


@overload
def stop(func: F, priority: int = 0) -> F: ...
@overload
def stop(func: None = None, priority: int = 0) -> Callable[[F], F]: ...
def stop(func: F | None = None, priority: int = 0) -> F | Callable[[F], F]:
    """A task method that ends the rollout by returning True. The annotation of its parameter
    (`Trace`, `Request` or `Response`) says when it is asked."""
    return _marking("stop", func, Mark(priority))


@overload
def tool(func: F, name: str | None = None) -> F: ...
@overload
def tool(func: None = None, name: str | None = None) -> Callable[[F], F]: ...
def tool(func: F | None = None, name: str | None = None) -> F | Callable[[F], F]:
    """A toolset method that the model may call. Its docstring is the description."""
    return _marking("tool", func, Mark(name=name))


def marked(owner: object, kind: Kind) -> list[Hook]:
    """The owner's methods of one kind, by falling priority and then by name."""
    cls: type = type(owner)
    return [
        Hook(mark.name or name, getattr(owner, name), mark.priority, mark.weight)
        for name, mark in _marks(cls, kind)
    ]


@cache
def _marks(cls: type, kind: Kind) -> list[tuple[str, Mark]]:
    found = ((name, mark_of(getattr(cls, name, None), kind)) for name in dir(cls))
    return sorted(((n, mark) for n, mark in found if mark), key=lambda pair: -pair[1].priority)


def unbound(function: Callable[..., Any]) -> Callable[..., Any]:
    """What a method's instances have in common: a key for caches."""
    return getattr(function, "__func__", function)


@cache
def _parameter_names(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


async def call_with(function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
    """Call authored code with those of the offered values that it names."""
    wanted = _parameter_names(unbound(function))
    return await call(function, **{name: offered[name] for name in offered if name in wanted})


async def call_all(hooks: list[Hook], offered: Mapping[str, Any]) -> list[Any]:
    """Concurrently. The first failure cancels the rest."""
    if len(hooks) <= 1:
        return [await call_with(hook.function, offered) for hook in hooks]
    async with asyncio.TaskGroup() as group:
        calls = [group.create_task(call_with(hook.function, offered)) for hook in hooks]
    return [finished.result() for finished in calls]
