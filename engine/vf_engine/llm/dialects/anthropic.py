"""Anthropic's Messages API."""

from collections.abc import Iterator

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_int, as_text
from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.events.records import CUT_OFF_FINISHES, Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect, Reply
from vf_engine.llm.dialects.fragments import Attachments
from vf_engine.llm.faults import reported_failure
from vf_engine.llm.sse import event_bytes
from vf_engine.llm.usage import read_cost
from vf_engine.llm.wire import ChatMessage, assistant_message, image_part, text_part, tool_call

_HEAD_KEYS = ("id", "role", "model", "stop_reason", "stop_sequence")
_STREAMED_KEYS = ("text", "thinking", "signature")


class AnthropicReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._counts: Json = {}
        """The input is counted in a stream's first event, and the output in its last."""
        self._head: Json = {}
        self._blocks: list[Attachments] = []

    def _read_event(self, data: bytes) -> bool:
        try:
            event = as_dict(jsonio.loads(data))
        except (ValueError, RecursionError):
            return False
        match event.get("type"):
            case "error":
                raise reported_failure(event)
            case "message":
                self._read_message(event)
            case "message_start":
                self._read_message(as_dict(event.get("message")))
            case "message_delta":
                self._read_message(event | as_dict(event.get("delta")))
            case "content_block_start":
                self._blocks.append(Attachments())
                self._read_block(as_dict(event.get("content_block")))
            case "content_block_delta":
                self._read_block(as_dict(event.get("delta")))
        return True

    def message(self) -> Json:
        return dict(_reply(self.response["content"])) if self.response else self.message_so_far()

    def _read_block(self, block: Json) -> None:
        if self._blocks:
            is_delta = as_text(block.get("type")).endswith("_delta")
            for key, value in block.items():
                if not (is_delta and key == "type"):
                    self._blocks[-1].add(key, value, may_repeat=False)
        if name := as_text(block.get("name")):
            self._open_tool_call(name)
        self._add_content(as_text(block.get("text")))
        self._add_reasoning(as_text(block.get("thinking")))
        self._add_arguments(as_text(block.get("input") or block.get("partial_json")))

    def _read_message(self, message: Json) -> None:
        for block in as_dicts(message.get("content")):
            self._blocks.append(Attachments())
            self._read_block(block)
        self.finish_reason = as_text(message.get("stop_reason")) or self.finish_reason
        reported = as_dict(message.get("usage"))
        self._counts |= {name: count for name, count in reported.items() if count is not None}
        self.usage = _usage(self._counts)
        self._head |= {key: message[key] for key in _HEAD_KEYS if key in message}
        if self.finish_reason:
            content = [_whole_block(block.whole()) for block in self._blocks]
            self.response = {
                **self._head,
                "type": "message",
                "content": content,
                "usage": self._counts,
            }


def _whole_block(block: Json) -> Json:
    if written := block.pop("partial_json", None):
        block["input"] = _arguments(written)
    return block


def _arguments(written: str) -> Json:
    try:
        return as_dict(jsonio.loads(written.encode(errors="backslashreplace")))
    except (ValueError, RecursionError):
        return {}


def _usage(counts: Json) -> Usage | None:
    given, made = as_int(counts.get("input_tokens")), as_int(counts.get("output_tokens"))
    if given is None or made is None:
        return None
    # Tokens that were written to the cache, or read from it, are counted beside the input.
    return Usage(
        prompt_tokens=given + (as_int(counts.get("cache_creation_input_tokens")) or 0),
        completion_tokens=made,
        cached_input_tokens=as_int(counts.get("cache_read_input_tokens")),
        cost=read_cost(counts),
    )


def _reply(blocks: list[Json]) -> ChatMessage:
    return assistant_message(
        content=[as_text(block.get("text")) for block in blocks],
        reasoning=[as_text(block.get("thinking")) for block in blocks],
        calls=[
            tool_call(as_text(use.get("id")), as_text(use.get("name")), as_text(use.get("input")))
            for use in blocks
            if use.get("type") == "tool_use"
        ],
    )


