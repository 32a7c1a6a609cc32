"""What `rescore`, `replay` and `fork` share: their own arguments, ahead of `run`'s flags."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from vf_engine.errors import InputError
from vf_tui.cli.output import read_run
from vf_tui.cli.where import named_rows, selected

RUN_FLAGS = "It also takes `vf-tui run`'s flags, such as -o, --run.name and --no-tui."


def parse_own(parser: ArgumentParser, arguments: list[str]) -> tuple[Namespace, list[str]]:
    """The command's own arguments, and the rest. argparse alone would take the value of one of
    `run`'s flags for an episode, and a reply that begins with a dash for a flag."""
    # argparse has no public list of a parser's options.
    options = parser._option_string_actions
    own: list[str] = []
    rest: list[str] = []
    words, is_after_run_flag = iter(arguments), False
    for word in words:
        if option := options.get(word.partition("=")[0]):
            value = None if "=" in word or option.nargs == 0 else next(words, None)
            own.append(word if value is None else f"{word}={value}")
            is_after_run_flag = False
        elif word.startswith(("-", "@")) or is_after_run_flag:
            rest.append(word)
            is_after_run_flag = not word.startswith(("--no-tui", "--dry-run"))
        else:
            own.append(word)
    return parser.parse_intermixed_args(own), rest


def chosen_episodes(
    path: Path, named: list[str], where: list[str] | None
) -> tuple[int, ...] | None:
    """Their row numbers; None for all. Raises InputError."""
    if not (named or where):
        return None
    reader = read_run(path)
    rows, _ = selected(reader, where)
    wanted = {row for typed in named for row in named_rows(reader, typed)}
    if not (numbers := tuple(row.number for row in rows if row in wanted or not named)):
        raise InputError("--where matches no episode")
    return numbers
