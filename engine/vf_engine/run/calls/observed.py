"""Recording requests that other code makes, such as verifiers, with each message stored once."""

import asyncio
from contextlib import suppress
from hashlib import blake2b
from time import time
from typing import Any

import anyio
import httpx

from vf_engine import jsonio
from vf_engine.errors import Diverged
from vf_engine.events import types as ev
from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.events.records import Usage, Wire
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import CHAT, dialect_of
from vf_engine.llm.dialects.base import Dialect
from vf_engine.llm.dialects.chat import ChatReply
from vf_engine.llm.faults import CallFailure, status_failure
from vf_engine.llm.transport import Send
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.redaction.settings import public_url
from vf_engine.run.calls.answers import HttpAnswer, refusal
from vf_engine.run.calls.call import Call, CallResult
from vf_engine.run.calls.overhearing import overheard
from vf_engine.run.calls.recorder import TraceRecorder
from vf_engine.run.calls.recording import LIVE, Match
from vf_engine.run.calls.remarks import PromptSize, remarks_on, words_in
from vf_engine.run.calls.request import ModelRequest

_RULE = "the harness sent the same body again"


def digest(value: object) -> bytes:
    return blake2b(jsonio.dumps(value), digest_size=16).digest()


def _likeness(message: Json) -> bytes:
    """A harness sends a reply back in its own words, often without its reasoning."""
    if message["role"] != "assistant":
        return digest(message)
    return digest([text_of(message).strip(), [(c.id, c.name) for c in tool_calls_of(message)]])


def _whole_response(call: Call, request: ModelRequest) -> Json | None:
    """A replay must give its sender all that the provider did, which is more than its message."""
    reply = call.reply
    if call.answer is not None and call.answer.response is not None:
        return call.answer.response
    if reply.response is None and isinstance(reply, ChatReply):
        model = str(request.settings.get("model"))
        return CHAT.response(model, reply.message(), reply.finish_reason, reply.usage)
    return reply.response


def messages_of(dialect: Dialect, body: Json) -> list[Json]:
    return [chat_message(dict(message)) for message in dialect.conversation(body)]


def with_body(sent: httpx.Request, body: Json) -> httpx.Request:
    headers = [pair for pair in sent.headers.raw if pair[0].lower() != b"content-length"]
    content = jsonio.dumps(body)
    return httpx.Request(
        sent.method, sent.url, headers=headers, content=content, extensions=sent.extensions
    )


