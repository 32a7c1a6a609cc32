"""`vf-eval`'s command line: a taskset, `@ file` references and dotted flags.

prime-pydantic-config parses the same spelling, but hands back only a validated object, in which
`--sampling.top-k 20` is the string "20". The layers need the raw settings, with their types.
"""

import json
import re
from collections import deque
from pathlib import Path
from typing import Any

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.run.config.base import FlagText
from vf_engine.run.config.layers import overlay
from vf_engine.run.config.validation import flag

ALIASES = {
    "m": "model",
    "n": "select.limit",
    "s": "select.shuffle",
    "r": "num_rollouts",
    "group_size": "num_rollouts",
    "rollouts_per_example": "num_rollouts",
    "c": "max_concurrent",
    "o": "output_dir",
    "v": "verbose",
    "tui": "rich",
    "select.n": "select.limit",
    "select.s": "select.shuffle",
    "scorer": "env.taskset.task.scorer",
    "prompt_column": "env.taskset.prompt_column",
    "answer_column": "env.taskset.answer_column",
    "choices_column": "env.taskset.choices_column",
    "answer_format": "env.taskset.answer_format",
}
_SWITCHES = {
    "select.shuffle",
    "verbose",
    "rich",
    "push",
    "dry_run",
    "allow_changed_code",
    "fast_path",
}
_NAMED_FREELY = {"headers", "headers_from_env", "mcpServers", "mcp_servers"}
"""Tables whose keys keep their hyphens."""
_FILE = re.compile(r"@(.*\.(toml|json))?")
_ENDS_VALUES = re.compile(r"--?[A-Za-z]|@")
_FLAG = re.compile(r"--?[A-Za-z]")


def parse_arguments(arguments: list[str]) -> Json:
    """Raw settings. Flags beat files, and later ones beat earlier ones."""
    files: list[Json] = []
    flags: list[Json] = []
    taskset: str | None = None
    rest = deque(arguments)
    while rest:
        word = rest.popleft()
        if word.startswith("@"):
            files.append(_referenced_file(word, rest))
        elif _FLAG.match(word):
            flags.append(_flag(word, rest))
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


def _flag(word: str, rest: deque[str]) -> Json:
    name, has_value, inline = word.lstrip("-").partition("=")
    key = _setting(name)
    negated = re.sub(r"(^|\.)no_", r"\1", key, count=1)
    # A setting's own name may begin that way, as no_repeat_ngram_size does.
    takes_value = has_value or (
        "." in key and not key.startswith("no_") and rest and not _ENDS_VALUES.match(rest[0])
    )
    if negated != key and not takes_value:
        return _nested(_setting(negated), False)
    if rest and _FILE.fullmatch(rest[0]) and not has_value and key not in _SWITCHES:
        return _nested(key, _referenced_file(rest.popleft(), rest))
    words = [inline] if has_value else _take_values(key, rest)
    if not words:
        return _nested(key, True)
    return _nested(key, _value(words[0]) if len(words) == 1 else [*map(_value, words)])


def _take_values(key: str, rest: deque[str]) -> list[str]:
    if key in _SWITCHES:
        return [rest.popleft().lower()] if rest and rest[0].lower() in ("true", "false") else []
    may_be_a_list = key.startswith(("env.", "select.include", "select.exclude", "sampling.stop"))
    words: list[str] = []
    while rest and not _FLAG.match(rest[0]):
        if words and (not may_be_a_list or rest[0].startswith("@")):
            break
        words.append(rest.popleft())
    if not words and key in ALIASES.values():
        raise InputError(f"{flag(key)} needs a value")
    return words


def _setting(name: str) -> str:
    parts: list[str] = []
    for part in name.split("."):
        parts.append(part if parts and parts[-1] in _NAMED_FREELY else part.replace("-", "_"))
    key = ".".join(parts)
    return ALIASES.get(key, key)


def _value(word: str) -> Any:
    # A table is read now, so that it can merge with the file's.
    try:
        return json.loads(word) if word.startswith("{") else FlagText(word)
    except ValueError:
        return FlagText(word)


def _nested(key: str, value: Any) -> Json:
    first, _, rest = key.partition(".")
    return {first: _nested(rest, value) if rest else value}


def _referenced_file(word: str, rest: deque[str]) -> Json:
    name = word[1:] or (rest.popleft() if rest else "")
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
