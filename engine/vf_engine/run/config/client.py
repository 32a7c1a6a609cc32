"""Which endpoint to call, under `--client.*`."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import PositiveFloat, field_validator

from vf_engine.run.config.base import BaseConfig, needs_verifiers


class ClientTimeoutConfig(BaseConfig):
    """Seconds; None waits for ever."""

    connect: PositiveFloat | None = 30.0
    read: PositiveFloat | None = 600.0
    """The longest silence before a call counts as stalled."""
    write: PositiveFloat | None = None
    pool: PositiveFloat | None = None


class ClientConfig(BaseConfig):
    type: Literal["eval", "train"] = "eval"
    base_url: str | None = None
    api_key_var: str | None = None
    """The name of the variable that holds the key."""
    headers: dict[str, str] = {}
    headers_from_env: dict[str, str] = {}
    """Header names, each with the variable that holds its value."""
    timeout: ClientTimeoutConfig = ClientTimeoutConfig()

    @field_validator("type")
    @classmethod
    def _eval_only(cls, kind: str) -> str:
        if kind != "eval":
            raise ValueError(needs_verifiers("the train client"))
        return kind

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        return url if url is None else checked_url(url)

    @field_validator("api_key_var")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("give the name of the variable that holds the key, not the key")
        return name


def checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an http(s) URL, such as http://localhost:8000/v1")
    return url.strip()


def origin(url: str) -> tuple[str, str]:
    """The scheme and the host with its port: where a key may go."""
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()
