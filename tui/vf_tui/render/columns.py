"""The values of any field as text, and a table of the episodes that have each."""

from collections.abc import Sequence

from vf_engine.read.analysis.columns import Column, ValueGroup, Values
from vf_engine.read.analysis.content.paths import Scalar
from vf_tui.render.lines import Line, sized, width_of
from vf_tui.render.numbers import UNKNOWN, duration, score

_FIGURE_CELLS = 35
_MEASURED = 2000


def cell_text(column: Column, values: Values) -> str:
    return " ".join(_value_text(column, value) for value in values) if values else UNKNOWN


def _value_text(column: Column, value: Scalar) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    unit = column.number.unit if column.number else None
    if unit == "seconds":
        return duration(value)
    return f"{value:z.0f}" if unit != "score" and value == int(value) else score(value)


class ValueTable:
    def __init__(self, column: Column, groups: Sequence[ValueGroup]) -> None:
        self._column = column
        names = [column.name, *map(self._name, groups[:_MEASURED])]
        self._longest = max(width_of([(name[:80], "")]) for name in names)

    def _name(self, group: ValueGroup) -> str:
        return "(none)" if group.value is None else cell_text(self._column, (group.value,))

    def _cells(self, width: int) -> int:
        return max(8, min(self._longest, width - _FIGURE_CELLS))

    def header(self, width: int) -> Line:
        titles = f" {'episodes':>10} {'scored':>10} {'reward':>10}"
        return [*sized([(self._column.name, "dim")], self._cells(width)), (titles, "dim")]

    def line(self, group: ValueGroup, width: int) -> Line:
        name: Line = [(self._name(group), "dim" if group.value is None else "")]
        figures = f" {group.episodes:>10,} {group.scored:>10,} {score(group.reward):>10}"
        return [*sized(name, self._cells(width)), (figures, "")]
