"""The values at a dotted path in a task's data or a trace's `info`."""

from typing import Any

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_float
from vf_engine.jsonio import Json

Scalar = str | float | bool
_LONGEST_LIST = 50


def values_at(tree: Any, path: str) -> tuple[Scalar, ...]:
    """A list gives each of its members, and a table its JSON."""
    if type(tree) is list:
        first, _, rest = path.partition(".")
        if first.isdecimal():
            return values_at(tree[int(first)], rest) if int(first) < len(tree) else ()
        return tuple(value for member in tree for value in values_at(member, path))
    if not path:
        if type(tree) is dict:
            return (jsonio.inline(tree),)
        is_unknown = tree is None or (type(tree) is float and as_float(tree) is None)
        return () if is_unknown else (tree,)
    # A key may itself hold dots.
    for key, member in as_dict(tree).items():
        if f"{path}.".startswith(f"{key}.") and (found := values_at(member, path[len(key) + 1 :])):
            return found
    return ()


def task_values(data: Json | None, path: str) -> tuple[Scalar, ...]:
    """A task file's other columns, and verifiers 0.1's, are under `info`, which can be left out."""
    return values_at(data, path) or values_at(as_dict(data).get("info"), path)


def paths_in(tree: Json) -> list[str]:
    """Those that lead to a plain value, or to a short list of them."""
    return [
        path
        for path, value in jsonio.dotted(tree).items()
        if type(value) is not list
        or (len(value) <= _LONGEST_LIST and not any(type(each) in (dict, list) for each in value))
    ]


def scalar_text(value: Scalar) -> str:
    """As it would be typed."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
