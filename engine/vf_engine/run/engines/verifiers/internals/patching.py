"""The two ways in which we change verifiers, and the versions that allow all our changes."""

from collections.abc import Callable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

TESTED_VERSIONS = ("0.4.0",)
"""Those that the fast path has been compared with."""


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts the decorated function in place of `owner`'s, which it gets as its first argument."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def wrapped(*arguments: Any, **options: Any) -> Any:
            return wrapper(original, *arguments, **options)

        @wraps(original)
        async def awaited(*arguments: Any, **options: Any) -> Any:
            return await wrapper(original, *arguments, **options)

        setattr(owner, name, awaited if iscoroutinefunction(original) else wrapped)

    return replace


class StandIn:
    """A module or an object with a few of its names replaced, for the one user that is given it."""

    def __init__(self, real: Any, **replaced: Any) -> None:
        self._real = real
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)
