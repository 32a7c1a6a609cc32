"""`fork`: new episodes that replay one up to a turn, and go on live from there."""

from argparse import Namespace

from vf_engine.errors import InputError
from vf_engine.read.analysis.forks import FORK_ROLLOUTS
from vf_tui.cli.again import RUN_FLAGS, parse_own
from vf_tui.cli.arguments import add_run, new_parser
from vf_tui.cli.launch import launch
from vf_tui.cli.output import read_run
from vf_tui.cli.where import named_rows
from vf_tui.launching.setups import Fork

_PURPOSE = f"""\
Make -r K new episodes ({FORK_ROLLOUTS}) that replay EPISODE's turns before turn N, and go on live.
Flags for the model and its sampling start at that turn.
{RUN_FLAGS}"""
_TEXTS = {
    "--agent": ("NAME", "whose turns count, if not those of the agent that is trained"),
    "--reply": ("TEXT", "stands for the model's reply at that turn"),
    "--message": ("TEXT", "replaces the text of the last message before that turn"),
}


def _options(arguments: list[str]) -> tuple[Namespace, list[str]]:
    parser = new_parser("fork", _PURPOSE)
    add_run(parser)
    parser.add_argument("episode", metavar="EPISODE", help="an id such as t17r0")
    parser.add_argument("--turn", metavar="N", type=int, help="from 1, as in the transcript")
    parser.add_argument("--every-turn", action="store_true", help="K episodes from each turn")
    for flag, (value, meaning) in _TEXTS.items():
        parser.add_argument(flag, metavar=value, help=meaning)
    options, flags = parse_own(parser, arguments)
    if (options.turn is None) != options.every_turn:
        parser.error("give either --turn N or --every-turn")
    return options, flags


def main(arguments: list[str]) -> int:
    options, flags = _options(arguments)
    first, *others = named_rows(read_run(options.path), options.episode)
    if others:
        raise InputError(f"{options.episode} is a whole task; name one episode, such as {first.id}")
    fork = Fork(
        options.path.absolute(),
        first.number,
        options.turn,
        agent=options.agent,
        reply=options.reply,
        message=options.message,
    )
    return launch(flags, fork)
