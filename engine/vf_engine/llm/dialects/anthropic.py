"""Anthropic's Messages API."""

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_int, as_text
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect, Reply
from vf_engine.llm.faults import reported_failure
from vf_engine.llm.usage import read_cost

API_VERSION = "2023-06-01"


class AnthropicReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._counts: Json = {}
        """The input is counted in a stream's first event, and the output in its last."""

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
                self._read_block(as_dict(event.get("content_block")))
            case "content_block_delta":
                self._read_block(as_dict(event.get("delta")))
        return True

    def _read_block(self, block: Json) -> None:
        if name := as_text(block.get("name")):
            self._open_tool_call(name)
        self._add_content(as_text(block.get("text")))
        self._add_reasoning(as_text(block.get("thinking")))
        self._add_arguments(as_text(block.get("input") or block.get("partial_json")))

    def _read_message(self, message: Json) -> None:
        for block in as_dicts(message.get("content")):
            self._read_block(block)
        self.finish_reason = as_text(message.get("stop_reason")) or self.finish_reason
        reported = as_dict(message.get("usage"))
        self._counts |= {name: count for name, count in reported.items() if count is not None}
        self.usage = _usage(self._counts)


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


class AnthropicDialect(Dialect):
    route = "/messages"
    conversation_key = "messages"

    def new_reply(self) -> AnthropicReply:
        return AnthropicReply()

    def key_headers(self, key: str | None) -> dict[str, str]:
        headers = {"anthropic-version": API_VERSION}
        return {**headers, "x-api-key": key} if key else headers
