"""One message, or one part of a reply, as a block."""

import json
from collections.abc import Hashable

from vf_engine import jsonio
from vf_engine.events.messages import (
    WireToolCall,
    images_of,
    plain_text,
    reasoning_of,
    text_of,
    tool_calls_of,
)
from vf_engine.jsonio import Json
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, Body, prose
from vf_tui.render.lines import Line

ROLE_INKS = {"system": "dim", "user": "accent", "assistant": "live", "tool": "dim"}
_LONG_LINES, _LONG_CHARS = 14, 2400
_PEEK_LINES = 4
_MAX_PARSED_CHARS = 1 << 20


def is_long(text: str) -> bool:
    return len(text) > _LONG_CHARS or text.count("\n") >= _LONG_LINES


def text_block(
    key: Hashable,
    head: Line,
    text: str,
    bar: str,
    *,
    body: Body | None = None,
    folded: bool = False,
) -> Block:
    return Block(
        key,
        head,
        body or prose(text.rstrip("\n") or "(empty)", "" if text else "faint"),
        bar,
        foldable=True,
        folded=folded,
        peek=_PEEK_LINES if folded else 0,
        source=lambda: text,
    )


def message_block(
    key: Hashable, message: Json, *remarks: tuple[str, str], styled: bool = False
) -> Block:
    role = message["role"]
    text = plain_text(message) if role == "assistant" else text_of(message)
    is_bulk = role in ("system", "tool")
    folded = (role == "system" and len(text) > 400) or (
        is_long(text) if is_bulk else len(text) > 20_000
    )
    head: Line = [(role, "strong"), *((f" · {remark}", ink) for remark, ink in remarks)]
    body = bodies.markdown(text) if styled and role != "tool" else None
    block = text_block(key, head, text, ROLE_INKS.get(role, "dim"), body=body, folded=folded)
    block.images = tuple(images_of(message))
    return block


def reasoning_block(key: Hashable, text: str) -> Block:
    body = prose(text.strip("\n"), "thought")
    return text_block(key, [("reasoning", "dim")], text, "faint", body=body)


def content_block(key: Hashable, text: str, *, styled: bool) -> Block:
    body = bodies.markdown(text) if styled and text else None
    return text_block(key, [("assistant", "strong")], text, "live", body=body)


def reply_blocks(reply: Json) -> list[Block]:
    """For a reply that stands alone, with no tool results after it."""
    calls, reasoning, text = tool_calls_of(reply), reasoning_of(reply), text_of(reply)
    return [
        *([reasoning_block("reasoning", reasoning)] if reasoning else ()),
        *([content_block("content", text, styled=False)] if text or not calls else ()),
        *(tool_call_block(place, call, styled=False) for place, call in enumerate(calls)),
    ]


def tool_call_block(key: Hashable, call: WireToolCall, *, styled: bool) -> Block:
    head: Line = [("→ ", "live"), (call.name, "strong")]
    try:
        arguments = json.loads(call.arguments) if len(call.arguments) < _MAX_PARSED_CHARS else None
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        return text_block(key, head, call.arguments, "live")
    if isinstance(source := arguments.get("code"), str) and len(arguments) == 1:
        return text_block(key, head, source, "live", body=bodies.code(source) if styled else None)
    shown = "\n".join(
        f"{name}:\n{value}"
        if isinstance(value, str) and "\n" in value
        else f"{name}: {jsonio.inline(value)}"
        for name, value in arguments.items()
    )
    return text_block(key, head, call.arguments, "live", body=prose(shown or "(no arguments)"))