class ObservedTrace:
    """Its messages form a tree, in which a request is the path to its last message."""

    def __init__(self, recorder: TraceRecorder, agent: str | None) -> None:
        """The env's own calls have no agent."""
        self.recorder = recorder
        self._agent = agent
        self._messages: dict[tuple[int | None, bytes], int] = {}
        self._items: dict[tuple[int | None, bytes], int] = {}
        """Numbers, by parent and content. Items are the members of a body's list, as sent."""
        self._counted_tokens: dict[int, int] = {}
        """By the number of each reply, what the server counted for its prompt."""
        self._settings: Json | None = None
        self._edit: tuple[Any, Any] | None = None
        """A fork's prompt as the harness has it, and as it was edited."""
        self._requests: dict[bytes, ObservedRequest] = {}
        """The latest with each body."""

    def begin(self, url: str, body: Json) -> "ObservedRequest":
        encoded = jsonio.dumps(body)
        key = blake2b(encoded, digest_size=16).digest()
        if (earlier := self._requests.get(key)) and earlier.note_if_retried():
            return earlier
        dialect = dialect_of(url) or CHAT
        match, used = self._match(dialect, body, encoded)
        replacement, body = (None if used is body else used), used
        request = self._requests[key] = self.begin_new(
            url, dialect, body, messages_of(dialect, body), len(encoded)
        )
        request.model_request.match, request.replacement = match, replacement
        return request

    def begin_new(
        self,
        url: str,
        dialect: Dialect,
        body: Json,
        messages: list[Json],
        body_bytes: int,
        after: int | None = None,
    ) -> "ObservedRequest":
        """For a request that is no retry. `after` is the message that `messages` follow, where
        the server keeps the conversation so far."""
        wire = Wire(public_url(url))
        if type(items := body.get(dialect.conversation_key)) is list:
            wire.field, wire.tip = dialect.conversation_key, self._add_items(items)
            body = {**body, dialect.conversation_key: None}
        return self._announce(dialect, body, messages, wire, body_bytes, after)

    def _match(self, dialect: Dialect, body: Json, encoded: bytes) -> tuple[Match, Json]:
        """What the recording makes of a body, and the body that then stands in its place."""
        if (recording := self.recorder.episode.recording) is None:
            return LIVE, body
        key, match = dialect.conversation_key, recording.match(self._agent, dialect, encoded)
        if match.settings is not None:
            return match, {**match.settings, key: body.get(key)}
        if match.last_message is not None:
            edited = dialect.with_last_text(body, match.last_message)
            self._edit = body[key], edited[key]
            return match, edited
        if self._edit and isinstance(items := body.get(key), list):
            # The harness keeps its own history, which never had the edit.
            old, new = self._edit
            if items[: len(old)] == old:
                return match, {**body, key: [*new, *items[len(old) :]]}
        return match, body

    def begin_rebuilt(self, settings: Json, messages: list[Json]) -> "ObservedRequest":
        """For a call whose body was not seen, and that is recorded once it has ended."""
        request = self._announce(CHAT, settings, messages, wire=None, body_bytes=0)
        request.begin_unseen()
        return request

    def add_reply(self, message: Json, parent: int | None, usage: Usage | None) -> int:
        """Two calls that give the same words are still two replies."""
        number = self._new_message(message, parent)
        if usage is not None:
            self._counted_tokens[number] = usage.input_tokens
        return number

    def _announce(
        self,
        dialect: Dialect,
        settings: Json,
        messages: list[Json],
        wire: Wire | None,
        body_bytes: int,
        tip: int | None = None,
    ) -> "ObservedRequest":
        recorder = self.recorder
        number = next(recorder.episode.request_numbers)
        previous_tokens = None
        for message in messages:
            known = self._messages.get((tip, _likeness(message)))
            tip = self._new_message(message, tip) if known is None else known
            previous_tokens = self._counted_tokens.get(tip, previous_tokens)
        changed = None if settings == self._settings else settings
        recorder.emit(ev.RequestObserved(*recorder.stamp(), number, tip, changed, wire))
        self._settings = settings
        words = sum(map(words_in, messages))
        request = ModelRequest(recorder, number, self._agent, dialect, settings)
        size = PromptSize(body_bytes, lambda: words, previous_tokens)
        return ObservedRequest(self, request, tip, size)

    def _new_message(self, message: Json, parent: int | None) -> int:
        number = next(self.recorder.episode.message_numbers)
        self._messages[parent, _likeness(message)] = number
        self.recorder.emit(ev.MessageAdded(*self.recorder.stamp(), number, message, parent))
        return number

    def _add_items(self, items: list[object]) -> int | None:
        """Returns the last one's number."""
        tip = None
        for item in items:
            key = tip, digest(item)
            if key not in self._items:
                number = self._items[key] = next(self.recorder.episode.message_numbers)
                self.recorder.emit(ev.ItemAdded(*self.recorder.stamp(), number, item, tip))
            tip = self._items[key]
        return tip


