"""Every command, as `vf-tui --help` lists them. To add one, write its module and a line here."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple


class Subcommand(NamedTuple):
    name: str | None
    """Also that of its module, which has `main(arguments)`. Opening a path takes no name."""
    arguments: str
    purpose: str


_STARTING = (
    Subcommand("demo", "", "a live run that needs no key and no network; or with --training"),
    Subcommand("run", "TASKSET ...", "run an evaluation and open its monitor"),
    Subcommand("tap", "-- COMMAND", "record any program's model calls, and open the monitor"),
    Subcommand(None, "RUN", "reopen a run's folder, live or finished"),
    Subcommand(
        None, "[FOLDER...]", "browse the runs there, or in ./outputs and ./environments/*/outputs"
    ),
    Subcommand("init", "NAME", "write a small environment and config that run at once"),
)
_ON_A_RUN = (
    Subcommand("summary", "RUN", "the run's totals, and with --stats its statistics"),
    Subcommand("ls", "RUN", "one row an episode, or with --groups a task"),
    Subcommand("show", "RUN [EP]", "episodes in full"),
    Subcommand("grep", "PATTERN RUN", "one row a matching message"),
    Subcommand("curves", "RUN...", "charts by training step or over time, of one run or several"),
    Subcommand("findings", "RUN", "what goes with reward, what differs, and trouble with the env"),
    Subcommand("ask", "RUN QUESTION", "have a model answer it for each episode, as a field"),
    Subcommand("compare", "A B", "two runs or steps paired by task, or more in a table"),
    Subcommand("export", "RUN", "Markdown, chat JSONL or CSV"),
    Subcommand("ctl", "RUN ACTION", "pause, resume, stop, concurrency, cancel, rerun or reply"),
)
_AGAIN = (
    Subcommand("rescore", "RUN", "today's rewards, on the saved transcripts"),
    Subcommand("replay", "RUN", "today's env, on the recorded replies; --watch at each save"),
    Subcommand("fork", "RUN EP ...", "go on from one turn of an episode, or from each"),
)
_GROUPS = (_STARTING, _ON_A_RUN, _AGAIN)
NAMES = {command.name for group in _GROUPS for command in group if command.name}


def load(name: str) -> Callable[[list[str]], int]:
    """Only the command that is asked for is imported, so that each starts quickly."""
    main: Callable[[list[str]], int] = import_module(f"vf_tui.cli.commands.{name}").main
    return main


def listing() -> str:
    return "\n\n".join("\n".join(map(_line, group)) for group in _GROUPS)


def _line(command: Subcommand) -> str:
    usage = f"{command.name} {command.arguments}" if command.name else command.arguments
    return f"  vf-tui {usage:<17} {command.purpose}"
