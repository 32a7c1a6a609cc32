"""Saved messages and tools, from each of their shapes to the Chat dialect's."""

from contextlib import suppress
from typing import Any

from msgspec import Raw

from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.parsing import load

SavedCalls = list[Raw] | dict[str, Raw] | str | float | bool | None
"""A message's `tool_calls`, parsed only as far as to tell whether there are any."""


def chat_message(saved: Any, role: str = "user") -> Json:
    """`role` is for a message that is only text."""
    if type(saved) is not dict:
        return {"role": role, "content": as_text(saved)}
    content = saved.get("content")
    if type(content) is list:
        content = [_part(part) for part in content]
    elif content is not None:
        content = as_text(content)
    message = {"role": as_text(saved.get("role")) or role, "content": content}
    for key in ("tool_call_id", "name"):
        if value := saved.get(key):
            message[key] = as_text(value)
    if reasoning := saved.get("reasoning_content") or saved.get("reasoning") or _thinking(saved):
        message["reasoning_content"] = as_text(reasoning)
    if details := as_dicts(saved.get("provider_state") or saved.get("reasoning_details")):
        message["reasoning_details"] = details
    if calls := saved.get("tool_calls"):
        message["tool_calls"] = [_call(c) for c in (calls if type(calls) is list else [calls])]
    return message


def _thinking(saved: Json) -> str:
    blocks = saved.get("thinking_blocks")
    return "\n".join(as_text(block.get("thinking")) for block in as_dicts(blocks)) if blocks else ""


def _part(part: Any) -> Json:
    if type(part) is not dict:
        return {"type": "text", "text": as_text(part)}
    if image := part.get("image_url"):
        source = as_dict(image) or {"url": image}
        return {"type": "image_url", "image_url": {**source, "url": as_text(source.get("url"))}}
    # A dataset library gives every part the keys of all of them, as nulls.
    kept = {key: value for key, value in part.items() if value is not None and key != "image_url"}
    return {**kept, "text": as_text(kept["text"])} if "text" in kept else kept


def _call(call: Any) -> Json:
    if type(call) is str:
        with suppress(ValueError):
            call = load(call.encode(errors="replace"))
    if type(call) is not dict:
        call = {"name": "unreadable", "arguments": call}
    function = as_dict(call.get("function") or call.get("custom")) or call
    return {
        "id": as_text(call.get("id")),
        "type": "function",
        "function": {
            "name": as_text(function.get("name")),
            "arguments": as_text(function.get("arguments", function.get("input"))),
        },
    }


def chat_tools(saved: Any) -> list[Json]:
    return [
        tool
        if "function" in tool
        else {
            "type": "function",
            "function": {k: v for k, v in tool.items() if v is not None and k != "type"},
        }
        for tool in as_dicts(saved)
    ]
