"""The FILTER language: terms joined by spaces, all of which must hold."""

import operator
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isclose, isfinite

from vf_engine.errors import InputError
from vf_engine.events.names import typed_episode
from vf_engine.read.analysis import fields
from vf_engine.read.analysis.field_types import Test, TextField
from vf_engine.read.analysis.fields import FLAGS, NUMBERS, STATUSES, TEXTS
from vf_engine.read.analysis.scope import Scope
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
_SIGN = re.compile("<=|>=|!=|==|=|<|>")
_UNITS = {"k": 1e3, "M": 1e6, "%": 0.01, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(r"\$?(.*?)(k|M|%|ms|s|m|h)?")


@dataclass(frozen=True)
class Term:
    """Such as `reward<0.5`, `status:failed` or `-retried`."""

    name: str
    sign: str = ""
    value: str = ""
    negated: bool = False

    @property
    def needs_measurements(self) -> bool:
        key = self.name.lower()
        if key in STATUSES or typed_episode(key):
            return False
        return (TEXTS.get(key) or FLAGS.get(key) or fields.number_field(key)).needs_measurements

    def __str__(self) -> str:
        value = shlex.quote(self.value) if self.sign else ""
        return ("-" if self.negated else "") + shlex.quote(self.name) + self.sign + value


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
    if sign and not (colon and name.lower() in TEXTS):
        name, colon, value = body[: sign.start()], sign[0], body[sign.end() :]
    if not name or (colon and not value):
        raise InputError(f"{word} needs {'a value after it' if name else 'a name'}")
    return Term(name, colon, value, negated=body != word)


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
    for term in terms:
        if (flag := FLAGS.get(term.name.lower())) and not flag.is_recorded(scope):
            return f"this run's format doesn't record {flag.needs_record_of}"
    return None


def _test(term: Term, scope: Scope) -> Test:
    if not term.sign:
        return _word_test(term.name, scope)
    if field := TEXTS.get(term.name.lower()):
        return _text_test(field, term, scope)
    return _number_test(term, scope)


def _word_test(name: str, scope: Scope) -> Test:
    """A word alone is a flag, a status, an episode's id, or a number that must be known."""
    key = name.lower()
    if key in FLAGS:
        return FLAGS[key].read(scope)
    if key in STATUSES:
        return TEXTS["status"].match(scope, key)
    if typed_episode(key):
        return TEXTS["id"].match(scope, key)
    if key in TEXTS:
        raise InputError(f"{key} needs a value, as in {key}:…")
    try:
        value = fields.number_field(name).reader(scope)
    except InputError:
        known = [*FLAGS, *TEXTS, *NUMBERS, *fields.measure_names(scope)]
        raise fields.unknown_name(name, known) from None
    return lambda row: value(row) is not None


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
            known = [*TEXTS, *NUMBERS, *fields.measure_names(scope)]
            raise fields.unknown_name(term.name, known) from None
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
        options = [f"{name}:" for name, field in TEXTS.items() if field.applies_to(scope)]
        options += [name for name, field in (FLAGS | NUMBERS).items() if field.applies_to(scope)]
        options += map(shlex.quote, fields.measure_names(scope))
    elif text := TEXTS.get(key):
        values = text.suggest(scope) if text.suggest else text.allowed
        options = [f"{key}:{shlex.quote(value)}" for value in values]
    else:
        return []
    dash = "-" if word.startswith("-") else ""
    return [dash + option for option in options if option.lower().startswith(body)]
