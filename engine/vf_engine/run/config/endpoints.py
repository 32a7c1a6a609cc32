"""Finding the URL and the key that a client's settings, and the user's variables, stand for."""

import base64
import json
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit, urlunsplit

from pydantic import SecretStr

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.llm.endpoint import Endpoint
from vf_engine.redaction.settings import header_secrets, url_secrets
from vf_engine.run.config.client import ClientConfig, checked_url, origin

PRIME_URL = "https://api.pinference.ai/api/v1"
OPENAI_URL = "https://api.openai.com/v1"
PRIME_KEY, OPENAI_KEY = "PRIME_API_KEY", "OPENAI_API_KEY"


def resolve_endpoint(config: ClientConfig, flag: str = "--client") -> Endpoint:
    url, key_var, key = _destination(config, flag)
    parts = urlsplit(url)
    user, _, host = parts.netloc.rpartition("@")
    endpoint = Endpoint(
        SecretStr(urlunsplit(parts._replace(netloc=host))),
        key_var,
        config.timeout.model_dump(),
        flag,
    )
    secrets = [key, *url_secrets(url)]
    headers: dict[str, str] = {}
    if user:
        basic = base64.b64encode(unquote(user if ":" in user else f"{user}:").encode()).decode()
        headers["authorization"] = f"Basic {basic}"
        secrets += [basic]
    if key:
        headers["authorization"] = f"Bearer {key}"
    for name, (value, variable) in _extra_headers(config, url, key_var, flag).items():
        headers[name.lower()] = value
        endpoint.header_vars[name] = variable
        secrets += header_secrets({name: value})
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            source = f"${key_var}" if key and key in value else f"the {name} header"
            raise InputError(f"{source} holds characters that can't be sent in an HTTP header")
    endpoint.headers = {name: SecretStr(value) for name, value in headers.items()}
    endpoint.secrets = [SecretStr(secret) for secret in secrets if secret]
    return endpoint


def _destination(config: ClientConfig, flag: str) -> tuple[str, str | None, str]:
    """The base URL, the key's variable, and the key (empty for none)."""
    url, named = config.base_url, config.api_key_var
    if named in (None, PRIME_KEY) and (url is None or is_prime(url)):
        login = prime_login()
        if key := _variable(PRIME_KEY) or login.get("api_key"):
            return url or _prime_url(login), PRIME_KEY, str(key)
    if named is not None and not _variable(named):
        raise InputError(f"{flag}.api-key-var names {named}, which is not set; export {named}")
    if url is not None:
        return url, named, _variable(named) if named else ""
    openai_url = _variable("OPENAI_BASE_URL")
    if named not in (None, OPENAI_KEY) and not openai_url:
        raise InputError(f"which host is ${named} for? Give {flag}.base-url with it")
    key = _variable(named or OPENAI_KEY)
    if not (key or openai_url):
        raise InputError(
            f"no endpoint: give {flag}.base-url (such as http://localhost:8000/v1), or set "
            f"{PRIME_KEY}, or OPENAI_BASE_URL and {OPENAI_KEY}; `-m scripted` needs none"
        )
    try:
        return checked_url(openai_url or OPENAI_URL), (named or OPENAI_KEY) if key else None, key
    except ValueError as error:
        raise InputError(f"OPENAI_BASE_URL: {error}") from None


def _extra_headers(
    config: ClientConfig, url: str, key_var: str | None, flag: str
) -> dict[str, tuple[str, str | None]]:
    headers: dict[str, tuple[str, str | None]] = {}
    if key_var == PRIME_KEY and is_prime(url):
        team = _variable("PRIME_TEAM_ID") or prime_login().get("team_id")
        if team:
            headers["X-Prime-Team-ID"] = str(team), "PRIME_TEAM_ID"
    headers |= {name: (value, None) for name, value in config.headers.items()}
    for name, variable in config.headers_from_env.items():
        if value := _variable(variable):
            headers[name] = value, variable
    return headers


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def is_prime(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return f".{host}".endswith(".pinference.ai") or origin(url) == origin(_prime_url(prime_login()))


def _prime_url(login: Json) -> str:
    return _variable("PRIME_INFERENCE_URL") or str(login.get("inference_url") or PRIME_URL)


def prime_login() -> Json:
    """What `prime login` saved."""
    try:
        login = json.loads(Path("~/.prime/config.json").expanduser().read_bytes())
    except (OSError, ValueError, RuntimeError):
        return {}
    return login if isinstance(login, dict) else {}
