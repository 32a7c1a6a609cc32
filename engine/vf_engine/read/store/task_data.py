"""A task's data, as far as its author set it."""

from vf_engine.jsonio import Json, dotted

SETUP_DEFAULTS: Json = {
    "timeout": {},
    "skills": [],
    "network_allow": ["*"],
    "network_block": [],
    "network": {"allow": ["*"], "block": []},
    "scoring": {
        "mode": "shared",
        "retries": {"max_retries": 2, "rules": []},
        "skip_on_truncated": False,
        "skip_on_timeout": False,
    },
    "artifacts": [],
    "artifact_max_bytes": 32 << 20,
    "resources": {},
}
"""The fields that verifiers gives every task, which say how it is run and not what it asks."""


def own_fields(data: Json) -> Json:
    """Without the fields that every task has, where they hold their defaults."""
    return {key: value for key, value in data.items() if not _is_default(key, value)}


def _is_default(key: str, value: object) -> bool:
    if key not in SETUP_DEFAULTS:
        return False
    default = SETUP_DEFAULTS[key]
    # Some writers spell out a table's null fields.
    return value == default or (
        type(value) is dict and dotted({key: value}) == dotted({key: default})
    )
