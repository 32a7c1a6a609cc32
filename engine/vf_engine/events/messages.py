"""A chat message as a typed value, and the functions that read one part of its wire form."""

from dataclasses import dataclass, field

from vf_engine.coerce import as_dicts
from vf_engine.events.reasoning import SplitText, answer_in, split_reasoning
from vf_engine.jsonio import Json


@dataclass(frozen=True)
class WireToolCall:
    id: str
    name: str
    arguments: str


@dataclass(slots=True)
class Message:
    """It is parsed when it is first read, since most messages of a run never are."""

    wire: Json
    """Exactly as it was sent or received, in the Chat dialect."""
    raw_arguments: dict[str, str] | None = None
    """By tool call id, what the model wrote, where that could not be sent back."""
    _parts: SplitText | None = field(default=None, init=False, compare=False)

    @property
    def role(self) -> str:
        role: str = self.wire["role"]
        return role

    @property
    def text(self) -> str:
        return self._split().answer

    @property
    def reasoning(self) -> str:
        return self._split().reasoning

    @property
    def tool_calls(self) -> list[WireToolCall]:
        return tool_calls_of(self.wire, self.raw_arguments)

    @property
    def images(self) -> list[str]:
        return images_of(self.wire)

    @property
    def full_text(self) -> str:
        """All of it, as lines to compare or copy."""
        reasoning, text = self._split()
        lines = [f"(reasoning) {reasoning}"] if reasoning else []
        if text:
            lines.append(text)
        lines += [f"{call.name}({call.arguments})" for call in self.tool_calls]
        return "\n".join(lines)

    def _split(self) -> SplitText:
        if self._parts is None:
            self._parts = split_message(self.wire)
        return self._parts


def text_of(message: Json) -> str:
    """The content without its reasoning, and with a placeholder for each part that isn't text."""
    text = _content_text(message)
    return answer_in(text) if message.get("role") == "assistant" else text


def _content_text(message: Json) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return content or ""
    return "\n".join(
        image_label(part["image_url"]["url"])
        if "image_url" in part
        else part.get("text", f"[{part.get('type')}]")
        for part in content
        if part.get("type") != "thinking"
    )


def images_of(message: Json) -> list[str]:
    content = message.get("content")
    parts = content if isinstance(content, list) else ()
    return [part["image_url"]["url"] for part in parts if "image_url" in part]


def image_label(url: str) -> str:
    if not url.startswith("data:"):
        return f"[image at {url[:200]}]"
    kind = url[5:40].partition(";")[0]
    return f"[image: {kind}, {len(url) * 3 / 4 / 1000:,.1f} kB]"


def reasoning_of(message: Json) -> str:
    return split_message(message).reasoning


def split_message(message: Json) -> SplitText:
    """Reasoning comes once, wherever the provider put it: under a key, in parts, or in tags."""
    details = message.get("reasoning_details") or ()
    apart = str(
        message.get("reasoning_content")
        or message.get("reasoning")
        or "".join(str(part.get("text") or part.get("summary") or "") for part in details)
        or _thinking_parts(message)
    )
    text = _content_text(message)
    if message.get("role") != "assistant":
        return SplitText(apart, text)
    inline, answer = split_reasoning(text)
    return SplitText(apart if inline in apart else f"{apart}\n\n{inline}".lstrip(), answer)


def _thinking_parts(message: Json) -> str:
    """Anthropic's part holds a string, and Mistral's a list of text parts."""
    texts = []
    for part in as_dicts(message.get("content")):
        if part.get("type") == "thinking":
            thinking = part.get("thinking") or part.get("text") or ""
            pieces = [{"text": thinking}] if isinstance(thinking, str) else as_dicts(thinking)
            texts += [str(piece.get("text") or "") for piece in pieces]
    return "".join(texts)


def tool_calls_of(message: Json, raw_arguments: dict[str, str] | None = None) -> list[WireToolCall]:
    """`raw_arguments` restores what the model wrote, where that could not be sent back."""
    raw = raw_arguments or {}
    return [
        WireToolCall(
            call["id"], call["function"]["name"], raw.get(call["id"], call["function"]["arguments"])
        )
        for call in message.get("tool_calls") or ()
    ]
