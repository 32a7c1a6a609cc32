"""`export`: episodes as a web page, Markdown, chat JSONL or CSV."""

import sys
from argparse import Namespace

from vf_engine.errors import InputError
from vf_tui.cli.arguments import add_reward, add_run, new_parser, parse
from vf_tui.cli.output import read_run, status_of, warn
from vf_tui.cli.status import PARTIAL
from vf_tui.cli.turns import add_turns, chosen_turns
from vf_tui.cli.where import (
    add_columns,
    add_where,
    named_columns,
    named_rows,
    selected,
    warn_of_namesakes,
)
from vf_tui.render.export import FORMATS, HAVE_TURNS, export
from vf_tui.render.export_choice import MOST_ON_A_PAGE, ExportChoice

_PURPOSE = """\
Write episodes to stdout. To share a run or a finding as one page:

  vf-tui export RUN --format html > report.html
  vf-tui export RUN --format html --where FILTER > finding.html"""


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("export", _PURPOSE)
    add_run(parser)
    parser.add_argument("episodes", metavar="EPISODE", nargs="*", help="only these, such as t17r0")
    formats = (
        "html: a report that needs no network; md: transcripts (the default); "
        "jsonl: chat conversations; csv: a table"
    )
    parser.add_argument("--format", choices=FORMATS, default="md", help=formats)
    add_where(parser, "only these episodes")
    add_turns(parser)
    most = f"how many transcripts a page holds, the most telling first ({MOST_ON_A_PAGE})"
    parser.add_argument("-n", dest="most", metavar="N", type=int, help=most)
    add_columns(parser, "add a field, or whether one term holds, to the table; may be repeated")
    add_reward(parser)
    options = parse(parser, arguments)
    for flag, is_given, fitting in (
        ("--column", options.column, ("csv",)),
        ("--turns", options.turns is not None, HAVE_TURNS),
        ("-n", options.most is not None, ("html",)),
    ):
        if is_given and options.format not in fitting:
            raise InputError(f"{flag} goes with --format {' or '.join(fitting)}")
    if options.most is not None and options.most < 1:
        raise InputError("-n takes a number from 1")
    if options.format == "html" and sys.stdout.isatty():
        raise InputError("a page is for a browser; send it to a file, with `> report.html`")
    return options


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    turns = chosen_turns(options)
    reader = read_run(options.path, options.reward)
    columns, needs = named_columns("--column", options.column)
    rows, scope = selected(reader, options.where, needs)
    warn_of_namesakes(options.column, scope)
    if named := {row for typed in options.episodes for row in named_rows(reader, typed)}:
        rows = [row for row in rows if row in named]
    choice = ExportChoice(
        rows,
        where="" if named else " ".join(options.where or ()),
        is_named=bool(named),
        most=options.most,
        turns=turns,
        columns=columns,
    )
    problems: list[str] = []
    for piece in export(choice, scope, options.format, problems.append):
        sys.stdout.buffer.write(piece.encode())
    for problem in problems:
        warn(problem)
    return PARTIAL if problems else status_of(reader)
