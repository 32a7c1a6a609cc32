"""OpenAI's Chat Completions API, which our own engine speaks."""

import os
from typing import Any

import msgspec
from msgspec import Struct

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_int, as_text
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect, Reply
from vf_engine.llm.dialects.fragments import Attachments, Parts, PendingCall, joined
from vf_engine.llm.faults import reported_failure
from vf_engine.llm.sse import event_bytes
from vf_engine.llm.usage import read_usage, write_usage
from vf_engine.llm.wire import ChatMessage, tool_call

_REASONING_KEYS = ("reasoning", "reasoning_content")
_READ_HERE = {"content", "refusal", "tool_calls", "reasoning_details"}
_OF_THE_STREAM = {"role", "index", "channel", "token_id", "token_ids", "hidden_states"}
"""Keys that describe a chunk and not the message. Their own servers refuse them as input."""


class _Choice(Struct, gc=False):
    delta: Json | None = None
    message: Json | None = None
    finish_reason: str | None = None
    logprobs: Any = None
    token_ids: Any = None
    usage: Json | None = None
    error: Any = None
    index: Any = 0


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Json | None = None
    error: Any = None
    object: Any = None


_chunks = msgspec.json.Decoder(_Chunk)


class ChatReply(Reply):
    """It keeps whatever the provider attached, since many refuse a history that lacks it."""

    def __init__(self) -> None:
        super().__init__()
        self.has_many_choices = False
        """Its request asked for several, of which the first is read. Otherwise an index means
        nothing: some servers count their chunks with it."""
        self._has_choice = False
        self._reasoning_keys: dict[str, None] = {}
        self._details = Parts()
        self._content_parts: Parts | None = None
        """Only once the content has come as a list."""
        self._attached = Attachments()
        self._calls: list[PendingCall] = []
        self._call_at: dict[int | None, PendingCall] = {}

    def _why_unfinished(self) -> str:
        if not self._has_choice:
            return "the endpoint answered 200 with no choices"
        return super()._why_unfinished()

    def _read_event(self, data: bytes) -> bool:
        try:
            chunk = jsonio.decode(data, _chunks)
        except (ValueError, RecursionError):
            return False
        if chunk.error or chunk.object == "error":
            raise reported_failure(chunk.error or jsonio.loads(data))
        usage = chunk.usage
        if self.has_many_choices:
            chunk.choices = [each for each in chunk.choices or () if not each.index]
        if chunk.choices:
            choice = chunk.choices[0]
            self._has_choice = True
            if choice.message is not None and choice.delta is None:
                # Only a whole response has logprobs and further choices in one piece.
                self.response = jsonio.loads(data)
            if delta := choice.delta or choice.message:
                self._read_delta(delta)
            if choice.logprobs:
                self.logprobs.add_choice(choice.logprobs, choice.token_ids)
            self.finish_reason = choice.finish_reason or self.finish_reason
            if choice.error:
                raise reported_failure(choice.error)
            usage = usage or choice.usage
        if usage:
            self.usage = read_usage(usage) or self.usage
        return True

    def _read_delta(self, delta: Json) -> None:
        content = delta.get("content")
        if len(delta) == 1 and type(content) is str and self._content_parts is None:
            # Nearly every chunk is this.
            self._add_content(content)
            return
        self._read_content(content or delta.get("refusal"))
        reasoning = ""
        for name, value in delta.items():
            if value is None or name in _READ_HERE or name in _OF_THE_STREAM:
                continue
            if name in _REASONING_KEYS and type(value) is str:
                self._reasoning_keys[name] = None
                reasoning = value or reasoning
            else:
                self._attached.add(name, value)
        # Providers repeat the same reasoning under several keys. It is kept once.
        details = "".join(map(self._details.add, as_dicts(delta.get("reasoning_details"))))
        self._add_reasoning(reasoning or details)
        for fragment in as_dicts(delta.get("tool_calls")):
            self._read_tool_call(fragment)

    def _read_content(self, content: Any) -> None:
        if not content:
            return
        if self._content_parts is None:
            if not isinstance(content, list):
                self._add_content(as_text(content))
                return
            self._content_parts = Parts()
            if self.text.content:
                self._content_parts.add({"type": "text", "text": "".join(self.text.content)})
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        for part in as_dicts(parts):
            add = self._add_reasoning if part.get("type") == "thinking" else self._add_content
            add(self._content_parts.add({"type": "text", **part}))

    def _read_tool_call(self, fragment: Json) -> None:
        index, call_id = as_int(fragment.pop("index", None)), as_text(fragment.pop("id", None))
        function = as_dict(fragment.pop("function", None))
        name, arguments = (
            as_text(function.pop("name", None)),
            as_text(function.pop("arguments", None)),
        )
        call = earlier = self._call_at.get(index)
        if call is None or not call.is_continued_by(call_id, name, arguments):
            call = self._call_at[index] = PendingCall()
            self._calls.append(call)
            # A second call of one tool may have been named before its arguments gave it away.
            name = name or (earlier.name if earlier and not call_id else "")
        self.started = True
        call.id = call_id or call.id
        if name and name != call.name:
            if not call.name:
                self._open_tool_call(name)
            call.name += name
        if arguments:
            call.arguments.append(arguments)
            self._add_arguments(arguments)
        fragment.pop("type", None)
        for key, value in {**fragment, "function": function or None}.items():
            call.attached.add(key, value)

    def message(self) -> Json:
        """The reply, or as much of it as has arrived, as an unstreamed call would have had it."""
        content: str | list[Json] | None = joined(self.text.content) or None
        if self._content_parts is not None:
            parts = self._content_parts.whole()
            content = parts if any(part["type"] != "text" for part in parts) else content
        message: Json = {"role": "assistant", "content": content}
        message |= dict.fromkeys(self._reasoning_keys, joined(self.text.reasoning))
        if details := self._details.whole():
            message["reasoning_details"] = details
        if self._calls:
            message["tool_calls"] = self._tool_calls()
        return self._attached.whole() | message

    def _tool_calls(self) -> list[Json]:
        calls: dict[str, Json] = {}
        for call in self._calls:
            # A result can only be paired with its call by an id of its own. Nine letters and
            # digits is the one form that Mistral takes.
            is_usable = call.id and call.id not in calls
            call_id = call.id if is_usable else os.urandom(5).hex()[:9]
            attached = call.attached.whole()
            made = tool_call(call_id, call.name or "unnamed", joined(call.arguments))
            function = {**made["function"], **attached.pop("function", {})}
            calls[call_id] = {**made, "function": function, **attached}
        return list(calls.values())


class ChatDialect(Dialect):
    route = "/chat/completions"
    conversation_key = "messages"

    def conversation(self, body: Json) -> list[ChatMessage]:
        return [*as_dicts(body.get("messages"))]

    def new_reply(self) -> ChatReply:
        return ChatReply()

    def response(
        self, model: str, message: Json, finish_reason: str | None, usage: Usage | None
    ) -> Json:
        reason = finish_reason or ("tool_calls" if message.get("tool_calls") else "stop")
        choice = {"index": 0, "message": {"content": None, **message}, "finish_reason": reason}
        head = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": model}
        return {**head, "choices": [choice], "usage": write_usage(usage) if usage else None}

    def stream(self, response: Json) -> bytes:
        choices = []
        for choice in as_dicts(response.get("choices")):
            delta = dict(choice["message"])
            if calls := delta.get("tool_calls"):
                delta["tool_calls"] = [{"index": n, **call} for n, call in enumerate(calls)]
            kept = {name: value for name, value in choice.items() if name != "message"}
            choices.append({**kept, "delta": delta})
        chunk = {**response, "object": "chat.completion.chunk", "choices": choices}
        return event_bytes(chunk) + b"data: [DONE]\n\n"
