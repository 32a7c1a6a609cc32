"""Which settings are secret, and how they are saved without their values."""

import re
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

from vf_engine.errors import InputError

HIDDEN = "<hidden-by-vf-tui>"
_PUBLIC_HEADERS = {"accept", "content-type", "user-agent", "http-referer", "x-title"}
_SECRET_NAME = re.compile("key|token|secret|passw|credential|auth|header|_pat$", re.IGNORECASE)
_HOLDS_A_SECRET = re.compile(
    r"((api|access|private|secret)[-_]?keys?|secrets?|password|authorization|headers|_pat"
    r"|(^|(?<!os)(?<!pad)(?<!stop)[-_])token)$",
    re.IGNORECASE,
)
_MAY_HOLD_A_KEY = re.compile("[-_]keys?$", re.IGNORECASE)
_KEY = re.compile(r"(?=.*\d)\S{12,}")
"""`serper_key` holds one, while `answer_key` holds a column's name."""
_PUBLIC_QUERY = {"api-version"}


def header_secrets(headers: dict[str, str]) -> list[str]:
    """Each value, and the token in it after a scheme such as "Bearer"."""
    values = [value for name, value in headers.items() if name.lower() not in _PUBLIC_HEADERS]
    return values + [value.rpartition(" ")[2] for value in values]


def url_secrets(url: str) -> list[str]:
    parts = urlsplit(url)
    password = parts.password or parts.username or ""
    values = [value for name, value in parse_qsl(parts.query) if name not in _PUBLIC_QUERY]
    return [password, unquote(password), *values]


def public_url(url: str) -> str:
    """`url` with anything that could be a credential hidden."""
    parts = urlsplit(url)
    user, _, host = parts.netloc.rpartition("@")
    query = "&".join(
        f"{name}={value if name in _PUBLIC_QUERY else HIDDEN}"
        for name, value in parse_qsl(parts.query)
    )
    return urlunsplit(parts._replace(netloc=f"{HIDDEN}@{host}" if user else host, query=query))


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def argument_secrets(arguments: list[str]) -> list[str]:
    """The values of options such as `--api-key X` and `--token=X`, and credentials in URLs."""
    secrets = []
    for previous, argument in pairwise(["", *arguments]):
        option, _, value = argument.partition("=")
        if previous.startswith("-") and "=" not in previous and is_secret_name(previous):
            secrets.append(argument)
        elif "://" in argument and not option.startswith("-"):
            secrets += url_secrets(argument)
        elif is_secret_name(option):
            secrets.append(value)
    return [secret for secret in secrets if secret and not secret.startswith("-")]


def without_secrets(settings: Any, key: str = "") -> Any:
    """Dumped settings, with the values of headers and of child processes' variables hidden."""
    if key == "headers" and isinstance(settings, dict):
        return dict.fromkeys(settings, HIDDEN)
    if isinstance(settings, dict):
        return {
            name: {
                variable: _hidden_variable(variable, str(text)) for variable, text in value.items()
            }
            if name == "env" and key and isinstance(value, dict)
            else without_secrets(value, name)
            for name, value in settings.items()
        }
    if key in ("base_url", "url") and isinstance(settings, str):
        return public_url(settings)
    if key == "args" and isinstance(settings, list) and all(isinstance(a, str) for a in settings):
        for secret in argument_secrets(settings):
            settings = [argument.replace(secret, HIDDEN) for argument in settings]
    return settings


def masked(settings: Any, key: str = "") -> Any:
    """Settings that another program saved, fit to be shown. It hid nothing itself."""
    if isinstance(settings, dict):
        if key.endswith("headers"):
            return dict.fromkeys(settings, HIDDEN)
        return {name: masked(value, str(name)) for name, value in settings.items()}
    if isinstance(settings, list):
        return without_secrets([masked(item, key) for item in settings], key)
    if isinstance(settings, str) and settings and _HOLDS_A_SECRET.search(key):
        return HIDDEN
    if isinstance(settings, str) and _MAY_HOLD_A_KEY.search(key) and _KEY.fullmatch(settings):
        return HIDDEN
    if isinstance(settings, str) and settings.startswith(("http://", "https://")):
        try:
            return public_url(settings)
        except ValueError:
            return HIDDEN
    return settings


def secrets_in(settings: Any, key: str = "") -> Iterator[str]:
    """The values that `masked` hides."""
    if isinstance(settings, dict):
        if key.endswith("headers"):
            yield from header_secrets({name: str(value) for name, value in settings.items()})
        else:
            for name, value in settings.items():
                yield from secrets_in(value, str(name))
    elif isinstance(settings, list):
        for item in settings:
            yield from secrets_in(item, key)
    elif isinstance(settings, str) and (shown := masked(settings, key)) != settings:
        yield from [settings] if shown == HIDDEN else url_secrets(settings)


def _hidden_variable(name: str, value: str) -> str:
    """A key may be rotated. Any other value keeps a checksum, too short to give it away, so that
    a resume can tell that it changed."""
    if is_secret_name(name):
        return HIDDEN
    return f"{HIDDEN}{zlib.crc32(value.encode(errors='replace')) & 0xFFFF:04x}"


def refuse_hidden(settings: Any, *path: str) -> None:
    """A saved config is read back without its secrets. A placeholder must never be sent."""
    if isinstance(settings, dict):
        for name, value in settings.items():
            refuse_hidden(value, *path, name)
    elif isinstance(settings, str | list) and HIDDEN in str(settings):
        *table, name = path
        flag = ".".join([*(part.replace("_", "-") for part in table), name])
        raise InputError(f"--{flag} held a secret, so it was not saved; give it again")
