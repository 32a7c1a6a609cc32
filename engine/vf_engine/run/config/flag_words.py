"""Which words of a command line belong to each flag. It loads no config class, so it is quick."""

import re
from collections import deque
from typing import NamedTuple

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
SWITCHES = {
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
FLAG = re.compile(r"--?[A-Za-z]")


class TypedFlag(NamedTuple):
    key: str
    """The setting's full name, with underscores."""
    words: list[str]
    file: str | None = None
    """Given with `@`, in place of words."""
    is_negated: bool = False


def take_flag(word: str, rest: deque[str]) -> TypedFlag:
    """What belongs to it is taken from the front of `rest`."""
    name, has_value, inline = word.lstrip("-").partition("=")
    key = _setting(name)
    if has_value:
        return TypedFlag(key, [inline])
    negated = re.sub(r"(^|\.)no_", r"\1", key, count=1)
    # A setting's own name may begin that way, as no_repeat_ngram_size does.
    takes_value = (
        "." in key and not key.startswith("no_") and rest and not _ENDS_VALUES.match(rest[0])
    )
    if negated != key and not takes_value:
        return TypedFlag(_setting(negated), [], is_negated=True)
    if rest and _FILE.fullmatch(rest[0]) and key not in SWITCHES:
        return TypedFlag(key, [], file=take_file(rest.popleft(), rest))
    return TypedFlag(key, _take_values(key, rest))


def take_file(word: str, rest: deque[str]) -> str:
    """The name in `@name` or `@ name`. Empty where there is none."""
    return word[1:] or (rest.popleft() if rest else "")


def _take_values(key: str, rest: deque[str]) -> list[str]:
    if key in SWITCHES:
        return [rest.popleft().lower()] if rest and rest[0].lower() in ("true", "false") else []
    may_be_a_list = key.startswith(("env.", "select.include", "select.exclude", "sampling.stop"))
    words: list[str] = []
    while rest and not FLAG.match(rest[0]):
        if words and (not may_be_a_list or rest[0].startswith("@")):
            break
        words.append(rest.popleft())
    return words


def _setting(name: str) -> str:
    parts: list[str] = []
    for part in name.split("."):
        parts.append(part if parts and parts[-1] in _NAMED_FREELY else part.replace("-", "_"))
    key = ".".join(parts)
    return ALIASES.get(key, key)
