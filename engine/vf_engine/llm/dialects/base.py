"""What each API's dialect provides: reading its requests, and assembling its replies."""

import re
from abc import ABC, abstractmethod

from vf_engine.events.bus import LiveText
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.llm.faults import CallFailure
from vf_engine.llm.logprobs import Logprobs
from vf_engine.llm.sse import SseReader
from vf_engine.llm.wire import ChatMessage, tool_call

_SERVER_GAVE_UP = re.compile(
    "abort|error|fail|interrupt|cancel|time_?d?_?out|insufficient|overload|unavailable",
    re.IGNORECASE,
)
"""Each server has its own finish reason for a reply that it, and not the model, ended."""


class Reply(ABC):
    """One reply as it arrives. Feed it the body in any pieces, then call `finish`. Both raise
    CallFailure."""

    def __init__(self) -> None:
        self.text = LiveText()
        self.finish_reason: str | None = None
        """The provider's own label."""
        self.usage: Usage | None = None
        self.started = False
        """Some of the reply itself has arrived."""
        self.response: Json | None = None
        """The provider's own, whole. None where a message and its usage say all of it."""
        self.logprobs = Logprobs()
        self._events = SseReader()

    def feed(self, data: bytes) -> None:
        self._events.feed(data, self._read_event)

    def finish(self) -> None:
        self._events.finish(self._read_event)
        if self.finish_reason is None:
            raise CallFailure(self._why_unfinished())
        self._events.check_all_read()
        if self.was_abandoned:
            raise CallFailure(f"the endpoint gave up, with finish reason {self.finish_reason!r}")

    @property
    def was_abandoned(self) -> bool:
        return _SERVER_GAVE_UP.search(self.finish_reason or "") is not None

    def _why_unfinished(self) -> str:
        return "the stream ended with no finish reason"

    @abstractmethod
    def _read_event(self, data: bytes) -> bool:
        """False if `data` is not whole JSON."""

    def _add_content(self, piece: str) -> None:
        if piece:
            self.started = True
            self.text.content.append(piece)

    def _add_reasoning(self, piece: str) -> None:
        if piece:
            self.started = True
            self.text.reasoning.append(piece)

    def _open_tool_call(self, name: str) -> None:
        self.started = True
        self.text.tool_calls.append(f"\n{name} " if self.text.tool_calls else f"{name} ")

    def _add_arguments(self, piece: str) -> None:
        if piece:
            self.text.tool_calls.append(piece)

    def message(self) -> Json:
        """In the Chat dialect, with the ids of its tool calls once it is whole."""
        return self.message_so_far()

    def message_so_far(self) -> Json:
        """In the Chat dialect. It is to be read, not sent: its tool calls have no ids."""
        message: Json = {"role": "assistant", "content": "".join(self.text.content)}
        if self.text.reasoning:
            message["reasoning_content"] = "".join(self.text.reasoning)
        lines = "".join(self.text.tool_calls).split("\n")
        if calls := [line.partition(" ") for line in lines if line]:
            message["tool_calls"] = [tool_call("", name, arguments) for name, _, arguments in calls]
        return message


class Dialect(ABC):
    route: str
    """How the URL of its calls ends."""
    conversation_key: str
    """The key of a request's body that holds the conversation."""

    @abstractmethod
    def conversation(self, body: Json) -> list[ChatMessage]:
        """A request's messages as the Chat dialect would have them, to be read and not sent."""

    @abstractmethod
    def new_reply(self) -> Reply: ...

    @abstractmethod
    def response(
        self, model: str, message: Json, finish_reason: str | None, usage: Usage | None
    ) -> Json:
        """What a server would answer with, whole, for a message in the Chat dialect."""

    @abstractmethod
    def stream(self, response: Json) -> bytes:
        """That response as server-sent events."""

    def earlier_turns(self, body: Json) -> str | None:
        """The id under which the server keeps the conversation that the request goes on from."""
        return None

    def kept_as(self, body: Json, response: Json) -> list[str]:
        """The ids by which a later request can go on from this response."""
        return []

    def with_last_text(self, body: Json, text: str) -> Json:
        """The body with `text` as what its last message says."""
        given = body[self.conversation_key]
        if not isinstance(given, list):
            return {**body, self.conversation_key: text}
        return {**body, self.conversation_key: [*given[:-1], self._with_text(given[-1], text)]}

    def _with_text(self, item: Json, text: str) -> Json:
        return {**item, "content": text}
