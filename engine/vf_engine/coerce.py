"""Reading values that their writer may have left out, or given another type."""

from contextlib import suppress
from typing import Any

from vf_engine import jsonio
from vf_engine.jsonio import Json

LARGEST = 1e100
"""Past this a number counts as infinite, so that sums and squares can't overflow."""


def as_dict(value: Any) -> Json:
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    return value if type(value) is list else []


def as_dicts(value: Any) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def as_text(value: Any) -> str:
    return value if type(value) is str else "" if value is None else jsonio.inline(value)


def as_float(value: Any) -> float | None:
    if type(value) is float:
        return value if -LARGEST < value < LARGEST else None
    if type(value) is str:
        with suppress(ValueError):
            return as_float(float(value))
    return float(value) if isinstance(value, int) and abs(value) < LARGEST else None


def as_int(value: Any) -> int | None:
    if type(value) is int:
        return value
    return None if (amount := as_float(value)) is None else int(amount)
