"""The kinds of field: numbers, flags, texts, patterns and paths. fields.py lists the fields."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from vf_engine.errors import InputError
from vf_engine.read.analysis.content.paths import Scalar
from vf_engine.read.analysis.content.texts import Place
from vf_engine.read.analysis.scope import NOTHING, Needs, Scope
from vf_engine.read.store.rows import Row

ReadNumber = Callable[[Row], float | None]
Test = Callable[[Row], object]
"""A row passes if the result is true."""


def unknown(_row: Row) -> None:
    return None


@dataclass(frozen=True)
class Field:
    """Something that an episode has. Its functions take a scope once, and give a function of a
    row, which may then be called 100,000 times."""

    name: str
    meaning: str
    _: KW_ONLY
    needs: Needs = NOTHING
    """It has no value until those passes over the run are made."""
    needs_record_of: Literal["turns", "retries", "compactions", "truncation"] | None = None
    needs_live_run: bool = False
    needs_training_run: bool = False
    needs_parent: bool = False
    """Only a replay, a rescore or a fork has it."""
    csv_column: int | None = None
    """Its place in the CSV export, if it has one."""

    def is_recorded(self, scope: Scope) -> bool:
        return self.needs_record_of not in scope.store.capabilities.missing

    def applies_to(self, scope: Scope) -> bool:
        if self.needs_parent:
            return scope.store.started.derivation is not None
        return bool(scope.store.cohorts) or not self.needs_training_run


@dataclass(frozen=True)
class NumberField(Field):
    """Filtered as in `turns>10`. Any of them can be sorted by, shown and compared."""

    read: Callable[[Scope], ReadNumber]
    _: KW_ONLY
    unit: Literal["score", "seconds", "amount"] = "amount"
    lowest_first: bool = False
    is_compared: bool = False
    """The compare screen offers it."""

    @property
    def is_score(self) -> bool:
        """Unlike an amount such as tokens or seconds, a score has a greatest value."""
        return self.unit == "score"

    def reader(self, scope: Scope) -> ReadNumber:
        """Raises InputError for a measure that the run doesn't have."""
        return self.read(scope) if self.is_recorded(scope) else unknown

    def reader_if_any(self, scope: Scope) -> ReadNumber:
        """For runs that are compared, of which some may have no such measure."""
        try:
            return self.reader(scope)
        except InputError:
            return unknown


@dataclass(frozen=True)
class FlagField(Field):
    """Filtered by its name alone, as in `retried`."""

    read: Callable[[Scope], Callable[[Row], bool | None]]

    def reader(self, scope: Scope) -> Callable[[Row], bool | None]:
        return self.read(scope) if self.is_recorded(scope) else unknown


@dataclass(frozen=True)
class TextField(Field):
    """Filtered as in `stop:max_turns`."""

    match: Callable[[Scope, str], Test]
    _: KW_ONLY
    match_exactly: Callable[[Scope, str], Test] | None = None
    """For `=` and `!=`, where they are stricter than `:`."""
    reader: Callable[[Scope], Callable[[Row], str | None]] = lambda _: unknown
    """Its text in a table."""
    values: Callable[[Scope], Callable[[Row], Iterable[str]]] | None = None
    """Where an episode may have several."""
    stands_alone: bool = False
    """Its name alone is a term, which holds if it has a value."""
    needs_to_match: Callable[[str], Needs] | None = None
    """Where testing for one value takes less than knowing them all."""
    allowed: tuple[str, ...] = ()
    """Every value that it can have, where those are fixed."""
    suggest: Callable[[Scope], Iterable[str]] | None = None
    """The values to complete with, if not the allowed ones."""

    def all_values(self, scope: Scope) -> Callable[[Row], tuple[str, ...]]:
        if self.values:
            several = self.values(scope)
            return lambda row: tuple(dict.fromkeys(several(row)))
        one = self.reader(scope)
        return lambda row: (text,) if (text := one(row)) else ()


@dataclass(frozen=True)
class PatternField(Field):
    """Filtered as in `said:"give up"`."""

    place: Place


@dataclass(frozen=True)
class PathField(Field):
    """A number, a text or several, as the run has it: `data.level:hard`, `label.steps>3`."""

    read: Callable[[Scope], Callable[[Row], tuple[Scalar, ...]]]
    """Raises InputError if no episode has it."""
