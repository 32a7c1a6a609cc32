"""One message, or one part of a reply, as a block."""

import json
from collections.abc import Hashable

from vf_engine import jsonio
from vf_engine.events.messages import Message, WireToolCall
from vf_engine.jsonio import Json
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, Body, prose
from vf_tui.render.lines import Line, Span

ROLE_INKS = {"system": "dim", "user": "accent", "assistant": "live", "tool": "dim"}
_LONG_LINES, _LONG_CHARS = 14, 2400
_LONG_SYSTEM_CHARS, _LONG_PROMPT_CHARS = 400, 20_000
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
    # Folded, it shows only its first lines, which shouldn't be blank.
    shown = text.strip("\n") if folded else text.rstrip("\n")
    return Block(
        key,
        head,
        body or prose(shown or "(empty)", "" if text else "faint"),
        bar,
        foldable=True,
        folded=folded,
        peek=_PEEK_LINES if folded else 0,
        source=lambda: text,
    )


def starts_folded(role: str, text: str) -> bool:
    if role == "system":
        return len(text) > _LONG_SYSTEM_CHARS or is_long(text)
    return is_long(text) if role == "tool" else len(text) > _LONG_PROMPT_CHARS


def message_block(
    key: Hashable, message: Message, remark: Span | None = None, *, styled: bool = False
) -> Block:
    role = message.role
    text = message.full_text if role == "assistant" else message.text
    folded = starts_folded(role, text)
    head: Line = [(role, "strong")]
    if remark:
        words, ink = remark
        head.append((f" · {words}", ink))
    body = bodies.markdown(text) if styled and role != "tool" else None
    block = text_block(key, head, text, ROLE_INKS.get(role, "dim"), body=body, folded=folded)
    block.images = tuple(message.images)
    if role == "system" and folded:
        # It is the same in every episode, and would push the task off a small screen.
        block.peek = 1
    return block


def reasoning_block(key: Hashable, text: str) -> Block:
    body = prose(text.strip("\n"), "thought")
    return text_block(key, [("reasoning", "dim")], text, "faint", body=body)


def content_block(key: Hashable, text: str, *, styled: bool) -> Block:
    body = bodies.markdown(text) if styled and text else None
    return text_block(key, [("assistant", "strong")], text, "live", body=body)


def _parsed(call: WireToolCall) -> Json | None:
    try:
        arguments = json.loads(call.arguments) if len(call.arguments) < _MAX_PARSED_CHARS else None
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _lone_code(arguments: Json | None) -> str | None:
    source = arguments.get("code") if arguments and len(arguments) == 1 else None
    return source if isinstance(source, str) else None


def arguments_text(call: WireToolCall) -> str:
    if (arguments := _parsed(call)) is None:
        return call.arguments
    if (source := _lone_code(arguments)) is not None:
        return source
    lines = (
        f"{name}:\n{value}"
        if isinstance(value, str) and "\n" in value
        else f"{name}: {jsonio.inline(value)}"
        for name, value in arguments.items()
    )
    return "\n".join(lines) or "(no arguments)"


def tool_call_block(key: Hashable, call: WireToolCall, *, styled: bool) -> Block:
    head: Line = [("→ ", "live"), (call.name, "strong")]
    arguments = _parsed(call)
    if (source := _lone_code(arguments)) is not None:
        return text_block(key, head, source, "live", body=bodies.code(source) if styled else None)
    if arguments is not None:
        return text_block(key, head, call.arguments, "live", body=prose(arguments_text(call)))
    if call.arguments.startswith("{") and len(call.arguments) < _MAX_PARSED_CHARS:
        head.append((" · not valid JSON", "warn"))
    return text_block(key, head, call.arguments, "live")
