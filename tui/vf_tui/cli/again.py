"""What `rescore`, `replay` and `fork` share: their own arguments, ahead of `run`'s flags."""

from argparse import ArgumentParser, Namespace
from collections import deque
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.run.config.flag_words import take_file, take_flag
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
    words = deque(arguments)
    while words:
        start, word = len(arguments) - len(words), words.popleft()
        if option := options.get(word.partition("=")[0]):
            has_value = words and "=" not in word and option.nargs != 0
            own.append(f"{word}={words.popleft()}" if has_value else word)
        elif word.startswith(("-", "@")):
            (take_file if word.startswith("@") else take_flag)(word, words)
            rest += arguments[start : len(arguments) - len(words)]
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
