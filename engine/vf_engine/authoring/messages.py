"""Messages, and their form on the wire."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from vf_engine import jsonio
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


class TextContentPart(_Model):
    type: Literal["text"] = "text"
    text: str


class ImageUrlSource(_Model):
    url: str


class ImageUrlContentPart(_Model):
    type: Literal["image_url"] = "image_url"
    image_url: ImageUrlSource


ContentPart = Annotated[TextContentPart | ImageUrlContentPart, Field(discriminator="type")]
MessageContent = str | list[ContentPart]


class SystemMessage(_Model):
    role: Literal["system"] = "system"
    content: MessageContent


class UserMessage(_Model):
    role: Literal["user"] = "user"
    content: MessageContent


class ToolCall(_Model):
    id: str
    type: Literal["function"] = "function"
    name: str
    arguments: str
    """Exactly as the model wrote them."""

    def parsed_arguments(self) -> Json | None:
        """None unless the arguments are a JSON object."""
        try:
            parsed = jsonio.loads(self.arguments.encode(errors="backslashreplace"))
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None


class AssistantMessage(_Model):
    role: Literal["assistant"] = "assistant"
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    provider_state: list[dict[str, Any]] | None = None
    """The provider's `reasoning_details`, signatures included."""
    reasoning_fields: tuple[str, ...] = Field(default=("reasoning_content",), exclude=True)
    """The keys that the reasoning came under, and goes back under."""


class ToolMessage(_Model):
    role: Literal["tool"] = "tool"
    tool_call_id: str
    content: MessageContent
    name: str | None = None


Message = Annotated[
    SystemMessage | UserMessage | AssistantMessage | ToolMessage, Field(discriminator="role")
]
Messages = list[Message]
_message: TypeAdapter[Message] = TypeAdapter(Message, config=ConfigDict(defer_build=True))


class Tool(_Model):
    type: str = "function"
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}

    def to_wire(self) -> Json:
        function = {"name": self.name, "description": self.description}
        return {"type": self.type, "function": {**function, "parameters": self.parameters}}


class Request(_Model):
    """What a `@stop` sees before a call."""

    messages: Messages
    tools: list[Tool] | None = None


class Response(_Model):
    """What a `@stop` sees after a call."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: str
    message: AssistantMessage
    finish_reason: str | None
    usage: Usage | None = None


def content_text(content: MessageContent | None) -> str:
    """The text of a message, without its images."""
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content or () if part.type == "text")


def as_messages(items: Iterable[Message | Json]) -> Messages:
    """Messages, from message objects or from dicts in either our form or the wire's."""
    return [item if isinstance(item, _Model) else _from_dict(item) for item in items]


def _from_dict(raw: Json) -> Message:
    if isinstance(raw, dict) and raw.get("tool_calls"):
        calls = [{**call, **call.get("function", {})} for call in raw["tool_calls"]]
        raw = {**raw, "tool_calls": calls}
    return _message.validate_python(raw)


def to_wire(message: Message) -> Json:
    if message.role == "assistant":
        return _assistant_to_wire(message)
    content = message.content
    parts = content if isinstance(content, str) else [part.model_dump() for part in content]
    wire: Json = {"role": message.role, "content": parts}
    if message.role == "tool":
        wire["tool_call_id"] = message.tool_call_id
        if message.name:
            wire["name"] = message.name
    return wire


def _assistant_to_wire(message: AssistantMessage) -> Json:
    wire: Json = {"role": "assistant"}
    # Strict servers want content unless there are tool calls, and arguments that parse.
    if message.content is not None or not message.tool_calls:
        wire["content"] = message.content or ""
    if message.reasoning_content is not None:
        wire |= dict.fromkeys(message.reasoning_fields, message.reasoning_content)
    if message.provider_state:
        wire["reasoning_details"] = message.provider_state
    if message.tool_calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": call.type,
                "function": {
                    "name": call.name,
                    "arguments": "{}" if call.parsed_arguments() is None else call.arguments,
                },
            }
            for call in message.tool_calls
        ]
    return wire
