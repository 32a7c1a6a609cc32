"""Reading values that their writer may have left out, or given another type."""

from contextlib import suppress
from typing import Any

from vf_engine import jsonio
from vf_engine.jsonio import Json

LARGEST = 1e100
"""Past this a number counts as infinite, so that sums and squares can't overflow."""


def table(value: Any) -> Json:
    return value if type(value) is dict else {}


def tables(value: Any) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def text(value: Any) -> str:
    return value if type(value) is str else "" if value is None else jsonio.inline(value)


def number(value: Any) -> float | None:
    if type(value) is float:
        return value if -LARGEST < value < LARGEST else None
    if type(value) is str:
        with suppress(ValueError):
            return number(float(value))
    return float(value) if isinstance(value, int) and abs(value) < LARGEST else None


def whole(value: Any) -> int | None:
    if type(value) is int:
        return value
    return None if (amount := number(value)) is None else int(amount)
