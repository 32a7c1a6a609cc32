"""Telling from a tool's result that it raised."""

import re

from vf_engine.events.records import Error

_OPENING = re.compile(
    r"\s*(?:(?i:(?:tool ?)?error(?::| (?:executing|calling|in|while)\b))"
    r"|[\w.]+(?:Error|Exception)[:(]"
    r'|\{\s*"error"\s*:\s*(?:"[^"]|\{|true))'
)
_TRACEBACK = "Traceback (most recent call last)"
_RAISED = re.compile(r"^\s*(?:\w+\.)*(\w*(?:Error|Exception|Exit|Interrupt))\b", re.MULTILINE)
_UNTYPED = "ToolError"
_TAIL_CHARS = 4000


def inferred_error(result: str) -> Error | None:
    """Most formats don't record that a tool raised, so its result has to show it: by opening
    with an error, or by holding a traceback."""
    if not (_OPENING.match(result) or _TRACEBACK in result):
        return None
    return Error(raised_in(result) or _UNTYPED, "")


def raised_in(text: str) -> str | None:
    names = [name for name in _RAISED.findall(text[-_TAIL_CHARS:]) if name != "Error"]
    return names[-1] if names else None
