"""Assembling one reply from the bytes of a chat completion, streamed or not."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from vf_engine import jsonio
from vf_engine.authoring.messages import AssistantMessage, ToolCall
from vf_engine.authoring.trace import new_id
from vf_engine.client.faults import CallFailure, reported_failure
from vf_engine.events.bus import LiveText
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json

MAX_REPLY_BYTES = 256 << 20
_FAILED_FINISHES = ("error", "abort")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _ToolCall(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct, gc=False):
    content: str | list[Json] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Json | None = None
    error: Any = None
    object: Any = None


_chunks = msgspec.json.Decoder(_Chunk)


@dataclass(slots=True)
class _PendingCall:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyBuilder:
    """Feed it the body in any pieces, then call `finish`. Both raise CallFailure."""

    def __init__(self) -> None:
        self.text = LiveText()
        self.finish_reason: str | None = None
        self.usage: Usage | None = None
        self.started = False
        """Some of the reply itself has arrived."""
        self.done = False
        self._size = 0
        self._unfinished_line: list[bytes] = []
        self._unfinished_data = b""
        self._other_lines: list[bytes] = []
        self._is_stream = False
        self._has_choice = False
        self._reasoning_fields: dict[str, None] = {}
        self._details: list[Json] = []
        self._detail_texts: dict[int, list[str]] = {}
        self._calls: list[_PendingCall] = []
        self._call_at: dict[int | None, _PendingCall] = {}

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > MAX_REPLY_BYTES:
            raise CallFailure(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB", 400)
        whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if whole:
            lines = b"".join([*self._unfinished_line, data[:whole]]).splitlines()
            self._unfinished_line.clear()
            for line in lines:
                if line:
                    self._line(line)
        if whole < len(data):
            self._unfinished_line.append(data[whole:])

    def finish(self) -> None:
        self.feed(b"\n")
        if not self._is_stream:
            # A server that ignores `stream` answers with one JSON object.
            body = b"\n".join(self._other_lines)
            if not self._chunk(body):
                shown = body[:300].decode(errors="replace") or "nothing"
                raise CallFailure(
                    f"the endpoint answered 200 with no chat completion: {shown}", not_a_chat=True
                )
        if not self._has_choice:
            raise CallFailure("the endpoint answered 200 with no choices")
        if self.finish_reason is None:
            raise CallFailure("the stream ended with no finish reason")
        if self._unfinished_data:
            raise CallFailure("the stream held a chunk that can't be read")
        if self.finish_reason in _FAILED_FINISHES:
            raise CallFailure(f"the endpoint gave up, with finish reason {self.finish_reason!r}")

    def _line(self, line: bytes) -> None:
        if not line.startswith((b"data:", b"\xef\xbb\xbfdata:")):
            if not self._is_stream:
                self._other_lines.append(line)
            return
        self._is_stream = True
        data = line.partition(b":")[2].strip()
        if data == b"[DONE]":
            self.done = True
        elif data and not self.done:
            # An event's JSON may be spread over several data lines.
            joined = self._unfinished_data + data
            if self._chunk(joined):
                self._unfinished_data = b""
            elif self._unfinished_data and data.startswith(b'{"') and self._chunk(data):
                raise CallFailure("the stream held a chunk that can't be read")
            else:
                self._unfinished_data = joined

    def _chunk(self, data: bytes) -> bool:
        try:
            chunk = jsonio.decode(data, _chunks)
        except (ValueError, RecursionError):
            return False
        if chunk.error or chunk.object == "error":
            raise reported_failure(chunk.error or jsonio.loads(data))
        if chunk.usage:
            self.usage = _usage(chunk.usage) or self.usage
        if chunk.choices:
            choice = chunk.choices[0]
            self._has_choice = True
            if delta := choice.delta or choice.message:
                self._delta(delta)
            self.finish_reason = choice.finish_reason or self.finish_reason
            if choice.error:
                raise reported_failure(choice.error)
        return True

    def _delta(self, delta: _Delta) -> None:
        content = delta.content or delta.refusal
        if content:
            self.started = True
            if isinstance(content, list):
                content = "".join(str(part.get("text") or "") for part in content)
            self.text.content.append(content)
        if delta.reasoning or delta.reasoning_content or delta.reasoning_details:
            self.started = True
            self._reasoning(delta)
        if delta.tool_calls:
            self.started = True
            for fragment in delta.tool_calls:
                self._tool_call(fragment)

    def _reasoning(self, delta: _Delta) -> None:
        # Providers repeat the same text under several keys; it is kept once.
        text = ""
        for name in ("reasoning", "reasoning_content"):
            if isinstance(value := getattr(delta, name), str) and value:
                self._reasoning_fields[name] = None
                text = value
        details = "".join(map(self._detail, delta.reasoning_details or ()))
        if text or (details and not self._reasoning_fields):
            self.text.reasoning.append(text or details)

    def _detail(self, fragment: Json) -> str:
        key = _DETAIL_TEXT.get(str(fragment.get("type")))
        last = self._details[-1] if self._details else {}
        continues = key is not None and all(
            None in (last.get(name), fragment.get(name)) or last[name] == fragment[name]
            for name in ("id", "index", "format", "signature")
        )
        if continues and last.get("type") == fragment["type"]:
            last |= {name: value for name, value in fragment.items() if value not in (None, "")}
        else:
            self._details.append(dict(fragment))
        text = str(fragment.get(key) or "") if key else ""
        if text:
            self._detail_texts.setdefault(len(self._details) - 1, []).append(text)
        return text

    def _tool_call(self, fragment: _ToolCall) -> None:
        call = self._call_at.get(fragment.index)
        if call is None or (fragment.id and call.id and fragment.id != call.id):
            call = self._call_at[fragment.index] = _PendingCall("")
            self._calls.append(call)
        call.id = fragment.id or call.id
        function = fragment.function or _Function()
        if function.name and function.name != call.name:
            opening = "" if call.name else "\n" * (len(self._calls) > 1)
            self.text.tool_calls.append(f"{opening}{function.name} ")
            call.name += function.name
        if (arguments := function.arguments) is not None:
            call.arguments.append(
                arguments if isinstance(arguments, str) else jsonio.inline(arguments)
            )
            self.text.tool_calls.append(call.arguments[-1])

    def message(self) -> AssistantMessage:
        """The reply, or as much of it as has arrived."""
        for index, pieces in self._detail_texts.items():
            detail = self._details[index]
            detail[_DETAIL_TEXT[detail["type"]]] = _joined(pieces)
        calls: dict[str, ToolCall] = {}
        for call in self._calls:
            # A result can only be paired with its call by an id of its own.
            call_id = call.id if call.id and call.id not in calls else f"call_{new_id()[:12]}"
            calls[call_id] = ToolCall(
                id=call_id, name=call.name or "unnamed", arguments=_joined(call.arguments)
            )
        reasoning = _joined(self.text.reasoning) or None
        return AssistantMessage(
            content=_joined(self.text.content) or None,
            reasoning_content=reasoning,
            tool_calls=list(calls.values()) or None,
            provider_state=self._details or None,
            reasoning_fields=tuple(self._reasoning_fields) if reasoning else ("reasoning_content",),
        )


def _joined(pieces: list[str]) -> str:
    text = "".join(pieces)
    if not text.isascii() and _SURROGATE_PAIR.search(text):
        # The two halves of one character came in different chunks.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return text


def _usage(raw: Json) -> Usage | None:
    prompt, completion = _count(raw, "prompt_tokens"), _count(raw, "completion_tokens")
    if prompt is None or completion is None or not (prompt or completion):
        return None
    cached = _count(raw.get("prompt_tokens_details"), "cached_tokens")
    if cached is None:
        cached = _count(raw, "prompt_cache_hit_tokens")
    cost = raw.get("cost")
    return Usage(
        max(0, prompt - (cached or 0)),
        completion,
        cached,
        _count(raw.get("completion_tokens_details"), "reasoning_tokens"),
        float(cost) if isinstance(cost, int | float) else None,
    )


def _count(table: Any, key: str) -> int | None:
    value = table.get(key) if isinstance(table, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e15 else None