class ObservedRequest:
    """A request that another program makes, and its latest call, which it listens to."""

    def __init__(
        self, trace: ObservedTrace, request: ModelRequest, tip: int | None, size: PromptSize
    ) -> None:
        self._trace = trace
        self.model_request = request
        self._tip = tip
        self._size = size
        self.number = request.number
        self.replacement: Json | None = None
        """The body to send, where that is not the one that was given."""
        self.call: Call | None = None
        self.failure: CallFailure | None = None
        """What we saw go wrong with the latest call, which says more than verifiers records."""
        self._refusal: httpx.Response | None = None
        self.starting = anyio.CancelScope()
        """Around the wait for a call to start, which ends when its trace does."""

    def note_if_retried(self) -> bool:
        """A body that is sent again after a failure is the same request."""
        failed = self.call
        if failed is None or failed.error is None or failed.finished is None:
            return False
        wait, count = time() - failed.finished, self.model_request.calls
        self.model_request.record_retry(failed, _RULE, number=count, budget=None, wait=wait)
        return True

    async def relay(self, sent: httpx.Request, send: Send) -> httpx.Response:
        """Its sender retries other faults. Only the run knows when a busy server has room."""

        if self.replacement is not None:
            sent = with_body(sent, self.replacement)

        async def attempt(call: Call) -> httpx.Response:
            self.call, self.failure = call, None
            try:
                given = self.given_answer()
                response = await (given.send if given else send)(sent)
                if response.status_code == 200:
                    heard: httpx.Response = overheard(response, self)
                    return heard
                body = await response.aread()
            except BaseException as error:
                self.ended(error)
                raise
            self._refusal = response
            self.failure = status_failure(response.status_code, body, response.headers)
            if self.failure.is_busy:
                self.finish(None, None, self.failure)
                raise self.failure
            return response

        with anyio.CancelScope() as self.starting:
            try:
                return await self.model_request.send(attempt)
            except Diverged:
                assert self.model_request.match.refusal is not None
                return await refusal(self.model_request.match.refusal).send(sent)
            except CallFailure:
                assert self._refusal is not None
                return self._refusal
        raise httpx.ConnectError("the episode ended before this call could start")

    def given_answer(self) -> HttpAnswer | None:
        """For the latest call, if a recording or a person gave it."""
        if self.call is None or self.call.answer is None:
            return None
        settings = self.model_request.settings
        streamed = bool(settings.get("stream"))
        return self.call.answer.http_response(
            self.model_request.dialect, settings, streamed=streamed
        )

    def cut_off(self) -> None:
        """Its trace has ended, so nothing more of it may be recorded."""
        if self.call is None or self.call.finished is not None:
            self.starting.cancel()
        self.finish(None, None, asyncio.CancelledError())

    def heard(self, data: bytes) -> None:
        assert self.call is not None
        # Whether a reply can be read is for its sender to say.
        with suppress(CallFailure):
            self.call.feed(data)
        if self.call.reply.was_abandoned and self.model_request.agent is not None:
            # verifiers would score the fragment as a whole answer.
            reason = self.call.finish_reason
            self.failure = CallFailure(f"the endpoint gave up, with finish reason {reason!r}")
            raise httpx.ReadError(str(self.failure))

    def ended(self, error: BaseException | None) -> None:
        assert self.call is not None
        if error is not None and self.failure is None:
            said, unreachable = (
                f"{type(error).__name__}: {error}",
                type(error) is httpx.ConnectError,
            )
            self.failure = CallFailure(said, 503, unreachable=unreachable)
        elif error is None:
            try:
                self.call.reply.finish()
            except CallFailure as failure:
                self.failure = failure

    def finish(
        self,
        message: Json | None,
        usage: Usage | None,
        failure: BaseException | None,
        estimate: Usage | None = None,
    ) -> int | None:
        """`usage` is what the sender read, which leaves out some of what providers bill, and
        `estimate` stands in where there is none. Returns the number of the reply."""
        call = self.call
        if call is None or call.finished is not None:
            return None
        if message is None and call.reply.started:
            message = call.reply.message_so_far()
        result = CallResult(usage=call.reply.usage or usage)
        if message is not None:
            result.reply = self._trace.add_reply(message, self._tip, result.usage)
        if failure is None:
            settings = self.model_request.settings
            result.response = _whole_response(call, self.model_request)
            result.remarks = remarks_on(settings, call.finish_reason, result.usage, self._size)
        if result.usage is None and estimate is not None:
            result.usage, result.estimated = estimate, True
        call.finish(result, failure)
        return result.reply

    def begin_unseen(self) -> None:
        self.call = self.model_request.start_unadmitted()
