"""What the commands' argument parsers have in common."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import NoReturn

_TAKE_A_FILTER = ("--where", "--a", "--b", "--by", "--column", "--curve", "--turns")


class ParserExit(SystemExit):
    """The usual exit after help or an error. From it, completion learns a command's parser."""

    def __init__(self, status: int, parser: ArgumentParser) -> None:
        super().__init__(status)
        self.parser = parser


class _Parser(ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stderr.write(message or "")
        raise ParserExit(status, self)


def new_parser(command: str, description: str) -> ArgumentParser:
    return _Parser(
        f"vf-tui {command}", description=description, formatter_class=RawDescriptionHelpFormatter
    )


def add_run(parser: ArgumentParser, name: str = "RUN") -> None:
    parser.add_argument("path", metavar=name, type=Path, help="a run's folder or file")


def add_reward(parser: ArgumentParser) -> None:
    parser.add_argument("--reward", metavar="NAME", help="take this part or column as the reward")


def add_json(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--json", action="store_true", help=help)


def parse(parser: ArgumentParser, arguments: list[str]) -> Namespace:
    words = list(arguments)
    # A filter may begin with a dash, which argparse would take for an option.
    for flag in _TAKE_A_FILTER:
        while flag in words[:-1]:
            place = words.index(flag)
            words[place : place + 2] = [f"{flag}={words[place + 1]}"]
    return parser.parse_intermixed_args(words)
