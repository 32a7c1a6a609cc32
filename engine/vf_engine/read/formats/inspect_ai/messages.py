"""A sample's messages in the Chat dialect, with what Inspect stores only once put back."""

from itertools import compress
from typing import Any

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.messages import chat_message

_REFERENCES = ("attachment://", "tc://")


def resolved(value: Any, attachments: Json) -> Any:
    """With each reference to an attachment replaced by its text."""
    if type(value) is str:
        if value.startswith(_REFERENCES):
            return attachments.get(value.partition("://")[2], value)
        return value
    if not attachments:
        return value
    if type(value) is list:
        return [resolved(item, attachments) for item in value]
    if type(value) is dict:
        return {key: resolved(item, attachments) for key, item in value.items()}
    return value


def pooled(pool: list[Any], ranges: Any) -> list[Any]:
    """Raises ValueError."""
    try:
        return [item for start, end in ranges or () for item in pool[start:end]]
    except TypeError:
        raise ValueError("it refers to its messages by something else than ranges") from None


def converted(saved: Json) -> Json:
    content, reasoning = saved.get("content"), [as_text(saved.get("reasoning"))]
    if type(content) is list:
        parts = as_dicts(content)
        reasoning += [_thought(part) for part in parts if part.get("type") == "reasoning"]
        content = [_part(part) for part in parts if part.get("type") != "reasoning"]
        if all(part["type"] == "text" for part in content):
            content = "\n".join(part["text"] for part in content)
    is_result = saved.get("role") == "tool"
    if is_result and (error := as_dict(saved.get("error"))):
        # As Inspect's providers send it.
        content = f"Error: {as_text(error.get('message'))}"
    calls = [
        {"id": call.get("id"), "name": call.get("function"), "arguments": call.get("arguments")}
        for call in as_dicts(saved.get("tool_calls"))
    ]
    return chat_message(
        {
            "role": saved.get("role"),
            "content": content,
            "reasoning_content": "\n\n".join(filter(None, reasoning)),
            "tool_calls": calls,
            "tool_call_id": saved.get("tool_call_id") if is_result else None,
        }
    )


def _thought(part: Json) -> str:
    """Redacted reasoning is ciphertext."""
    return as_text(
        part.get("summary")
        if part.get("redacted")
        else part.get("reasoning") or part.get("summary")
    )


def _part(part: Json) -> Json:
    kind = as_text(part.get("type"))
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": as_text(part.get("image"))}}
    if kind == "tool_use":
        # The provider ran it, within the one call.
        use = f"[{as_text(part.get('name'))}({as_text(part.get('arguments'))})]"
        return {
            "type": "text",
            "text": f"{use}\n{as_text(part.get('error') or part.get('result'))}",
        }
    return {"type": "text", "text": as_text(part.get("text")) if kind == "text" else f"[{kind}]"}


class Messages:
    """Gives one object for a message, however many calls carried a copy of it."""

    def __init__(self) -> None:
        self._by_copy: dict[int, tuple[Json, Json]] = {}
        self._by_content: dict[tuple[object, bytes], Json] = {}
        self._seen: set[object] = set()
        """Ids, and contents."""
        self._results: dict[object, dict[int, Json]] = {}
        self._names: dict[int, object] = {}

    def of(self, saved: Json, before: Json | None, *, is_new: bool = False) -> Json:
        """Old logs have no ids, so a message is then known by what it follows."""
        if known := self._by_copy.get(id(saved)):
            return known[1]
        message, name = converted(saved), as_text(saved.get("id"))
        content = jsonio.dumps(message)
        key = name or id(before), content
        if is_new:
            self._by_content[key] = message
        message = self._by_content.setdefault(key, message)
        self._by_copy[id(saved)] = saved, message
        self._names[id(message)] = name or id(message)
        self._seen.add(name or content)
        return message

    def conversation(self, saved: list[Json]) -> list[Json]:
        messages: list[Json] = []
        caller: object = None
        for each in saved:
            messages.append(message := self.of(each, messages[-1] if messages else None))
            if message["role"] == "tool":
                self._results.setdefault(caller, {})[id(message)] = message
            elif message["role"] == "assistant":
                caller = self._names[id(message)]
        return messages

    def unseen(self, saved: list[Json]) -> list[Json]:
        """Those of a conversation that no call had, in any wording."""
        names = [as_text(each.get("id")) or jsonio.dumps(converted(each)) for each in saved]
        is_new = [name not in self._seen for name in names]
        return list(compress(self.conversation(saved), is_new))

    def results_of(self, reply: Json) -> list[Json]:
        return list(self._results.get(self._names[id(reply)], {}).values())
