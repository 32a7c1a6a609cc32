"""Where a request first differs from a recorded one, in words."""

import os

from vf_engine import jsonio
from vf_engine.coerce import as_text
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect

_QUOTED_CHARS = 60
_LEAD_CHARS = 20


def shared_messages(dialect: Dialect, recorded: Json, sent: Json) -> int:
    """How many messages the two start with in common."""
    old, new = dialect.conversation(recorded), dialect.conversation(sent)
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def first_difference(dialect: Dialect, recorded: Json | None, sent: Json) -> str:
    """What its sender did, as the rest of a sentence."""
    if recorded is None:
        return "made more requests than were recorded"
    old, new = dialect.conversation(recorded), dialect.conversation(sent)
    shared = shared_messages(dialect, recorded, sent)
    if shared < min(len(old), len(new)):
        was, now = old[shared], new[shared]
        changed = (key for key in {**was, **now} if was.get(key) != now.get(key))
        key = next(changed, "content")
        change = _change(was.get(key), now.get(key))
        return f"sent another message {shared + 1} ({now.get('role')}): {change}"
    if len(old) != len(new):
        return f"sent {len(new):,} messages where {len(old):,} were recorded"
    for key in {**recorded, **sent}:
        if key != "seed" and recorded.get(key) != sent.get(key):
            return f"sent another {key}: {_change(recorded.get(key), sent.get(key))}"
    return "sent a request more often than was recorded"


def _change(old: object, new: object) -> str:
    was, now = (as_text(value) if value is not None else "nothing" for value in (old, new))
    start = max(0, len(os.path.commonprefix([was, now])) - _LEAD_CHARS)  # noqa: RUF071
    return f"{_quoted(was, start)} is now {_quoted(now, start)}"


def _quoted(text: str, start: int) -> str:
    end = start + _QUOTED_CHARS
    return jsonio.inline(("…" if start else "") + text[start:end] + ("…" if text[end:] else ""))
