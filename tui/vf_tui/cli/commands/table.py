"""Every command, as `vf-tui --help` lists them. To add one, write its module and a line here."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple


class Subcommand(NamedTuple):
    name: str | None
    """Also that of its module, which has `main(arguments)`. Opening a path takes no name."""
    arguments: str
    purpose: str


_GROUPS = {
    "Get started": (
        Subcommand("demo", "", "watch a live run, with no key and no network"),
        Subcommand("init", "NAME", "write a small environment that runs at once"),
        Subcommand("completion", "SHELL", "have Tab complete commands in your shell"),
    ),
    "Run something, and watch it": (
        Subcommand("run", "TASKSET", "run an environment or a file of tasks"),
        Subcommand("tap", "-- COMMAND", "record the model calls of any program"),
        Subcommand("ctl", "RUN ACTION", "pause, resume, stop or steer a live run"),
    ),
    "Look at a run": (
        Subcommand(None, "[FOLDER...]", "browse the runs there, or in ./outputs"),
        Subcommand(None, "RUN", "open one, live or finished"),
        Subcommand("summary", "RUN", "print its totals and statistics"),
        Subcommand("ls", "RUN", "list its episodes"),
        Subcommand("show", "RUN [EPISODE]", "print transcripts"),
        Subcommand("curves", "RUN...", "chart it by training step, or over time"),
    ),
    "Find out what went wrong": (
        Subcommand("findings", "RUN", "say what goes with low reward, and what changed"),
        Subcommand("grep", "PATTERN RUN", "search every message"),
        Subcommand("ask", "RUN QUESTION", "have a model answer it about each episode"),
    ),
    "Check a fix": (
        Subcommand("replay", "RUN", "run your edited env on the recorded replies"),
        Subcommand("rescore", "RUN", "run your edited rewards on the transcripts"),
        Subcommand("fork", "RUN EPISODE", "go on from one of its turns, with a model"),
        Subcommand("compare", "RUN_A RUN_B", "say whether one run did better, task by task"),
    ),
    "Share it": (Subcommand("export", "RUN", "write an HTML report, Markdown, JSONL or CSV"),),
}
PURPOSES = {each.name: each.purpose for group in _GROUPS.values() for each in group if each.name}
NAMES = {*PURPOSES}


def load(name: str) -> Callable[[list[str]], int]:
    """Only the command that is asked for is imported, so that each starts quickly."""
    main: Callable[[list[str]], int] = import_module(f"vf_tui.cli.commands.{name}").main
    return main


def listing() -> str:
    groups = ([f"{title}:", *map(_line, group)] for title, group in _GROUPS.items())
    return "\n\n".join(map("\n".join, groups))


def _line(command: Subcommand) -> str:
    usage = f"{command.name} {command.arguments}" if command.name else command.arguments
    return f"  vf-tui {usage:<20} {command.purpose}"
