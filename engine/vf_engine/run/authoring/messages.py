"""Messages, and their form on the wire."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.events.messages import reasoning_of
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.llm.wire import function_tool, tool_call

_REASONING_KEYS = ("reasoning", "reasoning_content")
_PLAIN_REPLY_KEYS = {"role", "content", "tool_calls"}


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Sent(_Model):
    """Fields that we don't know, such as `cache_control` or a signature, are sent as given."""

    model_config = ConfigDict(extra="allow")

    def _unknown_fields(self) -> Json:
        extra = self.__pydantic_extra__
        return {name: value for name, value in extra.items() if value is not None} if extra else {}


class TextContentPart(_Sent):
    type: Literal["text"] = "text"
    text: str


class ImageUrlSource(_Sent):
    url: str


class ImageUrlContentPart(_Sent):
    type: Literal["image_url"] = "image_url"
    image_url: ImageUrlSource


ContentPart = Annotated[TextContentPart | ImageUrlContentPart, Field(discriminator="type")]
MessageContent = str | list[ContentPart]


class SystemMessage(_Sent):
    role: Literal["system"] = "system"
    content: MessageContent


class UserMessage(_Sent):
    role: Literal["user"] = "user"
    content: MessageContent


class ToolCall(_Sent):
    id: str
    type: Literal["function"] = "function"
    name: str
    arguments: str
    """Exactly as the model wrote them."""

    @model_validator(mode="before")
    @classmethod
    def _from_wire(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("function"), dict):
            return given
        function = dict(given["function"])
        own = {name: function.pop(name) for name in ("name", "arguments") if name in function}
        fields = {name: value for name, value in given.items() if name != "function"}
        return fields | own | ({"function": function} if function else {})

    def to_wire(self) -> Json:
        # Strict servers want arguments that parse.
        arguments = "{}" if self.parsed_arguments() is None else self.arguments
        made, unknown = tool_call(self.id, self.name, arguments), self._unknown_fields()
        function = {**made["function"], **as_dict(unknown.pop("function", {}))}
        return {**made, "function": function, **unknown}

    def parsed_arguments(self) -> Json | None:
        """None unless the arguments are a JSON object."""
        try:
            parsed = jsonio.loads(self.arguments.encode(errors="backslashreplace"))
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None


class AssistantMessage(_Sent):
    role: Literal["assistant"] = "assistant"
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    provider_state: list[dict[str, Any]] | None = None
    """The provider's `reasoning_details`, signatures included."""
    reasoning_fields: tuple[str, ...] = Field(default=("reasoning_content",), exclude=True)
    """The keys that the reasoning came under, and goes back under."""
    content_parts: list[Json] | None = Field(default=None, exclude=True)
    """The content as it came, where that was a list. It goes back so while `content` stands."""

    @model_validator(mode="before")
    @classmethod
    def _from_wire(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.keys() <= _PLAIN_REPLY_KEYS and not isinstance(given.get("content"), list):
            return given
        fields = dict(given)
        keys = [key for key in _REASONING_KEYS if isinstance(fields.get(key), str)]
        if isinstance(parts := fields.get("content"), list):
            fields["content_parts"], fields["content"] = parts, _parts_text(parts) or None
        if "reasoning_details" in fields:
            fields["provider_state"] = fields.pop("reasoning_details")
        reasoning = [fields.pop(key) for key in keys] or _reasoning_in_parts(given)
        if reasoning:
            fields["reasoning_content"] = max(reasoning, key=len)
            fields.setdefault("reasoning_fields", keys)
        return fields


def _parts_text(parts: list[Json]) -> str:
    return "".join(as_text(part.get("text")) for part in as_dicts(parts))


def _reasoning_in_parts(wire: Json) -> list[str]:
    """From `reasoning_details` or thinking parts. Tags in plain content stay the content's."""
    content = wire.get("content")
    thinking = [part for part in as_dicts(content) if part.get("type") == "thinking"]
    details = as_dicts(wire.get("reasoning_details"))
    found = reasoning_of({"content": thinking, "reasoning_details": details})
    return [found] if found else []


class ToolMessage(_Sent):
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
        return {**function_tool(self.name, self.description, self.parameters), "type": self.type}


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
    return [item if isinstance(item, _Model) else _message.validate_python(item) for item in items]


def without_unknown_fields(value: Any) -> Any:
    """A copy of messages, or of their parts."""
    if isinstance(value, list):
        return [*map(without_unknown_fields, value)]
    if not isinstance(value, _Sent):
        return value
    return value.model_construct(**{k: without_unknown_fields(v) for k, v in vars(value).items()})


def to_wire(message: Message) -> Json:
    if message.role == "assistant":
        return _assistant_to_wire(message) | message._unknown_fields()
    content = message.content
    if isinstance(content, str):
        wire: Json = {"role": message.role, "content": content}
    else:
        parts = [part.model_dump(exclude_none=True) for part in content]
        wire = {"role": message.role, "content": parts}
    if message.role == "tool":
        wire["tool_call_id"] = message.tool_call_id
        if message.name:
            wire["name"] = message.name
    return wire | message._unknown_fields()


def _assistant_to_wire(message: AssistantMessage) -> Json:
    wire: Json = {"role": "assistant"}
    parts = message.content_parts
    if parts and _parts_text(parts) == (message.content or ""):
        wire["content"] = parts
    elif message.content is not None or not message.tool_calls:
        # Strict servers want content unless there are tool calls.
        wire["content"] = message.content or ""
    if message.reasoning_content is not None:
        wire |= dict.fromkeys(message.reasoning_fields, message.reasoning_content)
    if message.provider_state:
        wire["reasoning_details"] = message.provider_state
    if message.tool_calls:
        wire["tool_calls"] = [call.to_wire() for call in message.tool_calls]
    return wire
