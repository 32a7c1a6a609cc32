"""Reading the classes that an author named in `Base[...]`."""

from functools import cache
from typing import Any, TypeVar, get_args

T = TypeVar("T")


def declared_type(cls: type, bound: type[T]) -> type[T]:
    """The subclass of `bound` that `cls` or its nearest ancestor names, else `bound`."""
    key: Any = cls, bound
    found: type[T] = _declared_type(*key)
    return found


@cache
def _declared_type(cls: type, bound: type) -> Any:
    for ancestor in cls.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            for argument in get_args(base):
                # A base that is still generic stands for its parameter's default.
                named = getattr(argument, "__default__", argument)
                if isinstance(named, type) and issubclass(named, bound):
                    return named
    return bound
