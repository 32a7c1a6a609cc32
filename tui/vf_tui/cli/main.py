"""The `vf-tui` command. Each subcommand imports only what it needs."""

import os
import sys
from typing import NoReturn

from vf_engine.errors import INTERRUPTED, InputError
from vf_engine.events.folder import RunReplacedError
from vf_tui.cli.startup import start_quickly
from vf_tui.cli.status import BAD_INPUT
from vf_tui.cli.usage import RUN_HELP, parse
from vf_tui.render.safe import clean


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
    if arguments and arguments[0] in ("run", "demo"):
        if {"-h", "--help"} & set(arguments):
            print(RUN_HELP)
            return 0
        from vf_tui.cli.launch import launch

        return launch(arguments[1:], demo=arguments[0] == "demo")
    options = parse(arguments)
    if options.command == "open":
        from vf_tui.cli.viewer import open_paths

        return open_paths(options.paths)
    from vf_tui.cli import commands

    status: int = getattr(commands, options.command)(options)
    return status
