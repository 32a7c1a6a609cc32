"""Following a reply in any of the three dialects, without judging it."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from vf_engine import jsonio
from vf_engine.client.faults import CallFailure, error_text
from vf_engine.client.stream import ReplyBuilder
from vf_engine.events.bus import LiveText
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.loose import table, tables, text, whole

ROUTES = {"/chat/completions": "messages", "/responses": "input", "/messages": "messages"}
"""How each dialect's URL ends, and the key of its body that holds the conversation."""


def route_of(url: str) -> str | None:
    path = urlsplit(url).path
    return next((route for route in ROUTES if path.endswith(route)), None)


def reply_for(url: str) -> "ReplyBuilder | EventReply":
    return ReplyBuilder() if route_of(url) in (None, "/chat/completions") else EventReply()


class EventReply:
    """A reply in the Responses or the Anthropic dialect, streamed or whole."""

    def __init__(self) -> None:
        self.text = LiveText()
        self.finish_reason: str | None = None
        self._counts: Json = {}
        self._unread: list[bytes] = []
        self._is_stream = False

    @property
    def started(self) -> bool:
        return bool(self.text.content or self.text.reasoning or self.text.tool_calls)

    @property
    def usage(self) -> Usage | None:
        counts = self._counts
        given, made = whole(counts.get("input_tokens")), whole(counts.get("output_tokens"))
        if given is None or made is None:
            return None
        # Responses counts cached tokens within its input, and Anthropic beside it.
        within = whole(table(counts.get("input_tokens_details")).get("cached_tokens"))
        given += (whole(counts.get("cache_creation_input_tokens")) or 0) - (within or 0)
        return Usage(given, made, within or whole(counts.get("cache_read_input_tokens")))

    def feed(self, data: bytes) -> None:
        self._unread.append(data)
        if b"\n" not in data:
            return
        *lines, rest = b"".join(self._unread).split(b"\n")
        events = [line[5:] for line in lines if line.startswith(b"data:")]
        self._is_stream |= bool(events)
        self._unread = [rest] if self._is_stream else self._unread
        for event in events:
            with suppress(ValueError, RecursionError):
                self._event(table(jsonio.loads(event)))

    def finish(self) -> None:
        """Raises CallFailure."""
        self.feed(b"\n")
        if not self._is_stream:
            with suppress(ValueError, RecursionError):
                self._whole(table(jsonio.loads(b"".join(self._unread))))
        if self.finish_reason is None:
            raise CallFailure("the reply ended with no finish reason")

    def _event(self, event: Json) -> None:
        kind, delta = text(event.get("type")), event.get("delta")
        if kind == "error":
            raise CallFailure(error_text(event))
        if kind in ("content_block_start", "response.output_item.added"):
            self._open_call(table(event.get("content_block") or event.get("item")))
        elif type(delta) is dict:
            self._add(delta.get("text"), delta.get("thinking"), delta.get("partial_json"))
        elif kind.endswith(".delta"):
            is_call, is_thought = "call" in kind, "reasoning" in kind
            self._add(
                *(text(delta) * flag for flag in (not (is_call or is_thought), is_thought, is_call))
            )
        self._close(table(event.get("response") or event.get("message")) or event | table(delta))

    def _whole(self, reply: Json) -> None:
        for item in tables(reply.get("output") or reply.get("content")):
            self._open_call(item)
            arguments = item.get("arguments") or item.get("input")
            self._add(item.get("text"), item.get("thinking"), arguments)
            for part in tables(item.get("content")):
                self._add(part.get("text"), None, None)
            for part in tables(item.get("summary")):
                self._add(None, part.get("text"), None)
        self._close(reply)

    def _open_call(self, item: Json) -> None:
        if name := text(item.get("name")):
            self.text.tool_calls.append("\n" * bool(self.text.tool_calls) + f"{name} ")

    def _add(self, content: Any, reasoning: Any, arguments: Any) -> None:
        self.text.content += [text(content)] if content else []
        self.text.reasoning += [text(reasoning)] if reasoning else []
        self.text.tool_calls += [text(arguments)] if arguments else []

    def _close(self, reply: Json) -> None:
        self._counts |= table(reply.get("usage"))
        status = reply.get("status") if reply.get("status") != "in_progress" else None
        self.finish_reason = text(reply.get("stop_reason") or status) or self.finish_reason


def message_so_far(live: LiveText) -> Json:
    """To be read, not sent: its tool calls have no ids."""
    calls = (line.partition(" ") for line in "".join(live.tool_calls).split("\n") if line)
    message = {
        "role": "assistant",
        "content": "".join(live.content),
        "reasoning_content": "".join(live.reasoning),
        "tool_calls": [
            {"id": "", "type": "function", "function": {"name": name, "arguments": arguments}}
            for name, _, arguments in calls
        ],
    }
    return {key: value for key, value in message.items() if value or key == "content"}
