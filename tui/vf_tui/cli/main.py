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


def _dispatch(arguments: list[str]) -> int:
    if arguments and arguments[0] in table.NAMES:
        command = table.load(arguments[0])
        return command(arguments[1:])
    parser = ArgumentParser(
        "vf-tui", description=_HELP, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "paths", metavar="PATH", type=Path, nargs="*", help="a run, or folders of runs"
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    from vf_tui.cli.tokenizer import add_tokenizer, choose_tokenizer

    add_tokenizer(parser)
    add_reward(parser)
    options = parser.parse_args(arguments)
    if options.version:
        from importlib.metadata import version

        print(f"vf-tui {version('vf-tui')}")
        return FINISHED
    from vf_tui.cli.commands.open import open_paths

    choose_tokenizer(options)
    return open_paths(options.paths, options.reward)
