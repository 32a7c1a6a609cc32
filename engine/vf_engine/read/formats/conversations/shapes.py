"""Which columns of a row hold its conversation."""

from contextlib import suppress
from typing import Any

from vf_engine import jsonio
from vf_engine.jsonio import Json

LISTS = ("messages", "conversations", "conversation")
REPLIES = ("completion", "response", "output", "chosen")
PROMPTS = ("prompt", "instruction", "input", "question", "query")
_REPLY_ROLES = ("assistant", "gpt", "function_call", "model", "bot", "ai")
_OF_VERIFIERS = ("example_id", "generation_ms", "timing", "is_completed")


def unwrapped(value: Any) -> Any:
    """A column of mixed types is saved as JSON text."""
    if type(value) is str and value.startswith("[") and value[1:].lstrip().startswith("{"):
        with suppress(ValueError):
            return jsonio.loads(value.encode(errors="replace"))
    return value


def as_messages(value: Any) -> list[Json] | None:
    """A list of messages, or one alone, as a list."""
    value = unwrapped(value)
    listed = value if type(value) is list else [value]
    is_chat = listed and all(type(item) is dict for item in listed)
    return listed if is_chat and ("role" in listed[0] or "from" in listed[0]) else None


def role_of(message: Json) -> str:
    return str(message.get("role") or message.get("from") or "user").lower()


def is_reply(message: Json) -> bool:
    return role_of(message) in _REPLY_ROLES


def writer_of(record: Json) -> str | None:
    if {"step", "prompt", "completion", "advantage"} <= record.keys():
        return "TRL"
    return "verl" if {"input", "output", "score"} <= record.keys() else None


def has_conversation(record: Json) -> bool:
    """A list of messages that nobody has answered is a task, and no result."""
    if "prompt" in record and "completion" in record:
        # Without a step, these are the columns of verifiers 0.1.
        return "step" in record and not any(key in record for key in _OF_VERIFIERS)
    has_reply = any(type(record.get(key)) is str or as_messages(record.get(key)) for key in REPLIES)
    for key in LISTS:
        if messages := as_messages(record.get(key)):
            has_result = "reward" in record or "error" in record
            return has_reply or has_result or any(map(is_reply, messages))
    has_prompt = any(
        type(record.get(key)) is str or as_messages(record.get(key)) for key in PROMPTS
    )
    return has_reply and (has_prompt or as_messages(record.get("chosen")) is not None)
