"""`ctl`: steering a live run from outside."""

from argparse import Namespace

from vf_engine.errors import InputError
from vf_engine.events.live import Command
from vf_tui.cli.arguments import add_run, new_parser, parse
from vf_tui.cli.output import read_run, write
from vf_tui.cli.status import FINISHED

_TARGETS = {"concurrency": "a number, at least 1", "cancel": "an episode", "rerun": "an episode"}
"""What an action needs after it."""


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("ctl", "Steer a live run.")
    add_run(parser)
    actions = ("pause", "resume", "stop", "concurrency", "cancel", "rerun")
    parser.add_argument("action", choices=actions, metavar="ACTION", help=", ".join(actions))
    parser.add_argument(
        "target",
        metavar="N|EPISODE",
        nargs="?",
        help="for concurrency a number; for cancel and rerun an episode, or `rerun failed`",
    )
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    action, target = options.action, options.target
    number = int(target) if action == "concurrency" and target and target.isdecimal() else None
    if action in _TARGETS and (target is None or (action == "concurrency" and not number)):
        raise InputError(f"{action} needs {_TARGETS[action]}")
    if action not in _TARGETS and target is not None:
        raise InputError(f"{action} takes nothing after it")
    answer = read_run(options.path).command(Command(action, number, target))
    if not answer.ok:
        raise InputError(answer.message)
    write(answer.message)
    return FINISHED
