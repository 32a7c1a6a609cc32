"""Exporting episodes as a web page, Markdown, chat JSONL or CSV."""

from collections.abc import Callable, Iterator

from vf_engine.read.analysis.reports import chat_report
from vf_engine.read.analysis.scope import MEASUREMENTS, NOTHING, Scope, label_needs
from vf_tui.render.csv_table import csv_table
from vf_tui.render.episode_text import episode_markdown
from vf_tui.render.export_choice import ExportChoice
from vf_tui.render.json_text import json_text
from vf_tui.render.safe import clean

FORMATS = {
    "html": "A page to share, which opens in any browser",
    "md": "Markdown transcripts",
    "jsonl": "Chat JSONL, one conversation a line",
    "csv": "A CSV table, with every reward part and metric",
}
HAVE_TURNS = ("html", "md")


def export(
    choice: ExportChoice,
    scope: Scope,
    format: str,
    on_problem: Callable[[str], None] | None = None,
) -> Iterator[str]:
    """Sanitised, a piece at a time. An empty piece is a moment to pause at.
    Raises InputError or OSError."""
    reader = scope.contents.reader
    if format == "html":
        yield from _page(choice, scope, on_problem)
        return
    needs = label_needs(scope) | (MEASUREMENTS if format == "csv" else NOTHING)
    for _ in needs.meet(scope):
        yield ""
    if format == "csv":
        yield from csv_table(reader, choice.rows, scope, choice.columns)
        return
    for row, detail in reader.details([row for row in choice.rows if row.status != "queued"]):
        if detail.problem and on_problem:
            on_problem(f"{row.id}: {detail.problem}")
        if format == "md":
            note = reader.redactor.values(scope.notes.text(row))
            yield clean(episode_markdown(reader.store, row, detail, note, choice.turns)) + "\n"
        else:
            labels = {"labels": scope.labels.report(row)} if scope.labels.sets else {}
            yield json_text(chat_report(reader.store, row, detail) | labels) + "\n"


def _page(
    choice: ExportChoice, scope: Scope, on_problem: Callable[[str], None] | None
) -> Iterator[str]:
    # Imported here, so that opening a run doesn't wait for it.
    from vf_tui.render.html.page import html_page

    pages: list[str] = []

    def steps() -> Iterator[None]:
        pages.append((yield from html_page(choice, scope, on_problem)))

    yield from ("" for _ in steps())
    yield from pages
