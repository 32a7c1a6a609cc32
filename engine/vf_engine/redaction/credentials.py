"""Telling a credential from an ordinary value, by its name and its shape."""

import os
import re
from collections.abc import Mapping

_STAND_INS = re.compile(
    r"(sk-)?(empty|none|null|dummy|fake|test|unused|unset|placeholder|x+|n/a|local|ollama"
    r"|lm-?studio|no|not[-_]?(needed|required|used|set))([-_]?(api[-_]?)?key([-_]required)?)?"
    r"|true|false|yes|off",
    re.IGNORECASE,
)
_ENDS_AS_A_SECRET = re.compile(
    r"(pass(word|wd|phrase)|secret|token|(api|access|secret|private|master)_?keys?"
    r"|_(pass|pwd|pat))[_\d]*$"
)
_MENTIONS_A_SECRET = re.compile(
    r"(^|_)((api)?keys?|token|secrets?|pass(word|wd)?|pat|credentials?|auth|authorization)\d*(_|$)"
)
_IS_A_SETTING = re.compile(
    r"(^|_)(max|min|num|per)_|(^|_)(eos|bos|pad|unk|sep|mask|stop|start|end)_token$"
    r"|_(file|path|dir|sock|url|uri|endpoint|host|name|var|env|type|user|limit|budget)$"
)
"""Names such as MAX_TOKEN, EOS_TOKEN and API_KEY_FILE."""
_WORD_OR_NUMBER = re.compile(r"[A-Za-z_]{1,19}|[\d.]{1,11}")
_RANDOM = re.compile(
    r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|[a-f\d]{8}(-[a-f\d]{4}){3}-|^sk-",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")


def is_stand_in(value: str) -> bool:
    """Whether it is what people give a server that asks for a key and checks none."""
    return _STAND_INS.fullmatch(value) is not None


def looks_random(value: str) -> bool:
    return _RANDOM.search(value) is not None


def holds_a_credential(name: str, value: str) -> bool:
    """For a variable, or a command's option."""
    name = name.lower().replace("-", "_")
    if _IS_A_SETTING.search(name):
        return False
    if _ENDS_AS_A_SECRET.search(name):
        return not _is_a_file(value)
    # OPENAI_KEY_PROD holds one, while SORT_KEY holds a column's name.
    return bool(
        _MENTIONS_A_SECRET.search(name)
        and not _WORD_OR_NUMBER.fullmatch(value)
        and not _is_a_file(value)
    )


def _is_a_file(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)


def variable_secrets(variables: Mapping[str, str]) -> list[str]:
    """The credentials among environment variables, and the passwords in their URLs."""
    secrets = []
    for name, value in variables.items():
        if holds_a_credential(name, value.strip()):
            secrets.append(value.strip())
        secrets += _URL_PASSWORD.findall(value)
    return secrets
