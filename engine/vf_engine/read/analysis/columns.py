"""Any field, or any filter, as a column: to show, to sort by, or to group by."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.content.paths import Scalar, scalar_text
from vf_engine.read.analysis.field_types import (
    Field,
    FlagField,
    NumberField,
    PathField,
    TextField,
)
from vf_engine.read.analysis.fields import STATUSES, field_named, number_field
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import Needs, Scope, spellings
from vf_engine.read.analysis.terms import Term, parse
from vf_engine.read.store.rows import Row

Values = tuple[Scalar, ...]
"""None of them is unknown. An episode may have several, as with the tools that it called."""
_ROWS_A_STEP = 10_000


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    term: Term
    field: Field | None
    """None where the column is whether the term holds."""

    @classmethod
    def named(cls, name: str) -> "Column":
        """What isn't one term is taken for the name of a metric, which may hold anything."""
        term = Term(name)
        with suppress(InputError, ValueError):
            (term,) = parse(name)
        field = field_named(term.name)
        has_values = isinstance(field, NumberField | FlagField | TextField | PathField)
        is_test = term.sign or term.negated or term.name.lower() in STATUSES or not has_values
        return cls(name, term, None if is_test else field)

    @property
    def needs(self) -> Needs:
        """Raises InputError."""
        return filters.needs([self.term])

    @property
    def problem(self) -> str | None:
        """Why no run could have it."""
        try:
            _ = self.needs
        except InputError as error:
            return str(error)
        return None

    @property
    def number(self) -> NumberField | None:
        return self.field if isinstance(self.field, NumberField) else None

    @property
    def is_lowest_first(self) -> bool:
        if self.number:
            return self.number.lowest_first
        return isinstance(self.field, TextField | PathField)

    def reader(self, scope: Scope) -> Callable[[Row], Values]:
        """Raises InputError."""
        field = self.field
        if (
            field is None
            and self.needs.measurements
            and any(self.name in spellings(each) for each in scope.measures)
        ):
            field = number_field(self.name)
        if isinstance(field, TextField):
            return field.all_values(scope)
        if isinstance(field, PathField):
            return field.read(scope)
        if isinstance(field, NumberField | FlagField):
            one = field.reader(scope)
            return lambda row: () if (value := one(row)) is None else (value,)
        passing = set(filters.select(scope.store.rows, [self.term], scope))
        return lambda row: (row in passing,)

    def filter_for(self, value: Scalar | None) -> str | None:
        """That which finds the episodes with this value, where one can."""
        term, field = self.term, self.field
        if field is None or isinstance(field, FlagField):
            negated = term.negated == bool(value)
            own = Term(term.name, term.sign, term.value, negated, term.form)
            return None if value is None else str(own)
        if value is None:
            needs_value = isinstance(field, TextField) and not field.stands_alone
            return None if needs_value else str(Term(term.name, negated=True))
        return str(Term(term.name, "=", scalar_text(value))) if value != "" else None


def cell_value(values: Values) -> Scalar | list[Scalar] | None:
    """For JSON."""
    return list(values) if len(values) > 1 else values[0] if values else None


def _order(values: Values) -> list[tuple[bool, Scalar]]:
    """Numbers come before texts."""
    return [(isinstance(value, str), value) for value in values]


def sorted_rows(
    rows: Sequence[Row], column: Column, scope: Scope, *, descending: bool
) -> list[Row]:
    """Those with no value come last, either way. Raises InputError."""
    keys: list[object]
    if column.name == "status":
        keys = [(row.status, row.error or "", row.stops) for row in rows]
    elif column.number:
        keys = list(map(column.number.reader(scope), rows))
    else:
        keys = [_order(values) or None for values in map(column.reader(scope), rows)]
    known = [place for place, key in enumerate(keys) if key is not None]
    known.sort(key=keys.__getitem__, reverse=descending)  # type: ignore[arg-type]
    rest = [row for row, key in zip(rows, keys, strict=True) if key is None]
    return [rows[place] for place in known] + rest


class ValueGroup(Struct, frozen=True):
    """The finished episodes that have one value."""

    value: Scalar | None
    episodes: int
    scored: int
    reward: float | None
    filter: str | None


def group_by(rows: Sequence[Row], column: Column, scope: Scope) -> Steps[list[ValueGroup]]:
    """Numbers in order, and other values commonest first. An episode with several values counts
    under each. Raises InputError."""
    read = column.reader(scope)
    groups: dict[tuple[bool, Scalar | None], list[Row]] = defaultdict(list)
    for place, row in enumerate(rows, 1):
        if row.is_finished:
            # True would otherwise be the same key as 1.
            for key in {(type(value) is bool, value) for value in read(row) or [None]}:
                groups[key].append(row)
        if not place % _ROWS_A_STEP:
            yield
    figures = []
    for (_, value), some in groups.items():
        scores = [score for row in some if (score := row.score) is not None]
        filter = column.filter_for(value)
        figures.append(ValueGroup(value, len(some), len(scores), mean(scores), filter))
        yield
    return sorted(figures, key=_listed_order)


def _listed_order(group: ValueGroup) -> tuple[int, float, str]:
    value = group.value
    if value is None:
        return 2, 0, ""
    if isinstance(value, str | bool):
        return 1, -group.episodes, str(value)
    return 0, value, ""
