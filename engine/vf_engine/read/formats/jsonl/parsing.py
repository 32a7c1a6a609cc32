"""Parsing one saved line, however leniently it was written."""

import json
from typing import Any

import msgspec

from vf_engine.coerce import as_dict
from vf_engine.jsonio import Json

BOM = b"\xef\xbb\xbf"
MAX_NESTING = 200
TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep"
UNREADABLE = (ValueError, LookupError, OverflowError, RecursionError)
"""What a damaged record raises."""
_JSON_IN_STRINGS = ("prompt", "completion", "metrics", "timing", "info", "token_usage")
_any_value: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


def _load_leniently(line: bytes) -> Any:
    """For NaN, a BOM, a lone surrogate, a raw control character or a byte that isn't UTF-8."""
    text = line.decode("utf-8-sig", errors="replace")
    return json.loads(text, parse_constant=lambda _: None, strict=False)


def load(line: bytes, decoder: msgspec.json.Decoder[Any] = _any_value) -> Json:
    """Raises ValueError or RecursionError."""
    try:
        record = decoder.decode(line)
    except ValueError:
        record = _load_leniently(line)
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    for key in _JSON_IN_STRINGS:
        if isinstance(value := record.get(key), str) and value.startswith(("[{", "{")):
            record[key] = _unwrapped(key, value)
    return record


def _unwrapped(key: str, value: str) -> Any:
    try:
        inner = _load_leniently(value.encode(errors="replace"))
    except ValueError:
        return value
    if key not in ("prompt", "completion"):
        return inner
    # A reply that is itself JSON is no list of messages.
    is_chat = isinstance(inner, list) and all("role" in as_dict(item) for item in inner)
    return inner if is_chat else value


def cleaned(line: bytes) -> bytes:
    """The line in a form that msgspec takes. Raises ValueError or RecursionError."""
    return json.dumps(load(line), ensure_ascii=False).encode(errors="replace")


def check_nesting(record: Json) -> None:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        members = (m for v in level for m in (v.values() if type(v) is dict else v))
        if not (level := [member for member in members if type(member) in (dict, list)]):
            return
    raise RecursionError(TOO_DEEP)


def why_unreadable(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    said = (getattr(error, "strerror", None) or str(error))[:120]
    if said.startswith("it"):
        return said
    return f"it is not valid JSON ({said})" if hasattr(error, "pos") else f"it is damaged ({said})"
