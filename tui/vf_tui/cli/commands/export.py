"""`export`: episodes as Markdown, chat JSONL or CSV."""

import sys
from argparse import Namespace

from vf_engine.errors import InputError
from vf_tui.cli.arguments import add_reward, add_run, new_parser, parse
from vf_tui.cli.output import read_run, status_of, warn
from vf_tui.cli.status import PARTIAL
from vf_tui.cli.where import add_columns, add_where, named_columns, selected
from vf_tui.render.export import export


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("export", "Write episodes to stdout.")
    add_run(parser)
    add_reward(parser)
    formats = "md: transcripts (the default); jsonl: chat conversations; csv: a table"
    parser.add_argument("--format", choices=("md", "jsonl", "csv"), default="md", help=formats)
    add_columns(parser, "add a field, or whether one term holds, to the table; may be repeated")
    add_where(parser, "only these episodes")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    reader = read_run(options.path, options.reward)
    columns, needs = named_columns("--column", options.column)
    if columns and options.format != "csv":
        raise InputError("--column goes with --format csv")
    rows, scope = selected(reader, options.where, needs)
    problems: list[str] = []
    for piece in export(reader, rows, scope, options.format, problems.append, columns):
        sys.stdout.buffer.write(piece.encode())
    for problem in problems:
        warn(problem)
    return PARTIAL if problems else status_of(reader)
