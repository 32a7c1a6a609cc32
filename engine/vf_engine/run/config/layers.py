"""Laying one set of raw settings over another: a flag over a file, a user over an author."""

from typing import Any

from pydantic import BaseModel

from vf_engine.events.records import TOKEN_LIMITS
from vf_engine.jsonio import Json
from vf_engine.redaction.settings import HIDDEN
from vf_engine.run.config.client import origin
from vf_engine.run.config.sampling import changes_kind, flatten

_CREDENTIALS = ("api_key_var", "headers", "headers_from_env")


def overlay(base: Json, top: Json) -> Json:
    """`top` over `base`, recursing into tables. Nulls are kept, and neither input changes."""
    merged = dict(base)
    for key, value in top.items():
        old = merged.get(key)
        if old is not None and isinstance(value, str | list) and HIDDEN in str(value):
            # A saved config has lost a value that the env's author still supplies.
            continue
        if not (isinstance(old, dict) and isinstance(value, dict)):
            merged[key] = value
        elif key == "sampling":
            merged[key] = _overlay_sampling(flatten(old), flatten(value))
        elif key == "client" and _changes_host(old, value):
            # What was meant for one host never follows the URL to another.
            merged[key] = overlay({k: v for k, v in old.items() if k not in _CREDENTIALS}, value)
        elif key not in ("env", "taskset") and changes_kind(old, value):
            merged[key] = value
        else:
            merged[key] = overlay(old, value)
    return merged


def _overlay_sampling(old: Json, new: Json) -> Json:
    if new.keys() & TOKEN_LIMITS:
        old = {key: value for key, value in old.items() if key not in TOKEN_LIMITS}
    return overlay(old, new)


def _changes_host(old: Json, new: Json) -> bool:
    before, after = old.get("base_url"), new.get("base_url")
    return isinstance(before, str) and isinstance(after, str) and origin(before) != origin(after)


def explicit(config: BaseModel) -> Json:
    """What was set on `config`, as raw settings, each table naming its `id` or `type`."""
    raw: dict[str, Any] = {}
    for name, value in config:
        if name in config.model_fields_set or (name in ("id", "type") and value):
            raw[name] = explicit(value) if isinstance(value, BaseModel) else value
    return raw
