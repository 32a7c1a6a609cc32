"""The flag that picks some of a transcript's turns."""

from argparse import ArgumentParser, Namespace

from vf_engine.read.outline.turn_range import ALL_TURNS, TurnRange
from vf_tui.cli.where import blaming


def add_turns(parser: ArgumentParser) -> None:
    help = "only these turns of each agent, such as 3, 3-7 or 3-"
    parser.add_argument("--turns", metavar="A-B", help=help)


def chosen_turns(options: Namespace) -> TurnRange:
    """Raises InputError."""
    with blaming("--turns"):
        return ALL_TURNS if options.turns is None else TurnRange.parse(options.turns)
