"""`ls`: a row for each episode, or for each task."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from vf_engine.read.analysis import results
from vf_engine.read.analysis.columns import Column, Values, cell_value, sorted_rows
from vf_engine.read.analysis.reports import row_report
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope, label_needs
from vf_engine.read.store.rows import Row
from vf_tui.cli.arguments import add_json, add_reward, add_run, new_parser, parse
from vf_tui.cli.output import read_run, status_of, warn, write, write_json
from vf_tui.cli.where import (
    add_columns,
    add_where,
    blaming,
    named_columns,
    selected,
    warn_of_namesakes,
)
from vf_tui.render.activity import row_state
from vf_tui.render.columns import cell_text
from vf_tui.render.gists import Gists
from vf_tui.render.lines import plain, sized
from vf_tui.render.numbers import score, signed
from vf_tui.render.safe import clean_line

_CELLS = 14
_TASK_CELLS = 36
_UNREAD = "…"
_MOST_ROWS_READ, _MOST_BYTES_READ = 500, 128 << 20
"""Past these, rows go without their task and answer, since each costs a read of its episode."""


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("ls", "Print one row for each episode.")
    add_run(parser)
    add_reward(parser)
    parser.add_argument("--sort", metavar="FIELD", help="lowest first, by any field of a FILTER")
    parser.add_argument("--reverse", action="store_true", help="the other way round")
    parser.add_argument("--groups", action="store_true", help="one row a task, with advantages")
    add_columns(parser, "also show a field, or whether one term holds; may be repeated")
    add_where(parser, "only these episodes")
    add_json(parser, "one JSON object a line")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    reader = read_run(options.path, options.reward)
    sorts, sort_needs = named_columns("--sort", [options.sort])
    columns, needs = named_columns("--column", options.column)
    rows, scope = selected(reader, options.where, needs | sort_needs)
    warn_of_namesakes(dict.fromkeys(filter(None, [options.sort, *options.column])), scope)
    if sorts:
        rows = sorted_rows(rows, sorts[0], scope, descending=options.reverse)
    elif options.reverse:
        rows = rows[::-1]
    with blaming("--column"):
        readers = {column: column.reader(scope) for column in columns}
    if options.groups:
        _list_groups(rows, scope, as_json=options.json)
    elif options.json:
        finish(label_needs(scope).meet(scope, sorted(rows, key=lambda row: row.number)))
        for row in rows:
            marks = {"starred": scope.notes.is_starred(row), "note": scope.notes.text(row) or None}
            report = {**row_report(reader.store, row), **marks, "labels": scope.labels.report(row)}
            if readers:
                report["fields"] = {c.name: cell_value(read(row)) for c, read in readers.items()}
            write_json(report)
    else:
        _list_rows(rows, scope, readers)
    if options.where and not rows and not options.json:
        warn("no episode matches")
    return status_of(reader)


def _list_rows(
    rows: Sequence[Row], scope: Scope, readers: dict[Column, Callable[[Row], Values]]
) -> None:
    def cells(texts: Iterable[str]) -> str:
        widths = (max(_CELLS, len(column.name)) for column in readers)
        pairs = zip(texts, widths, strict=True)
        return "".join(f"{plain(sized([(text, '')], width))}  " for text, width in pairs)

    store, reader = scope.store, scope.contents.reader
    gists = Gists(reader)
    first = rows[:_MOST_ROWS_READ]
    sizes = zip(first, accumulate(map(reader.stored_bytes, first)), strict=True)
    read = {row: gists.of(row) for row, size in sizes if size < _MOST_BYTES_READ}
    task_cells = min(_TASK_CELLS, gists.task_cells)

    def task(text: str) -> str:
        return f"{plain(sized([(text, '')], task_cells))}  " if task_cells else ""

    titles = f"{cells(column.name for column in readers)}{task('task')}"
    write(f"{'id':<12} {'status':<9} {'reward':>7}  {titles}answer")
    unread = task(_UNREAD)
    for row in rows:
        gist = read.get(row)
        is_unread = gist is None and row.status == "ok" and not row.truncated
        state = _UNREAD if is_unread else plain(row_state(store, row, scope.now, gist=gist))
        state += _cohort_words(row)
        if scope.notes.is_starred(row):
            state += " ★"
        state += f" {scope.notes.text(row)}".rstrip()
        own = cells(cell_text(c, value(row)) for c, value in readers.items()) if readers else ""
        own += task(gist.task) if gist else unread
        write(f"{row.id:<12} {row.status:<9} {score(row.reward):>7}  {own}{clean_line(state)}")
    if len(read) < len(rows):
        warn(f"tasks and answers were read for the first {len(read):,} rows; --where picks others")


def _cohort_words(row: Row) -> str:
    if row.cohort is None:
        return ""
    env, kind, step = row.cohort
    return f" · {env} {kind}" if step is None else f" · {env} {kind} step {step}"


def _list_groups(rows: Sequence[Row], scope: Scope, *, as_json: bool) -> None:
    from vf_engine.read.analysis.groups import group_result, groups_holding

    if not as_json:
        write(f"{'task':<8} {'verdict':<9} {'mean':>7} {'spread':>7}  advantages")
    for group in groups_holding(scope.store.rows, rows):
        if as_json:
            write_json(results.as_json(group_result(group)))
        else:
            figures = f"{group.verdict:<9} {score(group.mean):>7} {score(group.spread):>7}"
            advantages = " ".join(signed(group.advantage(row)) for row in group.rows)
            first = group.rows[0]
            write(clean_line(f"{first.task:<8} {figures}  {advantages}{_cohort_words(first)}"))
