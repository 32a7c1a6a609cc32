"""How a body differs from the recorded one that it is most like, in any dialect."""

from dataclasses import dataclass

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_text
from vf_engine.events.messages import Message
from vf_engine.jsonio import Json
from vf_engine.read.analysis.diffs import MessageChange, message_changes, setting_changes


@dataclass(frozen=True)
class BodyChanges:
    messages: list[MessageChange]
    settings: list[MessageChange]
    """Each setting as if it were a message, with its name for a role."""


def body_changes(recorded: Json, sent: Json, field: str) -> BodyChanges:
    """`field` holds the conversation. Seeds are left out, as they are when replaying."""
    numbers: dict[tuple[str, str], int] = {}

    def numbered(body: Json) -> list[int]:
        items = body.get(field)
        texts = map(_role_and_text, items if isinstance(items, list) else [items])
        return [numbers.setdefault(text, len(numbers)) for text in texts]

    old, new = numbered(recorded), numbered(sent)
    messages = {number: _message(text, role) for (role, text), number in numbers.items()}
    settings = [
        MessageChange(0, key, _setting(was), _setting(now))
        for key, was, now in setting_changes(recorded, sent)
        if key not in (field, "seed")
    ]
    return BodyChanges(message_changes(old, new, messages), settings)


def _role_and_text(item: object) -> tuple[str, str]:
    """All of it, since any key may be the one that differs."""
    rest = dict(as_dict(item)) or {"content": item}
    role = as_text(rest.pop("role", None) or rest.pop("type", None))
    parts = [rest.pop("content")] if isinstance(rest.get("content"), str) else []
    parts += [f"{key}: {_text(value)}" for key, value in sorted(rest.items())]
    return role, "\n".join(parts)


def _text(value: object) -> str:
    return value if isinstance(value, str) else jsonio.pretty(value)


def _message(text: str, role: str) -> Message:
    return Message({"role": role, "content": text})


def _setting(value: object) -> Message | None:
    return None if value is None else _message(_text(value), "setting")
