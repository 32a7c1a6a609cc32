"""Which settings are secret, and how they are saved without their values."""

from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

from vf_engine.errors import InputError

HIDDEN = "<hidden-by-vf-tui>"
_PUBLIC_HEADERS = {"accept", "content-type", "user-agent", "http-referer", "x-title"}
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


def without_secrets(settings: Any, key: str = "") -> Any:
    """Dumped settings, with the values of headers and of child processes' variables hidden."""
    if isinstance(settings, dict):
        return {
            name: dict.fromkeys(value, HIDDEN)
            if isinstance(value, dict) and (name == "headers" or (name == "env" and key))
            else without_secrets(value, name)
            for name, value in settings.items()
        }
    if key in ("base_url", "url") and isinstance(settings, str):
        return public_url(settings)
    return settings


def refuse_hidden(settings: Any, *path: str) -> None:
    """A saved config is read back without its secrets. A placeholder must never be sent."""
    if isinstance(settings, dict):
        for name, value in settings.items():
            refuse_hidden(value, *path, name)
    elif isinstance(settings, str) and HIDDEN in settings:
        *table, name = path
        flag = ".".join([*(part.replace("_", "-") for part in table), name])
        raise InputError(f"--{flag} held a secret, so it was not saved; give it again")
