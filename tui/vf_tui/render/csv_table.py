"""Episodes as a CSV table."""

import csv
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from math import fsum
from types import SimpleNamespace

from vf_engine.read.analysis.columns import Column, Values, cell_value
from vf_engine.read.analysis.field_types import NumberField
from vf_engine.read.analysis.fields import csv_fields
from vf_engine.read.analysis.scope import Scope, spellings
from vf_engine.read.analysis.terms import Term
from vf_engine.read.reader import RunReader
from vf_engine.read.row_passes import pass_over
from vf_engine.read.store.measurements import Measure, Shape
from vf_engine.read.store.rows import Row
from vf_tui.render.json_text import json_text
from vf_tui.render.safe import clean_line

_MOST_COLUMNS = 16_000
"""Of reward parts and metrics. A spreadsheet opens no more than 16,384 columns."""
_COLUMNS_KEPT = 256
_CELLS_AT_ONCE = 20_000
_PLAIN = {int, bool, type(None)}


def csv_table(
    reader: RunReader, rows: Sequence[Row], scope: Scope, chosen: Sequence[Column] = ()
) -> Iterator[str]:
    """Some lines at a time. The run must have been measured."""
    measures = [measure for measure in scope.measures if measure.kind != "phase"]
    has_overflow = len(measures) > _MOST_COLUMNS
    if has_overflow:
        counts = Counter(measure for row in rows for measure in _scores(row))
        measures = sorted(measure for measure, _ in counts.most_common(_COLUMNS_KEPT))
    places = {measure: place for place, measure in enumerate(measures)}
    fields = csv_fields(scope)
    columns: dict[str, Callable[[Row], object]] = {each.name: each.reader(scope) for each in fields}
    labels = [Column.named(str(Term(f"label.{name}"))) for name in scope.labels.sets]
    for column in (*labels, *chosen):
        columns.setdefault(column.name, partial(_chosen_cell, column.reader(scope)))
    if scope.store.spent.inferred_compactions:
        columns["inferred_compactions"] = lambda row: row.tally.inferred_compactions
    if has_overflow:
        columns["other_scores"] = lambda row: _other_scores(row, places)
    has_info = any(map(_has_info, rows))
    # The run's own reward parts and metrics follow the last number.
    split = max(place for place, each in enumerate(fields, 1) if isinstance(each, NumberField))
    titles = [*columns, *(["info"] if has_info else [])]
    titles[split:split] = map(_title, measures)
    size = 1 + _CELLS_AT_ONCE // len(titles)

    def lines(own: Sequence[Row]) -> Iterator[str]:
        infos = _infos(reader, list(filter(_has_info, own)) if has_info else [])
        for start in range(0, len(own), size):
            some = own[start : start + size]
            table = [list(map(read, some)) for read in columns.values()]
            table[split:split] = _score_columns(some, places)
            if has_info:
                table.append([next(infos) if _has_info(row) else None for row in some])
            yield from _lines(zip(*map(_cells, table), strict=True))

    yield from _lines([[_cell(title) for title in titles]])
    yield from map("".join, pass_over(reader, rows, lines, str))


def _has_info(row: Row) -> bool:
    return row.measurements is not None and row.measurements.shape.has_info


def _score_columns(rows: Sequence[Row], places: dict[Measure, int]) -> list[list[object]]:
    columns: list[list[object]] = [[None] * len(rows) for _ in places]
    for line, row in enumerate(rows):
        if measured := row.measurements:
            for measure, found in _scores_of(measured.shape).items():
                if (place := places.get(measure)) is not None:
                    columns[place][line] = _mean(measured.values, found)
    return columns


def _chosen_cell(read: Callable[[Row], Values], row: Row) -> object:
    value = cell_value(read(row))
    return json_text(value) if isinstance(value, list) else value


def _other_scores(row: Row, places: dict[Measure, int]) -> str | None:
    others = {_title(each): value for each, value in _scores(row).items() if each not in places}
    return json_text(others) if others else None


def _title(measure: Measure) -> str:
    return spellings(measure)[-1]


@lru_cache(maxsize=1024)
def _scores_of(shape: Shape) -> dict[Measure, list[int]]:
    """Where each reward part and metric is among the values. Several traces may have one."""
    found: dict[Measure, list[int]] = defaultdict(list)
    for place, measure in enumerate(shape.measures):
        if measure.kind != "phase":
            found[measure].append(place)
    return found


def _mean(values: tuple[float, ...], places: list[int]) -> float:
    if len(places) == 1:
        return values[places[0]]
    return fsum([values[place] for place in places]) / len(places)


def _scores(row: Row) -> dict[Measure, float]:
    if (measured := row.measurements) is None:
        return {}
    scores = _scores_of(measured.shape)
    return {measure: _mean(measured.values, places) for measure, places in scores.items()}


def _infos(reader: RunReader, rows: Sequence[Row]) -> Iterator[str]:
    """A list, where several traces have some."""
    for infos in reader.infos(rows):
        some = list(filter(None, infos))
        yield json_text(some[0] if len(some) == 1 else some)


def _cells(column: list[object]) -> Sequence[object]:
    """Most columns hold few values, so each is worded once."""
    kinds = set(map(type, column))
    if kinds <= _PLAIN:
        return column
    if len(kinds - {type(None)}) > 1:
        # As keys, 1, 1.0 and True would be the same.
        return list(map(_cell, column))
    cells = {value: "" if value is None else str(_cell(value)) for value in set(column)}
    return list(map(cells.__getitem__, column))


def _cell(value: object) -> object:
    if isinstance(value, float):
        # Adding 0.0 turns -0.0 into 0.0.
        return value + 0.0
    if not isinstance(value, str):
        return value
    text = clean_line(value)
    # A spreadsheet would take a cell that begins with one of these for a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _lines(rows: Iterable[Sequence[object]]) -> list[str]:
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return lines
