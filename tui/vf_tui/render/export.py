"""Exporting episodes as Markdown, chat JSONL or CSV."""

from collections.abc import Callable, Iterator, Sequence

from vf_engine.read.analysis.columns import Column
from vf_engine.read.analysis.reports import chat_report
from vf_engine.read.analysis.scope import MEASUREMENTS, NOTHING, Scope, label_needs
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_tui.render.csv_table import csv_table
from vf_tui.render.episode_text import episode_markdown
from vf_tui.render.json_text import json_text
from vf_tui.render.safe import clean

FORMATS = {
    "md": "Markdown transcripts",
    "jsonl": "Chat JSONL, one conversation a line",
    "csv": "A CSV table, with every reward part and metric",
}


def export(
    reader: RunReader,
    rows: Sequence[Row],
    scope: Scope,
    format: str,
    on_problem: Callable[[str], None] | None = None,
    columns: Sequence[Column] = (),
) -> Iterator[str]:
    """Sanitised, a piece at a time. A table gets the `columns` too, whose needs must be met."""
    needs = label_needs(scope) | (MEASUREMENTS if format == "csv" else NOTHING)
    for _ in needs.meet(scope):
        yield ""
    if format == "csv":
        yield from csv_table(reader, rows, scope, columns)
        return
    for row, detail in reader.details([row for row in rows if row.status != "queued"]):
        if detail.problem and on_problem:
            on_problem(f"{row.id}: {detail.problem}")
        if format == "md":
            yield clean(episode_markdown(reader.store, row, detail, scope.notes.text(row))) + "\n"
        else:
            labels = {"labels": scope.labels.report(row)} if scope.labels.sets else {}
            yield json_text(chat_report(reader.store, row, detail) | labels) + "\n"
