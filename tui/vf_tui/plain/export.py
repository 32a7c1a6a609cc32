"""Episodes in a form for someone, or something, else."""

import csv
import io
import json
from collections.abc import Iterator, Sequence

from vf_engine.analysis.fields import Scope, field, spellings
from vf_engine.analysis.reports import chat_report
from vf_engine.readers.base import RunReader
from vf_engine.store.rows import Row
from vf_tui.plain.episode import episode_markdown
from vf_tui.text.safe import clean, clean_line

FORMATS = {
    "md": "Markdown transcripts",
    "jsonl": "Chat JSONL, one conversation a line",
    "csv": "A CSV table, with every reward part and metric",
}
_NUMBERS = ("reward", "turns", "tokens", "cost", "time", "retries", "compactions")


def export(reader: RunReader, rows: Sequence[Row], scope: Scope, format: str) -> Iterator[str]:
    """Sanitised, a piece at a time. For a table, the run must have been measured."""
    if format == "csv":
        yield from _table(rows, scope)
        return
    for row, detail in reader.details([row for row in rows if row.status != "queued"]):
        if format == "md":
            yield clean(episode_markdown(reader.store, row, detail, scope.notes.text(row))) + "\n"
        else:
            yield json.dumps(chat_report(reader.store, row, detail)) + "\n"


def _text(cell: str) -> str:
    """A spreadsheet would take a cell that begins with one of these for a formula."""
    cell = clean_line(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _table(rows: Sequence[Row], scope: Scope) -> Iterator[str]:
    names = [*_NUMBERS, *(spellings(m)[-1] for m in scope.measures if m.kind != "phase")]
    fields = [field(name, scope) for name in names]
    cohort = ["env", "kind", "step"] if scope.store.cohorts else []
    knows_truncation = "truncation" not in scope.store.unrecorded
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    titles = ["id", "task", "rollout", *cohort, "status", *names]
    writer.writerow(map(_text, [*titles, "truncated", "stop", "error", "starred", "note"]))
    for row in rows:
        cells = [
            *(row.id, row.task, row.rollout, *(row.cohort or [None] * len(cohort)), row.status),
            *(value(row) for value in fields),
            row.truncated if knows_truncation else None,
            *(" ".join(row.stops), row.error, scope.notes.is_starred(row), scope.notes.text(row)),
        ]
        writer.writerow([_text(cell) if isinstance(cell, str) else cell for cell in cells])
        yield buffer.getvalue()
        buffer.seek(buffer.truncate(0))
    yield buffer.getvalue()
