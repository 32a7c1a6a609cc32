"""`export`: episodes as Markdown, chat JSONL or CSV."""

import sys
from argparse import Namespace

from vf_tui.cli.arguments import add_run, new_parser, parse
from vf_tui.cli.output import read_run, status_of, warn
from vf_tui.cli.status import PARTIAL
from vf_tui.cli.where import add_where, selected
from vf_tui.render.export import export


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("export", "Write episodes to stdout.")
    add_run(parser)
    formats = "md: transcripts (the default); jsonl: chat conversations; csv: a table"
    parser.add_argument("--format", choices=("md", "jsonl", "csv"), default="md", help=formats)
    add_where(parser, "only these episodes")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    reader = read_run(options.path)
    rows, scope = selected(reader, options.where, measured=options.format == "csv")
    problems: list[str] = []
    for piece in export(reader, rows, scope, options.format, problems.append):
        sys.stdout.buffer.write(piece.encode())
    for problem in problems:
        warn(problem)
    return PARTIAL if problems else status_of(reader)
