"""Answering a shell's Tab, from the commands' own parsers. argcomplete speaks to the shell."""

import io
import os
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from argcomplete import autocomplete
from argcomplete.completers import ChoicesCompleter, FilesCompleter

from vf_engine.errors import InputError
from vf_tui.cli.arguments import ParserExit
from vf_tui.cli.commands import table
from vf_tui.render.safe import clean_line

if TYPE_CHECKING:
    from vf_engine.read.reader import RunReader
    from vf_engine.run.config.flag_listing import Flag

_READING_SECONDS = 0.3
"""Of a large run, only the start is offered."""
_MOST_EPISODES = 500
_PLAY_A_RUN = ("run", "demo", "replay", "rescore", "fork")
_FILES = FilesCompleter()


def complete(opening: ArgumentParser) -> None:
    """`opening` is the parser that runs when no command is named. This ends the process."""
    line = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", 0))]
    # The last word is the one being typed, and is empty after a space.
    typed = f"{line}.".split()[1:-1]
    if typed and typed[0] in table.NAMES:
        parser = ArgumentParser("vf-tui", add_help=False)
        own = _with_completers(_parser_of(typed[0], typed[1:]))
        parser.add_subparsers().add_parser(typed[0], parents=[own], add_help=False)
    else:
        parser = _with_completers(opening, _FILES if typed else _commands_or_paths)
    autocomplete(parser, always_complete_options=False, default_completer=ChoicesCompleter(()))


def _parser_of(command: str, typed: list[str]) -> ArgumentParser:
    """A command makes its parser as it starts, and `--help` stops it right there."""
    is_training = command == "demo" and "--training" in typed
    parser = ArgumentParser()
    try:
        with redirect_stdout(io.StringIO()):
            table.load(command)(["--training", "--help"] if is_training else ["--help"])
    except ParserExit as exit:
        parser = exit.parser
    if command == "demo":
        parser.add_argument("--training", action="store_true", help="a scripted training run")
    elif command in ("run", "tap"):
        # A taskset and its `@` files, or the program to record.
        parser.add_argument("files", type=Path, nargs="*")
    own = {flag for action in parser._actions for flag in action.option_strings}
    for flag in () if is_training else _config_flags(command):
        if flag.spelling in own:
            continue
        is_short = flag.spelling.lstrip("-").replace("-", "_") != flag.setting
        help = flag.setting if is_short and not flag.is_switch else None
        if flag.is_path or flag.setting == "resume":
            parser.add_argument(flag.spelling, type=Path, help=help)
        elif flag.is_switch:
            parser.add_argument(flag.spelling, action="store_true")
        else:
            parser.add_argument(flag.spelling, choices=flag.choices or None, help=help)
    return parser


def _config_flags(command: str) -> Iterator["Flag"]:
    """Those that the command reads as a config's settings, and not with argparse."""
    if command not in (*_PLAY_A_RUN, "tap", "ask"):
        return
    from vf_engine.run.config.env import EnvConfig, TasksetConfig
    from vf_engine.run.config.flag_listing import flags_of
    from vf_engine.run.config.run import RunConfig
    from vf_engine.run.envs.single_agent import SingleAgentEnvConfig
    from vf_engine.run.envs.task_file import FileTasksetConfig

    flags = flags_of(RunConfig, {EnvConfig: SingleAgentEnvConfig, TasksetConfig: FileTasksetConfig})
    if command == "tap":
        from vf_engine.run.tap.config import TapConfig

        flags = flags_of(TapConfig, {})
    elif command == "ask":
        from vf_engine.run.asking.asker import TAKEN_SETTINGS

        flags = (flag for flag in flags if flag.setting.partition(".")[0] in TAKEN_SETTINGS)
    yield from flags


def _with_completers(parser: ArgumentParser, paths: Callable[..., Any] = _FILES) -> ArgumentParser:
    """Each by what its argument is called in the help."""
    for action in parser._actions:
        if completer := _completer(action, paths):
            vars(action)["completer"] = completer
    return parser


def _completer(action: Action, paths: Callable[..., Any]) -> Callable[..., Any] | None:
    name = str(action.metavar)
    if action.type is Path:
        return paths
    if name.endswith("PATH"):
        return _FILES
    if name.endswith("EPISODE"):
        return _episodes
    if name == "FILTER":
        return _terms
    return _fields if name == "FIELD" else None


def _commands_or_paths(prefix: str, **_: object) -> dict[str, str]:
    """A folder such as `demo` mustn't crowd the commands before anything is typed."""
    return dict.fromkeys(_FILES(prefix) if prefix else (), "") | table.PURPOSES


def _run_of(options: Namespace) -> "RunReader | None":
    from vf_engine.read.formats.opening import open_run

    paths = [getattr(options, "path", None), *(getattr(options, "paths", None) or ())]
    if path := next(filter(None, paths), None):
        with suppress(InputError, OSError):
            reader = open_run(Path(path).expanduser())
            reader.catch_up(_READING_SECONDS)
            return reader
    return None


def _episodes(prefix: str, parsed_args: Namespace, **_: object) -> list[str]:
    reader = _run_of(parsed_args)
    ids = (row.id for row in reader.store.rows) if reader else iter(())
    return [*islice((each for each in ids if each.startswith(prefix)), _MOST_EPISODES)]


def _terms(prefix: str, parsed_args: Namespace, **_: object) -> list[str]:
    """Of a filter in quotes, its last word."""
    from vf_engine.read.analysis.filters import completions
    from vf_engine.read.analysis.scope import Scope

    if (reader := _run_of(parsed_args)) is None:
        return []
    reader.measure(_READING_SECONDS)
    before, space, word = prefix.rpartition(" ")
    return [before + space + clean_line(each) for each in completions(word, Scope.of(reader))]


def _fields(parsed_args: Namespace, **_: object) -> dict[str, str]:
    from vf_engine.read.analysis.fields import field_choices
    from vf_engine.read.analysis.scope import Scope

    if (reader := _run_of(parsed_args)) is None:
        return {}
    reader.measure(_READING_SECONDS)
    choices = field_choices(Scope.of(reader), is_measured=True)
    return {clean_line(name): meaning for name, meaning in choices.items()}
