"""How an analysis hands over its result: in steps that can pause, and as JSON."""

from collections.abc import Generator
from typing import TypeVar

import msgspec

from vf_engine.jsonio import Json

T = TypeVar("T")
Steps = Generator[None, None, T]
"""Work that yields wherever a screen may pause it, and returns its result."""


def finish(steps: Steps[T]) -> T:
    """Without pausing."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result


def as_json(result: msgspec.Struct) -> Json:
    """A result's attributes are the keys that users' scripts read, in the same order."""
    data: Json = msgspec.to_builtins(result)
    return data
