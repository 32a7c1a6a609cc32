"""Choosing episodes by a filter's terms, all of which must hold."""

import operator
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from math import isclose, isfinite

from vf_engine.coerce import as_float
from vf_engine.errors import InputError
from vf_engine.events.names import typed_episode
from vf_engine.read.analysis import fields
from vf_engine.read.analysis.content.paths import Scalar, scalar_text
from vf_engine.read.analysis.content.readings import mention
from vf_engine.read.analysis.content_fields import unknown_name
from vf_engine.read.analysis.field_types import (
    FlagField,
    PathField,
    PatternField,
    Test,
    TextField,
)
from vf_engine.read.analysis.fields import FLAGS, NUMBERS, PATTERNS, STATUSES, TEXTS
from vf_engine.read.analysis.labels import Question
from vf_engine.read.analysis.scope import MEASUREMENTS, NOTHING, Needs, Scope
from vf_engine.read.analysis.terms import Term
from vf_engine.read.analysis.text_matching import alternatives
from vf_engine.read.store.rows import Row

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
_UNITS = {"k": 1e3, "M": 1e6, "%": 0.01, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(r"\$?(.*?)(k|M|%|ms|s|m|h)?")


def needs(terms: Iterable[Term]) -> Needs:
    """What must be met before `select`. Raises InputError for a bad pattern."""
    return reduce(operator.or_, map(_needs, terms), NOTHING)


def _needs(term: Term) -> Needs:
    if not term.sign and (term.name.lower() in STATUSES or typed_episode(term.name.lower())):
        return NOTHING
    field = fields.field_named(term.name)
    if isinstance(field, PatternField) and term.sign:
        return Needs.of(mention(field.place, term.pattern))
    if isinstance(field, FlagField) and term.sign:
        return MEASUREMENTS
    if isinstance(field, TextField) and field.needs_to_match and term.sign:
        return field.needs_to_match(term.value)
    return field.needs


def select(rows: Sequence[Row], terms: Iterable[Term], scope: Scope) -> Sequence[Row]:
    """A value that isn't known passes no comparison. Raises InputError."""
    for term in terms:
        test = _test(term, scope)
        rows = [row for row in rows if not test(row)] if term.negated else [*filter(test, rows)]
    return rows


def test_of(terms: Iterable[Term], scope: Scope) -> Callable[[Row], bool]:
    """As `select`, for one row at a time. Raises InputError."""
    tests = [(_test(term, scope), term.negated) for term in terms]
    return lambda row: all(bool(test(row)) != negated for test, negated in tests)


def blind_spot(terms: Sequence[Term], scope: Scope) -> str | None:
    """Why a result may not say what the user takes it to."""
    for term in terms:
        # Only a metric can be compared under the name of a flag or a status.
        is_metric = term.sign and term.name.lower() in (*FLAGS, *STATUSES)
        if not is_metric and (said := fields.namesake(term.name, scope)):
            return said
    return unrecorded(terms, scope)


def unrecorded(terms: Iterable[Term], scope: Scope) -> str | None:
    """Why no episode of this run can be known to pass."""
    for term in terms:
        if (flag := FLAGS.get(term.name.lower())) and not (term.sign or flag.is_recorded(scope)):
            return f"this run's format doesn't record {flag.needs_record_of}"
    return None


def _test(term: Term, scope: Scope) -> Test:
    if not term.sign:
        return _word_test(term.name, scope)
    field = fields.field_named(term.name)
    if isinstance(field, PatternField):
        if term.sign != ":":
            raise InputError(f"{field.name} takes a pattern; write {field.name}:{term.value}")
        return scope.contents.values(mention(field.place, term.pattern)).__contains__
    if isinstance(field, TextField):
        return _text_test(field, term, scope)
    if isinstance(field, PathField):
        return _path_test(field, term, scope)
    return _number_test(term, scope)


def _word_test(name: str, scope: Scope) -> Test:
    """A word alone is a flag, a status, an episode's id, or a field that must have a value."""
    key, field = name.lower(), fields.field_named(name)
    if isinstance(field, FlagField | PathField):
        return field.read(scope)
    if key in STATUSES:
        return TEXTS["status"].match(scope, key)
    if typed_episode(key):
        return TEXTS["id"].match(scope, key)
    if isinstance(field, TextField) and field.stands_alone:
        return field.all_values(scope)
    if isinstance(field, TextField | PatternField):
        raise InputError(f"{key} needs a value, as in {key}:…")
    try:
        value = fields.number_field(name).reader(scope)
    except InputError:
        known = [*FLAGS, *TEXTS, *NUMBERS, *fields.measure_names(scope)]
        raise unknown_name(name, known) from None
    return lambda row: value(row) is not None


def _path_test(field: PathField, term: Term, scope: Scope) -> Test:
    values, holds = field.read(scope), _value_test(term)
    if term.name.lower().startswith("label.") and term.form != "regex":
        _check_answer(scope.labels.sets[term.name.partition(".")[2]].question, term)
    if term.sign == "!=":
        return lambda row: (found := values(row)) and not any(map(holds, found))
    return lambda row: any(map(holds, values(row)))


def _check_answer(question: Question, term: Term) -> None:
    if question.choices and any(question.parse(each) is None for each in term.value.split(",")):
        raise InputError(
            f"{term.name} is one of {', '.join(question.choices)}, not {term.value!r}; "
            f"-{term.name} finds those with no answer"
        )


def _value_test(term: Term) -> Callable[[Scalar], object]:
    """For `!=`, the test of being equal."""
    if term.form == "regex":
        pattern = term.pattern
        return lambda value: pattern.search(scalar_text(value))
    if term.sign[0] in "<>":
        holds, limit = _COMPARISONS[term.sign], _amount(term, term.value)
        return lambda value: (number := as_float(value)) is not None and holds(number, limit)
    wanted = alternatives(term.value) if term.sign == ":" else {term.value.lower()}
    numbers = set(map(as_float, wanted))
    return lambda value: (
        scalar_text(value).lower() in wanted or (type(value) is not str and value in numbers)
    )


def _text_test(field: TextField, term: Term, scope: Scope) -> Test:
    if term.sign not in (":", "=", "==", "!="):
        raise InputError(f"{field.name} is not a number; write {field.name}:{term.value}")
    if field.allowed and (odd := set(term.value.lower().split(",")) - set(field.allowed)):
        raise InputError(f"{field.name} is one of {', '.join(field.allowed)}, not {odd.pop()!r}")
    match = field.match_exactly if field.match_exactly and term.sign != ":" else field.match
    test = match(scope, term.value)
    return (lambda row: not test(row)) if term.sign == "!=" else test


def _amount(term: Term, text: str) -> float:
    match = _AMOUNT.fullmatch(text)
    with suppress(ValueError):
        if match and isfinite(amount := float(match[1]) * _UNITS.get(match[2], 1)):
            return amount
    raise InputError(f"{term.name}{term.sign} needs a number, not {text!r}")


def _number_test(term: Term, scope: Scope) -> Test:
    holds = _COMPARISONS[term.sign]
    if term.name.lower() not in NUMBERS:
        try:
            values = fields.measure_values(term.name, scope)
        except InputError:
            known = [
                *TEXTS,
                *PATTERNS,
                *NUMBERS,
                *fields.measure_names(scope),
                *fields.path_names(scope),
            ]
            raise unknown_name(term.name, known) from None
        limit = _amount(term, term.value)
        return lambda row: [value for value in values(row) if holds(value, limit)]
    value = fields.number_field(term.name).reader(scope)
    if term.sign == ":" and "," in term.value:
        amounts = {_amount(term, part) for part in term.value.split(",")}
        return lambda row: value(row) in amounts
    limit = _amount(term, term.value)
    return lambda row: (amount := value(row)) is not None and holds(amount, limit)


def completions(word: str, scope: Scope) -> list[str]:
    """What the word being typed could become."""
    body = word.removeprefix("-").lower()
    key, colon, _ = body.partition(":")
    if not colon:
        takes_text = {**TEXTS, **PATTERNS, "name": fields.field_named("name")}
        options = [f"{name}:" for name, field in takes_text.items() if field.applies_to(scope)]
        options += [name for name, field in (FLAGS | NUMBERS).items() if field.applies_to(scope)]
        options += map(shlex.quote, fields.measure_names(scope))
        if body.startswith(("d", "i", "l")):
            options += map(shlex.quote, fields.path_names(scope))
    elif key.startswith("label.") and (labels := scope.labels.sets.get(key.partition(".")[2])):
        options = [f"{key}:{shlex.quote(choice)}" for choice in labels.question.choices or ()]
    elif text := TEXTS.get(key):
        values = text.suggest(scope) if text.suggest else text.allowed
        options = [f"{key}:{shlex.quote(value)}" for value in values]
    else:
        return []
    dash = "-" if word.startswith("-") else ""
    return [dash + option for option in options if option.lower().startswith(body)]
