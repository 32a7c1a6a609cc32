"""The endpoints that a tap stands in front of, each behind a secret of its own."""

import secrets
from urllib.parse import urlsplit

import httpx

from vf_engine.llm.transport import Transport

OPENAI, ANTHROPIC = "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"
_VERSION = "/v1"


class Upstream:
    def __init__(self, url: str, variable: str, port: int) -> None:
        """`variable` gives a program the tap's URL for it. Raises InputError."""
        parts = urlsplit(url)
        path = parts.path.rstrip("/")
        self.variable = variable
        self.host = parts.netloc
        self.secret = secrets.token_hex(12)
        self.transport = Transport(httpx.URL(url))
        # Programs take /v1 off to reach routes such as /tokenize, and Anthropic's SDK adds its own.
        self._root = f"{parts.scheme}://{parts.netloc}{path.removesuffix(_VERSION)}"
        self._query = parts.query
        version = _VERSION if variable == OPENAI and path.endswith(_VERSION) else ""
        self.tap_url = f"http://127.0.0.1:{port}/{self.secret}{version}"

    def url(self, path: str, query: str) -> str:
        """`path` is what followed the secret. It is empty or begins with a slash, so it can't
        change the host."""
        query = "&".join(filter(None, (self._query, query)))
        return self._root + path + (f"?{query}" if query else "")
