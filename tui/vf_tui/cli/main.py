"""The `vf-tui` command. Each subcommand imports only what it needs."""

import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import NoReturn

from vf_engine.errors import INTERRUPTED, InputError
from vf_engine.events.folder import RunReplacedError
from vf_tui.cli.arguments import add_reward
from vf_tui.cli.commands import table
from vf_tui.cli.startup import start_quickly
from vf_tui.cli.status import BAD_INPUT, FINISHED
from vf_tui.render.safe import clean

_USAGE = "vf-tui COMMAND ...\n       vf-tui [PATH...] [options]"
_PATHS = "a run, or folders of runs (./outputs and ./environments/*/outputs)"
_HELP = f"""\
Run LLM environments, and watch their rollouts live.

{table.listing()}

A RUN is a folder or a file that vf-tui, verifiers, prime-rl, Inspect, Harbor,
NeMo Gym, TRL or verl wrote, or any rows of conversations.
Each command has its own --help."""


def main() -> NoReturn:
    start_quickly()
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except InputError as error:
        print(f"vf-tui: {clean(str(error))}", file=sys.stderr)
        status = BAD_INPUT
    except RunReplacedError as error:
        print(f"vf-tui: {error.strerror} while it was being read", file=sys.stderr)
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    sys.exit(status)


def _opening_parser() -> ArgumentParser:
    """For when no command is named."""
    from vf_tui.cli.tokenizer import add_tokenizer

    parser = ArgumentParser(
        "vf-tui", _USAGE, description=_HELP, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="*", help=_PATHS)
    parser.add_argument("--version", action="store_true", help="print the version")
    add_tokenizer(parser)
    add_reward(parser)
    return parser


def _dispatch(arguments: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        from vf_tui.cli.completing import complete

        complete(_opening_parser())
    if arguments and arguments[0] in table.NAMES:
        command = table.load(arguments[0])
        return command(arguments[1:])
    options = _opening_parser().parse_args(arguments)
    if options.version:
        from importlib.metadata import version

        print(f"vf-tui {version('vf-tui')}")
        return FINISHED
    from vf_tui.cli.commands.open import open_paths
    from vf_tui.cli.tokenizer import choose_tokenizer

    choose_tokenizer(options)
    return open_paths(options.paths, options.reward)
