"""`ls`: a row for each episode, or for each task."""

from argparse import Namespace
from collections.abc import Sequence

from vf_engine.read.analysis import results
from vf_engine.read.analysis.fields import number_field, sorted_rows
from vf_engine.read.analysis.reports import row_report
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.store.rows import Row
from vf_tui.cli.arguments import add_json, add_run, new_parser, parse
from vf_tui.cli.output import read_run, status_of, write, write_json
from vf_tui.cli.where import add_where, selected
from vf_tui.render.activity import row_state
from vf_tui.render.lines import plain
from vf_tui.render.numbers import score, signed
from vf_tui.render.safe import clean_line


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("ls", "Print one row for each episode.")
    add_run(parser)
    parser.add_argument("--sort", metavar="FIELD", help="lowest first, by any number of a FILTER")
    parser.add_argument("--reverse", action="store_true", help="the other way round")
    parser.add_argument("--groups", action="store_true", help="one row a task, with advantages")
    add_where(parser, "only these episodes")
    add_json(parser, "one JSON object a line")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    reader, sort = read_run(options.path), options.sort
    rows, scope = selected(
        reader, options.where, measured=bool(sort) and number_field(sort).needs_measurements
    )
    if sort:
        rows = sorted_rows(rows, sort, scope, descending=options.reverse)
    elif options.reverse:
        rows = rows[::-1]
    if options.groups:
        _list_groups(rows, scope, as_json=options.json)
    elif options.json:
        for row in rows:
            marks = {"starred": scope.notes.is_starred(row), "note": scope.notes.text(row) or None}
            write_json(row_report(reader.store, row) | marks)
    else:
        write(f"{'id':<12} {'status':<9} {'reward':>7}  state")
        for row in rows:
            state = plain(row_state(reader.store, row, scope.now))
            state += _cohort_words(row)
            if scope.notes.is_starred(row):
                state += " ★"
            state += f" {scope.notes.text(row)}".rstrip()
            write(f"{row.id:<12} {row.status:<9} {score(row.reward):>7}  {clean_line(state)}")
    return status_of(reader)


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
