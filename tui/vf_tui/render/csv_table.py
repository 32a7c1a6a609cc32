"""Episodes as a CSV table."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import fsum

from vf_engine.read.analysis.fields import Scope, field, spellings
from vf_engine.read.reader import RunReader
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.measurements import Measure
from vf_engine.read.store.rows import Row
from vf_tui.render.json_text import json_text
from vf_tui.render.safe import clean_line

_NUMBERS = ("reward", "turns", "tokens", "cost", "time", "retries", "compactions")
_MOST_COLUMNS = 16_000
"""Of reward parts and metrics. A spreadsheet opens no more than 16,384 columns."""
_COLUMNS_KEPT = 256


def csv_table(reader: RunReader, rows: Sequence[Row], scope: Scope) -> Iterator[str]:
    """A line at a time. The run must have been measured."""
    store, measures = scope.store, [m for m in scope.measures if m.kind != "phase"]
    has_overflow = len(measures) > _MOST_COLUMNS
    if has_overflow:
        counts = Counter(measure for row in rows for measure in _scores(row))
        measures = sorted(measure for measure, _ in counts.most_common(_COLUMNS_KEPT))
    places = {measure: place for place, measure in enumerate(measures)}
    numbers = [field(name, scope) for name in _NUMBERS]
    cohort = ["env", "kind", "step"] if store.cohorts else []
    with_info = {row: None for row in rows if row.measurements and row.measurements.shape.has_info}
    details = reader.details([*with_info])
    extras = {
        "inferred_compactions": bool(store.spent.inferred_compactions),
        "other_scores": has_overflow,
        "info": bool(with_info),
    }
    extra_titles = [title for title, is_needed in extras.items() if is_needed]
    titles = ["id", "task", "rollout", *cohort, "status", *_NUMBERS, *map(_title, measures)]
    titles += ["truncated", "stop", "error", "starred", "note", *extra_titles]
    yield _line([*map(_cell, titles)])
    for row in rows:
        scores: list[object] = [""] * len(places)
        others = {}
        for measure, value in _scores(row).items():
            if measure in places:
                scores[places[measure]] = _cell(value)
            else:
                others[_title(measure)] = value
        extra = {
            "inferred_compactions": row.tally.inferred_compactions,
            "other_scores": json_text(others) if others else None,
            "info": _info(next(details)[1]) if row in with_info else None,
        }
        before = [
            *(row.id, row.task, row.rollout, *(row.cohort or [None] * len(cohort)), row.status),
            *(number(row) for number in numbers),
        ]
        after = [
            None if not store.capabilities.records_truncation else row.truncated,
            *(" ".join(row.stops), row.error, scope.notes.is_starred(row), scope.notes.text(row)),
            *(extra[title] for title in extra_titles),
        ]
        yield _line([*map(_cell, before), *scores, *map(_cell, after)])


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