def _inputs(blocks: list[Json]) -> list[ChatMessage]:
    """Tools' results come inside a user's message."""
    messages: list[ChatMessage] = []
    said = []
    for block in blocks:
        if block.get("type") == "tool_result":
            call_id, result = block.get("tool_use_id"), _content(block.get("content"))
            messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        else:
            said.append(block)
    return [*messages, {"role": "user", "content": _content(said)}] if said else messages


def _content(content: object) -> object:
    if not isinstance(content, list):
        return as_text(content)
    blocks = [block for block in as_dicts(content) if block.get("type") in ("text", "image")]
    if len(blocks) == 1 and blocks[0]["type"] == "text":
        return as_text(blocks[0].get("text"))
    return [
        text_part(as_text(block.get("text")))
        if block["type"] == "text"
        else image_part(_image_url(as_dict(block.get("source"))))
        for block in blocks
    ]


def _image_url(source: Json) -> str:
    inline = f"data:{source.get('media_type')};base64,{source.get('data')}"
    return as_text(source["url"]) if "url" in source else inline


class AnthropicDialect(Dialect):
    route = "/messages"
    conversation_key = "messages"

    def conversation(self, body: Json) -> list[ChatMessage]:
        messages: list[ChatMessage] = []
        if system := body.get("system"):
            messages.append({"role": "system", "content": _content(system)})
        for message in as_dicts(body.get("messages")):
            content = message.get("content")
            blocks = [{**text_part(content)}] if isinstance(content, str) else as_dicts(content)
            messages += [_reply(blocks)] if message.get("role") == "assistant" else _inputs(blocks)
        return messages

    def new_reply(self) -> AnthropicReply:
        return AnthropicReply()

    def response(
        self, model: str, message: Json, finish_reason: str | None, usage: Usage | None
    ) -> Json:
        content: list[object] = [text_part(said)] if (said := text_of(message)) else []
        calls = tool_calls_of(message)
        content += [
            {
                "type": "tool_use",
                "id": call.id,
                "name": call.name,
                "input": _arguments(call.arguments),
            }
            for call in calls
        ]
        reason = "tool_use" if calls else "end_turn"
        usage = usage or Usage(0, 0)
        return {
            "id": "msg_0",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": "max_tokens" if finish_reason in CUT_OFF_FINISHES else reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "output_tokens": usage.completion_tokens,
                "cache_read_input_tokens": usage.cached_input_tokens,
            },
        }

    def stream(self, response: Json) -> bytes:
        ending = {key: response.get(key) for key in ("stop_reason", "stop_sequence")}
        begun = {**response, **dict.fromkeys(ending), "content": []}
        events: list[Json] = [{"type": "message_start", "message": begun}]
        for index, block in enumerate(as_dicts(response.get("content"))):
            events += [{**event, "index": index} for event in _block_events(block)]
        events.append({"type": "message_delta", "delta": ending, "usage": response.get("usage")})
        events.append({"type": "message_stop"})
        return b"".join(event_bytes(event, event["type"]) for event in events)

    def _with_text(self, item: Json, text: str) -> Json:
        *earlier, last = as_dicts(item.get("content")) or [{}]
        if last.get("type") == "tool_result":
            return {**item, "content": [*earlier, {**last, "content": text}]}
        results = [block for block in earlier if block.get("type") == "tool_result"]
        return {**item, "content": [*results, text_part(text)]}


def _block_events(block: Json) -> Iterator[Json]:
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in _STREAMED_KEYS if key in block]
    begun = {**block, **{key: "" for key in _STREAMED_KEYS if key in block}}
    if "input" in block:
        deltas.append({"type": "input_json_delta", "partial_json": jsonio.inline(block["input"])})
        begun["input"] = {}
    yield {"type": "content_block_start", "content_block": begun}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}
