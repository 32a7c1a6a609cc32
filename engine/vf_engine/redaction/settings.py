"""Which settings are secret, and how they are saved without their values."""

import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

from vf_engine.errors import InputError
from vf_engine.redaction.credentials import holds_a_credential, looks_random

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
_CARRIES_A_CREDENTIAL = re.compile(
    r"(key|token|secret|password|passwd|credentials?|auth|authorization|authentication|cookie"
    r"|signature|jwt|(^|[-_])(sig|pat|pass|code))([-_]?\d+)?$",
    re.IGNORECASE,
)
"""The name of a header, or of a URL's parameter."""
_SCHEME = re.compile(r"(bearer|basic|token|api-?key) ", re.IGNORECASE)


def header_secrets(headers: dict[str, str]) -> list[str]:
    """The credentials: each whole, and its token after a scheme such as "Bearer"."""
    secrets = []
    for name, value in headers.items():
        if name.lower() not in _PUBLIC_HEADERS and _is_credential(name, value):
            secrets += [value, value.rpartition(" ")[2]]
        if name.lower() == "cookie":
            secrets += filter(looks_random, re.split("[=; ]", value))
    return secrets


def url_secrets(url: str) -> list[str]:
    parts = urlsplit(url)
    password = parts.password or parts.username or ""
    values = [value for name, value in parse_qsl(parts.query) if _is_credential(name, value)]
    return [password, unquote(password), *values]


def sent_secrets(headers: Mapping[str, str], url: str) -> list[str]:
    """The credentials of a request that other code made."""
    named = {
        name: value
        for name, value in headers.items()
        # An idempotency key is no secret, and each request has a new one.
        if is_secret_name(name) and "idempotency" not in name.lower()
    }
    return [*header_secrets(named), *url_secrets(url)]


def _is_credential(name: str, value: str) -> bool:
    return bool(
        _CARRIES_A_CREDENTIAL.search(name)
        or holds_a_credential(name, value)
        or _SCHEME.match(value)
        or looks_random(value)
    )


def private_values(headers: dict[str, str], url: str) -> list[str]:
    """What isn't saved of a request's headers and query, credential or not."""
    query = parse_qsl(urlsplit(url).query)
    return [
        *(value for name, value in headers.items() if name.lower() not in _PUBLIC_HEADERS),
        *(value for name, value in query if name not in _PUBLIC_QUERY),
    ]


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
    """The values of options such as `--api-key X` and `--token=X`, and credentials in URLs and
    in `--header "Name: X"`."""
    secrets = []
    for option, value in _options(arguments):
        if "://" in value:
            secrets += url_secrets(value)
        if "header" in option.lower() or option == "-H":
            name, _, text = value.partition(":")
            secrets += header_secrets({name: text.strip()})
        elif holds_a_credential(option, value):
            secrets.append(value)
    return [secret for secret in secrets if secret]


def _options(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each value, with the option or variable that it is given to, if any."""
    for previous, argument in pairwise(["", *arguments]):
        if previous.startswith("-") and "=" not in previous and not argument.startswith("-"):
            yield previous, argument
        name, equals, value = argument.partition("=")
        yield (name, value) if equals and "://" not in name else ("", argument)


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
        # A setting can be given again, so here a name that only hints at a secret is enough.
        hinted = [value for name, value in _options(settings) if value and is_secret_name(name)]
        for secret in (*hinted, *argument_secrets(settings)):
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
    flags = [*_hidden_flags(settings, *path)]
    if len(flags) == 1:
        raise InputError(f"{flags[0]} held a secret, so it was not saved; give it again")
    if flags:
        raise InputError(
            f"{', '.join(flags)} held secrets, so they were not saved; give them again"
        )


def _hidden_flags(settings: Any, *path: str) -> Iterator[str]:
    if isinstance(settings, dict):
        for name, value in settings.items():
            yield from _hidden_flags(value, *path, name)
    elif isinstance(settings, str | list) and HIDDEN in str(settings):
        *table, name = path
        yield "--" + ".".join([*(part.replace("_", "-") for part in table), name])
