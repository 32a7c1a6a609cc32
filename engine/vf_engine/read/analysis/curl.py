"""A recorded request as a shell command."""

import json
import re
from shlex import quote

from vf_engine.events.records import AgentSpec
from vf_engine.jsonio import Json

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def curl_command(spec: AgentSpec, body: Json) -> str:
    """Secrets appear as the names of variables. A run's folder may come from anyone, so every
    other word is quoted, and is ASCII."""
    headers = [quote("Content-Type: application/json")]
    if spec.key_var:
        scheme = "x-api-key: " if spec.url.endswith("/messages") else "Authorization: Bearer "
        headers.append(_from_variable(scheme, spec.key_var))
    headers += [
        _from_variable(f"{_word(name)}: ", var or name) for name, var in spec.headers.items()
    ]
    url = json.dumps(spec.url)[1:-1]
    # printf is built in, so the body isn't bound by the system's limit on one argument.
    lines = [
        f"printf %s {quote(json.dumps(body))} |\n  curl -sS -N --globoff --url {quote(url)}",
        *(f"-H {header}" for header in headers),
        "--data-binary @-",
    ]
    return " \\\n  ".join(lines)


def _word(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _from_variable(prefix: str, name: str) -> str:
    if not _VARIABLE.fullmatch(name):
        name = "HEADER_" + _word(name).upper().replace("-", "_")
    return f'"{prefix}${name}"'
