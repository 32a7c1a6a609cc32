"""The FILTER language: terms joined by spaces, all of which must hold."""

import operator
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from math import isclose, isfinite
from typing import get_args

from vf_engine.errors import InputError
from vf_engine.events.names import typed_episode
from vf_engine.events.records import Status
from vf_engine.read.analysis.fields import (
    FIELDS,
    Scope,
    field,
    measured,
    needs_measurements,
    unknown_name,
)
from vf_engine.read.analysis.groups import VERDICTS, groups_of
from vf_engine.read.store.rows import Row

Test = Callable[[Row], object]
STATUSES: tuple[str, ...] = get_args(Status)

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": lambda a, b: not isclose(a, b, rel_tol=1e-12),
    "==": lambda a, b: isclose(a, b, rel_tol=1e-12),
    "=": lambda a, b: isclose(a, b, rel_tol=1e-12),
    "<": operator.lt,
    ">": operator.gt,
    ":": lambda a, b: isclose(a, b, rel_tol=1e-12),
}
_SIGN = re.compile("<=|>=|!=|==|=|<|>")
_UNITS = {"k": 1e3, "M": 1e6, "%": 0.01, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(r"\$?(.*?)(k|M|%|ms|s|m|h)?")
_VARIABLE = re.compile(r"\b(?:[0-9a-f-]{12,}|\d+\.\d+|\d{4,}|\d{1,2})\b|0x[0-9a-f]+|(?<=_)\w{16,}")
_CAUSE_CHARS = 100

_FLAGS: dict[str, Callable[[Scope], Test]] = {
    "retried": lambda _: lambda row: row.tally.retries,
    "truncated": lambda _: lambda row: row.truncated,
    "compacted": lambda _: lambda row: row.tally.compactions,
    "remarked": lambda _: lambda row: row.tally.remarks,
    "scored": lambda _: lambda row: row.score is not None,
    "starred": lambda scope: scope.notes.is_starred,
    "noted": lambda scope: scope.notes.text,
}
_TOPICS = {"retried": "retries", "truncated": "truncation", "compacted": "compactions"}
_KEYS = ("status", "stop", "agent", "error", "cause", "group", "env", "kind", "note", "id")


@lru_cache(maxsize=4096)
def cause_of(error: str) -> str:
    """An error without its ids and counts, so that like ones fall together. Statuses stay."""
    words = "".join(char if char.isprintable() else " " for char in _VARIABLE.sub("#", error))
    return " ".join(words.split())[:_CAUSE_CHARS]


@dataclass(frozen=True)
class Term:
    name: str
    sign: str = ""
    value: str = ""
    negated: bool = False

    @property
    def needs_measurements(self) -> bool:
        key = self.name.lower()
        if key in (*_KEYS, *_FLAGS, *STATUSES) or typed_episode(key):
            return key in ("agent", "error")
        return needs_measurements(key)

    def __str__(self) -> str:
        value = shlex.quote(self.value) if self.sign else ""
        return "-" * self.negated + shlex.quote(self.name) + self.sign + value


def parse(text: str) -> list[Term]:
    """Raises InputError."""
    try:
        typed = shlex.split(text)
    except ValueError:
        raise InputError("a quote is not closed") from None
    words: list[str] = []
    for word in typed:
        # People type `reward < 0.5` as readily as `reward<0.5`.
        if words and (_SIGN.match(word) or words[-1].endswith(("<", ">", "=", ":"))):
            words[-1] += word
        else:
            words.append(word)
    return [_term(word) for word in words]


def _term(word: str) -> Term:
    body = word.removeprefix("-")
    name, colon, value = body.partition(":")
    sign = _SIGN.search(body)
    if sign and not (colon and name.lower() in _KEYS):
        name, colon, value = body[: sign.start()], sign[0], body[sign.end() :]
    if not name or (colon and not value):
        raise InputError(f"{word} needs {'a value after it' if name else 'a name'}")
    return Term(name, colon, value, body != word)


def spelled(terms: Iterable[Term]) -> str:
    return " ".join(map(str, terms))


def select(rows: Sequence[Row], terms: Iterable[Term], scope: Scope) -> Sequence[Row]:
    """A value that isn't known passes no comparison. Raises InputError."""
    for term in terms:
        test = _test(term, scope)
        rows = [row for row in rows if not test(row)] if term.negated else [*filter(test, rows)]
    return rows


def blind_spot(terms: Iterable[Term], scope: Scope) -> str | None:
    """Why an empty result may say nothing about the run."""
    topics = (_TOPICS.get(term.name.lower()) for term in terms)
    topic = next((topic for topic in topics if topic in scope.store.capabilities.missing), None)
    return topic and f"this run's format doesn't record {topic}"


def _test(term: Term, scope: Scope) -> Test:
    key = term.name.lower()
    if not term.sign:
        return _bare(term.name, scope)
    if key not in _KEYS:
        return _comparison(term, scope)
    if term.sign not in (":", "=", "==", "!="):
        raise InputError(f"{key} is not a number; write {key}:{term.value}")
    test = _keyed(key, term, scope)
    return (lambda row: not test(row)) if term.sign == "!=" else test


def _bare(name: str, scope: Scope) -> Test:
    key = name.lower()
    if key in _FLAGS:
        return _FLAGS[key](scope)
    if key in STATUSES or typed_episode(key):
        return _keyed("status" if key in STATUSES else "id", Term("", ":", key), scope)
    if key in _KEYS:
        raise InputError(f"{key} needs a value, as in {key}:…")
    try:
        value = field(name, scope)
    except InputError:
        raise unknown_name(name, [*_FLAGS, *_KEYS, *FIELDS, *scope.measure_names()]) from None
    return lambda row: value(row) is not None


def _amount(term: Term, text: str) -> float:
    match = _AMOUNT.fullmatch(text)
    with suppress(ValueError):
        if match and isfinite(amount := float(match[1]) * _UNITS.get(match[2], 1)):
            return amount
    raise InputError(f"{term.name}{term.sign} needs a number, not {text!r}")


def _comparison(term: Term, scope: Scope) -> Test:
    holds = _COMPARISONS[term.sign]
    if term.name.lower() not in FIELDS:
        try:
            values = measured(term.name, scope)
        except InputError:
            raise unknown_name(term.name, [*_KEYS, *FIELDS, *scope.measure_names()]) from None
        limit = _amount(term, term.value)
        return lambda row: [value for value in values(row) if holds(value, limit)]
    value = field(term.name, scope)
    if term.sign == ":" and "," in term.value:
        amounts = {_amount(term, part) for part in term.value.split(",")}
        return lambda row: value(row) in amounts
    limit = _amount(term, term.value)
    return lambda row: (amount := value(row)) is not None and holds(amount, limit)


def _keyed(key: str, term: Term, scope: Scope) -> Test:
    text = term.value.lower()
    wanted = {text, *text.split(",")}
    allowed = {"status": STATUSES, "group": (*VERDICTS, "flat"), "kind": ("train", "eval")}
    if key in allowed and (odd := set(text.split(",")) - {*allowed[key]}):
        raise InputError(f"{key} is one of {', '.join(allowed[key])}, not {odd.pop()!r}")
    match key:
        case "status":
            return lambda row: row.status in wanted or row.standing in wanted
        case "stop":
            return lambda row: [stop for stop in row.stops if stop.lower() in wanted]
        case "agent" | "error":
            shapes = {
                shape
                for shape in scope.shapes
                if wanted & {*map(str.lower, shape.agents if key == "agent" else shape.errors)}
            }
            return lambda row: row.measurements and row.measurements.shape in shapes
        case "cause" if term.sign == ":":
            return lambda row: row.error and text in row.error.lower()
        case "cause":
            return lambda row: row.standing == "failed" and cause_of(row.error or "?") == term.value
        case "note":
            return lambda row: text in scope.notes.text(row).lower()
        case "env" | "kind":
            place = key == "kind"
            own = (scope.store.started.env, "eval")
            return lambda row: str((row.cohort or own)[place]).lower() in wanted
        case "group":
            wanted |= {"all-pass", "all-fail"} if "flat" in wanted else set()
            groups = groups_of(scope.store.rows)
            return {r for g in groups if g.verdict in wanted for r in g.rows}.__contains__
    ids = {*map(typed_episode, text.split(","))}
    if None in ids:
        raise InputError(f"an id looks like t17r0, 17.0 or 17, not {term.value!r}")
    return lambda row: (row.task, row.rollout) in ids or (row.task, None) in ids


def completions(word: str, scope: Scope) -> list[str]:
    """What the word being typed could become."""
    store, dash = scope.store, "-" * word.startswith("-")
    key, colon, _ = (body := word.removeprefix("-").lower()).partition(":")
    values: dict[str, Iterable[str]] = {
        "status": STATUSES,
        "stop": +store.totals.stops,
        "agent": sorted({agent for shape in scope.shapes for agent in shape.agents}),
        "error": sorted({error for shape in scope.shapes for error in shape.errors}),
        "group": ("flat", *VERDICTS),
        "env": dict.fromkeys(cohort.env for cohort in store.cohorts),
        "kind": ("train", "eval"),
    }
    if colon:
        options = [f"{key}:{shlex.quote(value)}" for value in values.get(key, ())]
    else:
        hidden = () if store.cohorts else ("env:", "kind:", "step")
        options = [*(f"{name}:" for name in _KEYS), *_FLAGS, *FIELDS]
        options = [each for each in options if each not in hidden]
        options += map(shlex.quote, scope.measure_names())
    return [dash + option for option in options if option.lower().startswith(body)]
