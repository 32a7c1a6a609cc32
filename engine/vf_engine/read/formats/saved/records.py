"""The times, errors and token counts inside a saved episode."""

import re
from datetime import datetime
from typing import Any

from vf_engine.coerce import as_dict, as_float, as_int, as_text
from vf_engine.events.records import ERROR_CHARS, UNTIMED, Error, Usage

_REPR = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_CHAIN = re.compile(r"""(\w+)\((|'[^']*'|"[^"]*")\) -> (\w+\(.*)""", re.DOTALL)
_RAISED = re.compile(r"^[\w.]+(Error|Exception|Exit)\b.*", re.MULTILINE)


def moment(value: Any) -> float:
    """A phase that was never reached is saved as 0."""
    return as_float(value) or UNTIMED


def dated(value: Any) -> float:
    """From ISO 8601. A time with no zone is taken for a local one."""
    try:
        return datetime.fromisoformat(value).timestamp()
    except (TypeError, ValueError, OverflowError):
        return UNTIMED


def error_of(saved: Any) -> Error:
    if type(saved) is not dict:
        return Error("Error", as_text(saved))
    return Error(
        as_text(saved.get("type")) or "Error",
        as_text(saved.get("message")),
        as_int(saved.get("status_code")),
        as_text(saved.get("traceback")) or None,
    )


def raised(text: str) -> Error:
    """From an exception's `repr`. verifiers may follow that with an arrow, and its cause's."""
    if chain := _CHAIN.fullmatch(text.strip()):
        return Error(chain[1], " -> ".join(filter(None, (chain[2], chain[3]))))
    match = _REPR.fullmatch(text.strip())
    return Error(match[1], match[2]) if match else Error("Error", text)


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
