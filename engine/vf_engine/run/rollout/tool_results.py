"""What a tool returned, as the message that the model reads."""

import sys
from typing import Any

import pydantic_core

from vf_engine.run.authoring.messages import (
    ImageUrlContentPart,
    ImageUrlSource,
    MessageContent,
    TextContentPart,
)


def as_content(result: Any) -> MessageContent:
    """A tool's return value as a message, in the form that MCP servers give it."""
    parts = _parts(result)
    if any(part.type == "image_url" for part in parts):
        return parts
    return "\n".join(part.text for part in parts if part.type == "text") if parts else "[]"


def _parts(result: Any) -> list[TextContentPart | ImageUrlContentPart]:
    if result is None:
        return []
    if isinstance(result, TextContentPart | ImageUrlContentPart):
        return [result]
    if isinstance(result, list | tuple):
        return [part for item in result for part in _parts(item)]
    if not isinstance(result, str):
        result = pydantic_core.to_json(result, fallback=str, indent=2).decode()
    return [TextContentPart(text=result)]


def _is_mcp_loaded() -> bool:
    """The SDK is optional and slow to import. A tool that returns its types has imported it."""
    return "mcp" in sys.modules or "mcp_types" in sys.modules


def is_mcp_error(result: Any) -> bool:
    if not _is_mcp_loaded():
        return False
    from mcp.types import CallToolResult

    return isinstance(result, CallToolResult) and result.is_error


def from_mcp(result: Any) -> Any:
    """`result` with MCP's content types as text and image parts. Other values stay as they are."""
    if not _is_mcp_loaded():
        return result
    from mcp.server.mcpserver import Audio, Image
    from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent

    def converted(value: Any) -> Any:
        if isinstance(value, CallToolResult):
            return converted(value.content[0] if len(value.content) == 1 else value.content)
        if isinstance(value, list | tuple):
            return [converted(item) for item in value]
        if isinstance(value, Image):
            return converted(value.to_image_content())
        if isinstance(value, Audio):
            return converted(value.to_audio_content())
        if isinstance(value, ImageContent):
            url = f"data:{value.mime_type};base64,{value.data}"
            return ImageUrlContentPart(image_url=ImageUrlSource(url=url))
        if isinstance(value, TextContent):
            return value.text
        # Chat Completions has no part for audio or a resource. This is how verifiers sends them.
        return str(value) if isinstance(value, ContentBlock) else value

    return converted(result)
