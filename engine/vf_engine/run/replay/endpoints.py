"""Where a run that is made from another sends its calls, if it may make any."""

import os

from msgspec.structs import replace

from vf_engine.coerce import as_dict
from vf_engine.events.records import AgentSpec
from vf_engine.jsonio import Json
from vf_engine.redaction.settings import HIDDEN

_NO_ENDPOINT = "http://replayed.invalid/v1"
_MAY_BE_MISSING = ("api_key_var", "headers")


def _clients(settings: Json) -> dict[str | None, Json]:
    """The run's, and each agent's own by its name."""
    owners = [(None, settings), *as_dict(settings.get("env")).items()]
    tables = {name: as_dict(as_dict(owner).get("client")) for name, owner in owners}
    return {name: table for name, table in tables.items() if table or name is None}


def _with_clients(settings: Json, clients: dict[str | None, Json]) -> Json:
    env = {
        name: {**table, "client": clients[name]} if name in clients else table
        for name, table in as_dict(settings.get("env")).items()
    }
    return {**settings, "client": clients[None], "env": env}


def without_endpoints(settings: Json) -> Json:
    """For a run that calls no model, and so must not need a key or a header that wasn't saved."""
    return _with_clients(settings, {name: _offline(c) for name, c in _clients(settings).items()})


def _offline(client: Json) -> Json:
    url, key_var = client.get("base_url"), client.get("api_key_var")
    offline = {name: value for name, value in client.items() if name not in _MAY_BE_MISSING}
    offline["base_url"] = url if url and HIDDEN not in url else _NO_ENDPOINT
    # A key that is there is still a secret to hide.
    return {**offline, "api_key_var": key_var} if key_var and os.getenv(key_var) else offline


def with_saved_endpoints(settings: Json, saved: Json) -> Json:
    """What such a run saves, so that it can in turn be forked."""
    return _with_clients(settings, _clients(saved))


def with_recorded_hosts(
    specs: dict[str, AgentSpec], recorded: dict[str, AgentSpec]
) -> dict[str, AgentSpec]:
    """Its replies came from where its parent's did."""
    return {
        name: replace(spec, url=old.url, key_var=old.key_var, headers=old.headers)
        if (old := recorded.get(name))
        else spec
        for name, spec in specs.items()
    }
