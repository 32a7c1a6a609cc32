"""Episodes as a CSV table."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import fsum

from vf_engine.read.analysis.columns import Column, Values, cell_value
from vf_engine.read.analysis.field_types import NumberField
from vf_engine.read.analysis.fields import csv_fields
from vf_engine.read.analysis.scope import Scope, spellings
from vf_engine.read.analysis.terms import Term
from vf_engine.read.reader import RunReader
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.measurements import Measure
from vf_engine.read.store.rows import Row
from vf_tui.render.json_text import json_text
from vf_tui.render.safe import clean_line

_MOST_COLUMNS = 16_000
"""Of reward parts and metrics. A spreadsheet opens no more than 16,384 columns."""
_COLUMNS_KEPT = 256


def csv_table(
    reader: RunReader, rows: Sequence[Row], scope: Scope, chosen: Sequence[Column] = ()
) -> Iterator[str]:
    """A line at a time. The run must have been measured."""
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
    if with_info := {
        row: None for row in rows if row.measurements and row.measurements.shape.has_info
    }:
        details = reader.details(list(with_info))
        columns["info"] = lambda row: _info(next(details)[1]) if row in with_info else None
    # The run's own reward parts and metrics follow the last number.
    split = max(place for place, each in enumerate(fields, 1) if isinstance(each, NumberField))
    titles = list(columns)
    titles[split:split] = map(_title, measures)
    yield _line([_cell(title) for title in titles])
    for row in rows:
        scores: list[object] = [""] * len(places)
        for measure, value in _scores(row).items():
            if measure in places:
                scores[places[measure]] = _cell(value)
        cells = [_cell(read(row)) for read in columns.values()]
        cells[split:split] = scores
        yield _line(cells)


def _chosen_cell(read: Callable[[Row], Values], row: Row) -> object:
    value = cell_value(read(row))
    return json_text(value) if isinstance(value, list) else value


def _other_scores(row: Row, places: dict[Measure, int]) -> str | None:
    others = {_title(each): value for each, value in _scores(row).items() if each not in places}
    return json_text(others) if others else None


def _title(measure: Measure) -> str:
    return spellings(measure)[-1]


def _scores(row: Row) -> dict[Measure, float]:
    """Its reward parts and metrics. Where several traces have one, their mean."""
    found: dict[Measure, list[float]] = defaultdict(list)
    if row.measurements:
        for measure, value in zip(
            row.measurements.shape.measures, row.measurements.values, strict=True
        ):
            if measure.kind != "phase":
                found[measure].append(value)
    return {measure: fsum(values) / len(values) for measure, values in found.items()}


def _info(detail: EpisodeDetail) -> str:
    """A list, where several traces have some."""
    outcomes = (trace.outcome for trace in detail.traces.values() if not trace.is_abandoned)
    infos = [outcome.info for outcome in outcomes if outcome and outcome.info]
    return json_text(infos[0] if len(infos) == 1 else infos)


def _cell(value: object) -> object:
    if isinstance(value, float):
        # Adding 0.0 turns -0.0 into 0.0.
        return value + 0.0
    if not isinstance(value, str):
        return value
    text = clean_line(value)
    # A spreadsheet would take a cell that begins with one of these for a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _line(cells: list[object]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(cells)
    return buffer.getvalue()
