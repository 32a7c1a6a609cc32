"""What can be a curve: any field, any filter's share, and the share of groups with no variance."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.columns import Column
from vf_engine.read.analysis.content.paths import scalar_text
from vf_engine.read.analysis.curves.axis import Bins
from vf_engine.read.analysis.field_types import FlagField, PathField, TextField
from vf_engine.read.analysis.scope import Needs, Scope
from vf_engine.read.analysis.terms import Term, parse
from vf_engine.read.store.rows import Row

NO_VARIANCE = "no_variance"
DEFAULT_CURVES = ("reward", "output_tokens", "truncated", "failed", NO_VARIANCE)
Unit = Literal["score", "seconds", "amount", "share"]


@dataclass(slots=True)
class Sums:
    """Of one bin: what its mean, or its shares, are worked out from."""

    count: int
    totals: dict[str, float]
    """Under "" for a number or a filter, and under each of its values for a text."""
    is_share: bool = False


Summarise = Callable[[Sequence[Row]], Sums]


@dataclass(frozen=True)
class Curve:
    name: str
    terms: Sequence[Term]
    column: Column | None
    """None for the share of a filter."""

    @classmethod
    def named(cls, name: str) -> "Curve":
        """Raises InputError."""
        if name == NO_VARIANCE:
            return cls(name, [Term("group", ":", "flat")], None)
        if not (terms := parse(name)):
            raise InputError("a curve needs a field, a filter or a metric's name")
        column = Column.named(name) if len(terms) == 1 else None
        return cls(name, terms, column if column and column.field else None)

    @property
    def needs(self) -> Needs:
        return filters.needs(self.terms)

    @property
    def unit(self) -> Unit:
        """Unless its values turn out to be shares."""
        return self.column.number.unit if self.column and self.column.number else "score"

    @property
    def is_filter(self) -> bool:
        """Whether its terms find the episodes that it counts."""
        return self.column is None or isinstance(self.column.field, FlagField)

    def summariser(self, scope: Scope, bins: Bins) -> Summarise:
        """Raises InputError."""
        column = self.column
        if self.name == NO_VARIANCE:
            return lambda rows: _flat_groups(bins, rows)
        if self.name == "reward":
            # As everywhere, it is of the episodes that succeeded.
            return lambda rows: _mean([row.score for row in rows])
        if column is None:
            if filters.unrecorded(self.terms, scope):
                return lambda _rows: Sums(0, {})
            passes = filters.test_of(self.terms, scope)
            return lambda rows: Sums(len(rows), {"": sum(map(passes, rows))}, is_share=True)
        if isinstance(column.field, TextField | PathField):
            read, is_text = column.reader(scope), isinstance(column.field, TextField)
            return lambda rows: _by_value([*map(read, rows)], counts_all=is_text)
        if isinstance(column.field, FlagField):
            flag = column.field.reader(scope)
            return lambda rows: _mean([*map(flag, rows)], is_share=True)
        assert column.number is not None
        number = column.number.reader(scope)
        return lambda rows: _mean([*map(number, rows)])


def _mean(values: Sequence[float | None], *, is_share: bool = False) -> Sums:
    known = [value for value in values if value is not None]
    return Sums(len(known), {"": sum(known)}, is_share)


def _flat_groups(bins: Bins, rows: Sequence[Row]) -> Sums:
    verdicts = [group.verdict for group in bins.groups_ending_in(rows)]
    return _mean([each != "mixed" for each in verdicts if each != "single"], is_share=True)


def _by_value(values: list[tuple[str | float | bool, ...]], *, counts_all: bool) -> Sums:
    """An episode that called no tool counts among all. One with no label is unknown."""
    known = values if counts_all else [some for some in values if some]
    every = [value for some in known for value in some]
    if every and all(type(value) in (int, float) for value in every):
        return _mean([float(value) for value in every])
    counts = Counter(scalar_text(value) for some in known for value in set(some))
    return Sums(len(known), dict(counts), is_share=True)
