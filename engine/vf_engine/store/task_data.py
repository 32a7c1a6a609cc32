"""A task's data, as far as its author set it."""

from vf_engine.jsonio import Json

_UNTOUCHED: Json = {
    "timeout": {},
    "skills": [],
    "network_allow": ["*"],
    "network_block": [],
    "artifacts": [],
    "artifact_max_bytes": 32 << 20,
    "resources": {},
}


def own_fields(data: Json) -> Json:
    """Without the fields that every task has, where they hold their defaults."""
    return {
        key: value
        for key, value in data.items()
        if key not in _UNTOUCHED or _UNTOUCHED[key] != value
    }
