"""Where calls go, and which credentials go with them."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit, urlunsplit

from pydantic import SecretStr


@dataclass
class Endpoint:
    base_url: SecretStr
    """Its query can hold a key."""
    key_var: str | None
    timeouts: dict[str, float | None]
    """Seconds, under httpx's names: connect, read, write and pool."""
    flag: str
    """`--client`, or the agent's own table, for messages."""
    headers: dict[str, SecretStr] = field(default_factory=dict)
    header_vars: dict[str, str | None] = field(default_factory=dict)
    secrets: list[SecretStr] = field(default_factory=list)

    def url(self, route: str) -> str:
        parts = urlsplit(self.base_url.get_secret_value())
        return urlunsplit(parts._replace(path=parts.path.rstrip("/") + route))

    def plain_headers(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in self.headers.items()}
