"""An agent's sampling as one line of `key=value` words, and what editing that line changed."""

import json
import shlex
from typing import Any

from vf_engine.errors import InputError
from vf_engine.jsonio import Json


def sampling_line(sampling: Json) -> str:
    """From dotted keys."""
    return " ".join(f"{key}={shlex.quote(_spelled(value))}" for key, value in sampling.items())


def changed_sampling(old: Json, line: str) -> Json:
    """As a config's table, where null stands for a key that was taken out. Raises InputError."""
    try:
        words = [word.partition("=") for word in shlex.split(line)]
    except ValueError:
        raise InputError("a quote is not closed") from None
    if stray := [key for key, equals, _ in words if not (key and equals)]:
        raise InputError(f"expected key=value, not {stray[0]!r}")
    new = {key if key in old else key.replace("-", "_"): _value(text) for key, _, text in words}
    changes: Json = {}
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            *parents, name = key.split(".")
            table = changes
            for parent in parents:
                if not isinstance(table := table.setdefault(parent, {}), dict):
                    raise InputError(f"{parent} is not a table")
            table[name] = new.get(key)
    return changes


def _spelled(value: object) -> str:
    if isinstance(value, str) and value.isprintable() and _value(value) == value:
        return value
    return json.dumps(value, separators=(",", ":"))


def _value(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return {"None": None, "True": True, "False": False}.get(text, text)
