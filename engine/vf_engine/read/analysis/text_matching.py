"""How each text field tests a row against what the user typed after its name."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from vf_engine.errors import InputError
from vf_engine.events.names import typed_episode
from vf_engine.read.analysis.field_types import Test
from vf_engine.read.analysis.groups import groups_of
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.store.measurements import Shape
from vf_engine.read.store.rows import Row

_VARIABLE = re.compile(
    r"\b(?:[0-9a-f-]{12,}|\d+\.\d+|\d{4,}|\d{1,2})\b|0x[0-9a-f]+|(?<=_)\w{16,}"
    r"|(?<=line |char )\d+|(?<=column )\d+"
)
_CAUSE_CHARS = 100


@lru_cache(maxsize=4096)
def cause_of(error: str) -> str:
    """An error without its ids and counts, so that like ones fall together. Statuses stay."""
    words = "".join(char if char.isprintable() else " " for char in _VARIABLE.sub("#", error))
    return " ".join(words.split())[:_CAUSE_CHARS]


def alternatives(typed: str) -> set[str]:
    """Commas part values, but a value may also hold one."""
    return {typed.lower(), *typed.lower().split(",")}


def status(_scope: Scope, typed: str) -> Test:
    wanted = alternatives(typed)
    return lambda row: row.status in wanted or row.standing in wanted


def stop(_scope: Scope, typed: str) -> Test:
    wanted = alternatives(typed)
    return lambda row: [name for name in row.stops if name.lower() in wanted]


def agent(scope: Scope, typed: str) -> Test:
    return _named_in_shape(scope, typed, lambda shape: shape.agents)


def error(scope: Scope, typed: str) -> Test:
    return _named_in_shape(scope, typed, lambda shape: shape.errors)


def _named_in_shape(scope: Scope, typed: str, names: Callable[[Shape], Iterable[str]]) -> Test:
    wanted = alternatives(typed)
    shapes = {shape for shape in scope.shapes if wanted & set(map(str.lower, names(shape)))}
    return lambda row: row.measurements is not None and row.measurements.shape in shapes


def part_of_cause(_scope: Scope, typed: str) -> Test:
    wanted = typed.lower()
    return lambda row: row.error is not None and wanted in row.error.lower()


def whole_cause(_scope: Scope, typed: str) -> Test:
    return lambda row: cause(row) == typed


def verdict(scope: Scope, typed: str) -> Test:
    wanted = alternatives(typed)
    if "flat" in wanted:
        wanted |= {"all-pass", "all-fail"}
    groups = groups_of(scope.store.rows)
    return {row for group in groups if group.verdict in wanted for row in group.rows}.__contains__


def verdicts(scope: Scope) -> Callable[[Row], str | None]:
    groups = groups_of(scope.store.rows)
    return {row: group.verdict for group in groups for row in group.rows}.get


def cause(row: Row) -> str | None:
    return cause_of(row.error or "?") if row.standing == "failed" else None


def env(scope: Scope, typed: str) -> Test:
    wanted, own = alternatives(typed), scope.store.started.env
    return lambda row: (row.cohort.env if row.cohort else own).lower() in wanted


def kind(_scope: Scope, typed: str) -> Test:
    wanted = alternatives(typed)
    return lambda row: (row.cohort.kind if row.cohort else "eval").lower() in wanted


def note(scope: Scope, typed: str) -> Test:
    wanted = typed.lower()
    return lambda row: wanted in scope.notes.text(row).lower()


def episode_id(_scope: Scope, typed: str) -> Test:
    ids = set(map(typed_episode, typed.lower().split(",")))
    if None in ids:
        raise InputError(f"an id looks like t17r0, 17.0 or 17, not {typed!r}")
    return lambda row: (row.task, row.rollout) in ids or (row.task, None) in ids
