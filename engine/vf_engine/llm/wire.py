"""The pieces of a chat message, typed by the openai SDK's own definitions of them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

# Only for mypy: importing the SDK would take longer than all the rest of a run's start.
if TYPE_CHECKING:
    from openai.types.chat import (
        ChatCompletionContentPartImageParam,
        ChatCompletionContentPartTextParam,
        ChatCompletionFunctionToolParam,
        ChatCompletionMessageFunctionToolCallParam,
    )

ChatMessage = Mapping[str, Any]
"""No fixed type fits a whole message, since providers add keys of their own."""


def text_part(text: str) -> "ChatCompletionContentPartTextParam":
    return {"type": "text", "text": text}


def image_part(url: str) -> "ChatCompletionContentPartImageParam":
    return {"type": "image_url", "image_url": {"url": url}}


def tool_call(id: str, name: str, arguments: str) -> "ChatCompletionMessageFunctionToolCallParam":
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def function_tool(
    name: str, description: str, parameters: dict[str, object]
) -> "ChatCompletionFunctionToolParam":
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def assistant_message(
    content: list[str],
    reasoning: list[str],
    calls: "list[ChatCompletionMessageFunctionToolCallParam]",
) -> ChatMessage:
    return {
        "role": "assistant",
        "content": "".join(content) or None,
        "reasoning_content": "\n".join(filter(None, reasoning)) or None,
        "tool_calls": calls or None,
    }
