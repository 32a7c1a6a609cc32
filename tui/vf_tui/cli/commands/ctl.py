"""`ctl`: steering a live run from outside."""

from argparse import Namespace

from vf_engine.errors import InputError
from vf_engine.events.live import Command
from vf_engine.read.reader import RunReader
from vf_tui.cli.arguments import add_run, new_parser, parse
from vf_tui.cli.output import read_run, write
from vf_tui.cli.status import FINISHED

_TARGETS = {
    "concurrency": "a number, at least 1",
    "cancel": "an episode",
    "rerun": "an episode",
    "reply": "an episode, and the text",
}
"""What an action needs after it."""


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("ctl", "Steer a live run.")
    add_run(parser)
    actions = ("pause", "resume", "stop", *_TARGETS)
    parser.add_argument("action", choices=actions, metavar="ACTION", help=", ".join(actions))
    parser.add_argument(
        "target",
        metavar="N|EPISODE",
        nargs="?",
        help="for concurrency a number; for the others an episode, or `rerun failed`",
    )
    parser.add_argument("text", metavar="TEXT", nargs="?", help="a reply for the model `human`")
    parser.add_argument("--tool", metavar="NAME", help="reply by calling it, with TEXT as JSON")
    # A reply is any text, such as "-x", which argparse would take for an option.
    if len(arguments) == 4 and arguments[1] == "reply" and not arguments[3].startswith("--tool="):
        options = parse(parser, arguments[:3])
        options.text = arguments[3]
        return options
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    action, target = options.action, options.target
    number = int(target) if action == "concurrency" and target and target.isdecimal() else None
    has_reply = options.text is not None or options.tool is not None
    if action not in _TARGETS and (target is not None or has_reply):
        raise InputError(f"{action} takes nothing after it")
    is_whole = number if action == "concurrency" else target is not None
    if action in _TARGETS and (not is_whole or has_reply != (action == "reply")):
        raise InputError(f"{action} needs {_TARGETS[action]}")
    command = Command(action, number, target, text=options.text, tool=options.tool)
    reader = read_run(options.path)
    if action == "rerun" and reader.store.capabilities.is_steerable and not reader.store.is_live:
        return _rerun_ended(reader, target)
    answer = reader.command(command)
    if not answer.ok:
        raise InputError(answer.message)
    write(answer.message)
    return FINISHED


def _rerun_ended(reader: RunReader, episodes: str) -> int:
    """The run goes live again, in a process of its own."""
    from vf_tui.launching.process import RunProcess
    from vf_tui.launching.setups import Rerun

    if episodes == "failed" and not reader.store.totals.failed:
        write("no episode has failed")
        return FINISHED
    process = RunProcess()
    process.start({}, Rerun(reader.path.absolute(), episodes))
    process.result()
    write(f"running {episodes} again; watch it with: vf-tui {reader.shown}")
    return FINISHED
