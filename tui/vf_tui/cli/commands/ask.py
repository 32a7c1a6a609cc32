"""`ask`: a model answers a question about each episode, and the answers become a field."""

from argparse import Namespace

from vf_engine.errors import InputError
from vf_tui.cli.again import parse_own
from vf_tui.cli.arguments import add_json, add_reward, add_run, new_parser
from vf_tui.cli.where import add_where

_PURPOSE = """\
Have a model answer QUESTION about each episode. The answers, with their reasons and quotes, are
kept beside the run's notes, as the field label.NAME. An episode that has one is not asked again.

It takes these of `vf-tui run`'s flags: -m MODEL, --client.*, --sampling.*, -c (16),
--call-retries, --max-cost, --max-run-tokens, and -o FOLDER to keep the calls as runs.
The endpoint is never taken from RUN."""


def _options(arguments: list[str]) -> tuple[Namespace, list[str]]:
    parser = new_parser("ask", _PURPOSE)
    add_run(parser)
    add_reward(parser)
    parser.add_argument("question", metavar="QUESTION")
    parser.add_argument("--name", required=True, help="the label's")
    parser.add_argument(
        "--answer", metavar="KIND", default="yes-no", help="yes-no, number or A,B,C"
    )
    add_where(parser, "only these episodes")
    parser.add_argument("-n", type=int, metavar="N", help="a trial on N of them, drawn at random")
    window = (
        "the model's context; a longer transcript is split (as the endpoint lists it, or 32000)"
    )
    parser.add_argument("--window", type=int, metavar="TOKENS", help=window)
    parser.add_argument("--schema", action="store_true", help="have the server enforce the JSON")
    parser.add_argument("--follow", action="store_true", help="go on while the run is live")
    parser.add_argument("--replace", action="store_true", help="drop NAME's earlier answers")
    parser.add_argument(
        "--retry-unknown", action="store_true", help="ask again where it was unclear"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the host and an estimate")
    parser.add_argument("--no-tui", action="store_true", help="the output is always plain")
    add_json(parser, "the totals, or the estimate, as one JSON object")
    options, flags = parse_own(parser, arguments)
    if options.n is not None and (options.n < 1 or options.follow):
        raise InputError("-n takes a number from 1, and doesn't go with --follow")
    return options, flags


def main(arguments: list[str]) -> int:
    options, flags = _options(arguments)
    # Only now, so that --help doesn't wait for the engine.
    from vf_engine.run.config.flags import parse_arguments
    from vf_tui.cli.asking import Asking

    return Asking(options, parse_arguments(flags)).run()
