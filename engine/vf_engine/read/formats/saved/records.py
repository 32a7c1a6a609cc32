"""Loading a saved line, and the small records inside it."""

import json
import re
from typing import Any

import msgspec

from vf_engine.coerce import as_dict, as_float, as_int, as_text
from vf_engine.events.records import UNTIMED, Error, Usage
from vf_engine.jsonio import Json
from vf_engine.read.store.rows import ERROR_CHARS

MAX_NESTING = 200
TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep"
_JSON_IN_STRINGS = ("prompt", "completion", "metrics", "timing", "info", "token_usage")
_RAISED = re.compile(r"^[\w.]+(Error|Exception|Exit)\b.*", re.MULTILINE)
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


def moment(value: Any) -> float:
    """A phase that was never reached is saved as 0."""
    return as_float(value) or UNTIMED


def error_of(saved: Any) -> Error:
    if type(saved) is not dict:
        return Error("Error", as_text(saved))
    return Error(
        as_text(saved.get("type")) or "Error",
        as_text(saved.get("message")),
        as_int(saved.get("status_code")),
        as_text(saved.get("traceback")) or None,
    )


def brief(error: Error) -> str:
    """For a row. A harness's stderr is saved by its tail, and its exception is the news."""
    head, _, rest = error.message.partition(": ")
    if '\n  File "' in rest and (raised := _RAISED.search(rest)):
        error = Error(error.type, f"{head}: {raised[0]}", error.status_code)
    return str(error)[:ERROR_CHARS]


def output_tokens(completion: int, reasoning: int) -> int:
    """verifiers saves both as they came. Reasoning that exceeds the completion was left out."""
    return completion + reasoning if reasoning > completion else completion


def usage_of(saved: Any) -> Usage | None:
    saved = as_dict(saved)
    prompt, completion = as_int(saved.get("prompt_tokens")), as_int(saved.get("completion_tokens"))
    if prompt is None or completion is None:
        return None
    reasoning = as_int(saved.get("reasoning_tokens"))
    return Usage(
        prompt,
        output_tokens(completion, reasoning or 0),
        as_int(saved.get("cached_input_tokens")),
        reasoning,
        as_float(saved.get("cost")),
    )
