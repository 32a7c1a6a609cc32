"""`summary`: a run's totals, and its statistics."""

import shutil
import time
from argparse import Namespace

from vf_engine.read.analysis.reports import summary_report
from vf_engine.read.analysis.results import as_json, finish
from vf_engine.read.reader import RunReader
from vf_tui.cli.arguments import add_json, add_reward, add_run, new_parser, parse
from vf_tui.cli.output import losses, read_run, status_of, write, write_json
from vf_tui.cli.where import add_where, blaming, named_columns, selected, warn_of_namesakes
from vf_tui.render.lines import plain
from vf_tui.render.run_text import summary_text
from vf_tui.render.safe import clean_line


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("summary", "Print a run's totals.")
    add_run(parser)
    add_reward(parser)
    parser.add_argument("--stats", action="store_true", help="add all that the overview shows")
    by = "print instead a row for each value of a field, or for each side of one term"
    parser.add_argument("--by", metavar="FIELD", help=by)
    add_where(parser, "add the statistics of only these episodes")
    add_json(parser, "one JSON object; with --by, one a line")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    reader = read_run(options.path, options.reward)
    if options.by is not None:
        _list_values(reader, options)
        return status_of(reader)
    # Measuring reads lines that the first pass skips, and so may find more damage.
    chosen = None
    if options.stats or options.where:
        from vf_engine.read.analysis.overview import OVERVIEW_NEEDS

        chosen = selected(reader, options.where, OVERVIEW_NEEDS)
    lost = losses(reader)
    report: dict[str, object] = {**summary_report(reader.store)}
    report |= {"skipped_lines": len(reader.damage), "partial": bool(lost)}
    text = summary_text(reader.store, reader.shown, time.time(), reader)
    if lost:
        more = f", and {len(lost) - 1:,} more" if len(lost) > 1 else ""
        text += f"\n{'partial':<12}these figures leave out what can't be read"
        text += f"\n{'':<12}{clean_line(lost[0])}{more}"
    if chosen:
        from vf_engine.read.analysis.overview import overview_of
        from vf_tui.render.overview import overview_text

        overview = finish(overview_of(*chosen))
        report["stats"] = as_json(overview)
        if options.where:
            text += f"\n\nWhere {' '.join(options.where)}:"
        text += f"\n\n{overview_text(overview)}"
    if options.json:
        write_json(report)
    else:
        write(text)
    return status_of(reader)


def _list_values(reader: RunReader, options: Namespace) -> None:
    from vf_engine.read.analysis.columns import group_by
    from vf_tui.render.columns import ValueTable

    (column,), needs = named_columns("--by", [options.by])
    rows, scope = selected(reader, options.where, needs)
    warn_of_namesakes([options.by], scope)
    with blaming("--by"):
        groups = finish(group_by(rows, column, scope))
    if options.json:
        for group in groups:
            write_json(as_json(group))
        return
    table, width = ValueTable(column, groups), shutil.get_terminal_size().columns
    for line in (table.header(width), *(table.line(group, width) for group in groups)):
        write(plain(line).rstrip())
