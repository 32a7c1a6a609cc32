"""`vf-eval`'s command line: a taskset, `@ file` references and dotted flags.

prime-pydantic-config parses the same spelling, but hands back only a validated object, in which
`--sampling.top-k 20` is the string "20". The layers need the raw settings, with their types.
"""

import json
from collections import deque
from pathlib import Path
from typing import Any

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.run.config.base import FlagText
from vf_engine.run.config.flag_words import ALIASES, FLAG, SWITCHES, TypedFlag, take_file, take_flag
from vf_engine.run.config.layers import overlay
from vf_engine.run.config.validation import flag


def parse_arguments(arguments: list[str]) -> Json:
    """Raw settings. Flags beat files, and later ones beat earlier ones."""
    files: list[Json] = []
    flags: list[Json] = []
    taskset: str | None = None
    rest = deque(arguments)
    while rest:
        word = rest.popleft()
        if word.startswith("@"):
            files.append(_referenced_file(take_file(word, rest)))
        elif FLAG.match(word):
            flags.append(_flag(take_flag(word, rest)))
        elif taskset is None:
            taskset = word
            flags.append(_nested("env.taskset.id", word))
        else:
            raise InputError(f"unexpected argument {word!r}: the taskset is already {taskset!r}")
    typed_together: Json = {}
    settings: Json = {}
    try:
        for typed in flags:
            typed_together = overlay(typed_together, typed)
        for layer in (*files, typed_together):
            settings = overlay(settings, layer)
    except ValueError as error:
        raise InputError(f"bad config: {error}") from None
    return settings


def _flag(typed: TypedFlag) -> Json:
    key, words = typed.key, typed.words
    if typed.file is not None:
        return _nested(key, _referenced_file(typed.file))
    if words:
        return _nested(key, _value(words[0]) if len(words) == 1 else [*map(_value, words)])
    if not typed.is_negated and key in ALIASES.values() and key not in SWITCHES:
        raise InputError(f"{flag(key)} needs a value")
    return _nested(key, not typed.is_negated)


def _value(word: str) -> Any:
    # A table is read now, so that it can merge with the file's.
    try:
        return json.loads(word) if word.startswith("{") else FlagText(word)
    except ValueError:
        return FlagText(word)


def _nested(key: str, value: Any) -> Json:
    first, _, rest = key.partition(".")
    return {first: _nested(rest, value) if rest else value}


def _referenced_file(name: str) -> Json:
    if not name:
        raise InputError("@ needs a config file after it")
    return read_config_file(Path(name).expanduser())


def read_config_file(path: Path) -> Json:
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = json.loads(text) if path.suffix == ".json" else _toml(text)
    except OSError as error:
        raise InputError(f"can't read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        kind = "JSON" if path.suffix == ".json" else "TOML"
        raise InputError(f"{path} is not valid {kind}: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold a table of settings")
    for alias, key in ALIASES.items():
        table_name, _, name = alias.rpartition(".")
        table = settings.get(table_name) if table_name else settings
        if isinstance(table, dict) and name in table:
            value = table.pop(name)
            settings = overlay(settings, _nested(key, value))
    return settings


def _toml(text: str) -> Json:
    # Imported here, so that a run with no config file starts sooner.
    import tomllib

    return tomllib.loads(text)
