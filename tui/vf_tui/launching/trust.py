"""What playing a run's folder again would import, call and send. The folder may be anyone's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_text
from vf_engine.errors import InputError
from vf_engine.events.signature import is_own
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.formats.opening import open_run

_CODE_KEYS = {"id", "fn", "scorer", "command", "args", "cwd", "skills", "runtime"}
_VARIABLE_KEYS = {"api_key_var", "headers_from_env", "forward_env", "mcp_header_env"}
_PYTHON_FILE = re.compile(r"\.py(:\w+)?$")
_EXPANSION = re.compile(r"\$\{?\w")
_DEFAULT_HOST = "your default endpoint: Prime's, $OPENAI_BASE_URL or OpenAI's"
_MOST_ANCESTORS = 50


@dataclass(frozen=True)
class Exposure:
    """Each item is a setting's name and its value, as the folder spells them."""

    code: list[tuple[str, str]]
    hosts: list[tuple[str, str]]
    variables: list[tuple[str, str]]


def is_trusted(run: JournalRun) -> bool:
    """A replay that called no model has copied its parent's hosts without ever using them, so it
    is only as trusted as that."""
    for _ in range(_MOST_ANCESTORS):
        made = run.store.started.derivation
        if not is_own(run.folder, run.store.started):
            return False
        if made is None or made.goes_live:
            return True
        try:
            parent = open_run(Path(made.parent))
        except InputError:
            return False
        if not isinstance(parent, JournalRun) or parent.store.started.id != made.parent_id:
            return False
        run = parent
    return False


def exposure_of(run: JournalRun) -> Exposure:
    """From the config, which is what will be used. Raises InputError."""
    try:
        config = jsonio.loads(run.folder.config.read_bytes())
        settings = [*_settings(as_dict(config), ())]
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"can't read {run.folder.config}: {error}") from None
    exposure = Exposure([], [], [])
    for path, value in settings:
        item = ".".join(path), value
        if _VARIABLE_KEYS & {*path} or ("mcp_servers" in path and _EXPANSION.search(value)):
            exposure.variables.append(item)
        if "://" in value or path[-1].endswith("url"):
            exposure.hosts.append(item)
        if _names_code(path, value):
            exposure.code.append(item)
    if workdir := run.store.started.workdir:
        exposure.code.append(("run in, and imported from", workdir))
    for name, client in _clients(as_dict(config)):
        url = as_text(client.get("base_url"))
        if not url:
            exposure.hosts.append((name, _DEFAULT_HOST))
        if not client.get("api_key_var") and (not url or "pinference.ai" in url.lower()):
            exposure.variables.append(
                (name, "PRIME_API_KEY" + ("" if url else " or OPENAI_API_KEY"))
            )
    return exposure


def _names_code(path: tuple[str, ...], value: str) -> bool:
    # A process's variables can choose its code, as PYTHONPATH does.
    is_a_variable = "env" in path[1:-1]
    return bool(_CODE_KEYS & {*path} or is_a_variable or _PYTHON_FILE.search(value))


def _settings(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            name = "mcp_servers" if key == "mcpServers" else key.replace("-", "_")
            yield from _settings(inner, (*path, *name.split(".")))
    elif isinstance(value, list):
        for inner in value:
            yield from _settings(inner, path)
    elif isinstance(value, str) and value:
        yield path, value


def _clients(config: jsonio.Json) -> Iterator[tuple[str, jsonio.Json]]:
    client = as_dict(config.get("client"))
    yield "client", client
    for name, agent in as_dict(config.get("env")).items():
        if own := as_dict(as_dict(agent).get("client")):
            yield f"env.{name}.client", own
