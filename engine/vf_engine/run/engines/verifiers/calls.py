"""Recording the requests of one trace that verifiers plays, each message and item once."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from time import time
from typing import Any

import anyio
import httpx

from vf_engine import jsonio
from vf_engine.events import types as ev
from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.events.records import Usage, Wire
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import CHAT, dialect_of
from vf_engine.llm.faults import CallFailure, status_failure
from vf_engine.redaction.settings import public_url
from vf_engine.run.calls.call import Call, CallResult
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.remarks import PromptSize, remarks_on, words_in
from vf_engine.run.calls.request import ModelRequest
from vf_engine.run.engines.verifiers.tap import Send, overheard

_RULE = "the harness sent the same body again"


def _digest(value: object) -> bytes:
    return blake2b(jsonio.dumps(value), digest_size=16).digest()


def _likeness(message: Json) -> bytes:
    """A harness sends a reply back in its own words, often without its reasoning."""
    if message["role"] != "assistant":
        return _digest(message)
    return _digest([text_of(message).strip(), [(c.id, c.name) for c in tool_calls_of(message)]])


class CallLog:
    def __init__(self, recorder: EpisodeRecorder, agent: str | None) -> None:
        """The env's own calls have no agent."""
        self.recorder = recorder
        self.trace = next(recorder.trace_numbers)
        self.counted_tokens: dict[int, int] = {}
        """By the number of each reply, what the server counted for its prompt."""
        self._agent = agent
        self._numbers: dict[tuple[str, int | None, bytes], int] = {}
        self._settings: Json | None = None
        self._requests: dict[bytes, ObservedRequest] = {}
        """The latest with each body."""

    def emit(self, kind: Callable[..., ev.Event], *fields: Any) -> None:
        self.recorder.emit(kind(self.recorder.episode, time(), self.trace, *fields))

    def add(self, kind: Any, value: Any, parent: int | None, *, is_new: bool = False) -> int:
        likeness = _likeness(value) if kind is ev.MessageAdded else _digest(value)
        key = kind.__name__, parent, likeness
        if is_new or key not in self._numbers:
            self._numbers[key] = next(self.recorder.message_numbers)
            self.emit(kind, self._numbers[key], value, parent)
        return self._numbers[key]

    def _chain(self, kind: Any, values: Iterable[Any]) -> list[int]:
        numbers: list[int] = []
        for value in values:
            numbers.append(self.add(kind, value, numbers[-1] if numbers else None))
        return numbers

    def begin(self, url: str | None, body: Json, messages: list[Json]) -> "ObservedRequest":
        """With no URL, the body was not captured, and holds only settings."""
        encoded = jsonio.dumps(body)
        digest = blake2b(encoded, digest_size=16).digest()
        if url and (earlier := self._requests.get(digest)) and earlier.note_if_retried():
            return earlier
        dialect = dialect_of(url or "") or CHAT
        wire = Wire(public_url(url)) if url else None
        if wire and type(body.get(key := dialect.conversation_key)) is list:
            items = self._chain(ev.ItemAdded, body[key])
            wire.field, wire.tip = key, items[-1] if items else None
            body = {**body, key: None}
        number = next(self.recorder.request_numbers)
        prompt = self._chain(ev.MessageAdded, messages)
        tip = prompt[-1] if prompt else None
        self.emit(ev.RequestObserved, number, tip, None if body == self._settings else body, wire)
        self._settings = body
        last_reply = next((n for n in reversed(prompt) if n in self.counted_tokens), -1)
        words = sum(map(words_in, messages))
        request = self._requests[digest] = ObservedRequest(
            self,
            ModelRequest(self.recorder, self.trace, number, self._agent, dialect, body),
            tip,
            PromptSize(len(encoded), lambda: words, self.counted_tokens.get(last_reply)),
        )
        return request


class ObservedRequest:
    """A request that another program makes, and its latest call, which it listens to."""

    def __init__(
        self, log: CallLog, request: ModelRequest, tip: int | None, size: PromptSize
    ) -> None:
        self._log = log
        self._request = request
        self._tip = tip
        self._size = size
        self.number = request.number
        self.call: Call | None = None
        self.failure: CallFailure | None = None
        """What we saw go wrong with the latest call, which says more than verifiers records."""
        self.on_end: Callable[[], None] = lambda: None
        self._refusal: httpx.Response | None = None
        self._relaying = anyio.CancelScope()

    def note_if_retried(self) -> bool:
        """A body that is sent again after a failure is the same request."""
        failed = self.call
        if failed is None or failed.error is None or failed.finished is None:
            return False
        wait, count = time() - failed.finished, self._request.calls
        self._request.record_retry(failed, _RULE, number=count, budget=None, wait=wait)
        return True

    async def relay(self, sent: httpx.Request, send: Send) -> httpx.Response:
        """Its sender retries other faults. Only the run knows when a busy server has room."""

        async def attempt(call: Call) -> httpx.Response:
            self.call, self.failure = call, None
            try:
                response = await send(sent)
                if response.status_code == 200:
                    return overheard(response, self)
                body = await response.aread()
            except BaseException as error:
                self.ended(error)
                raise
            self._refusal = response
            self.failure = status_failure(response.status_code, body, response.headers)
            if self.failure.is_busy and self._request.agent is not None:
                self.finish(None, None, self.failure)
                raise self.failure
            self.on_end()
            return response

        with anyio.CancelScope() as self._relaying:
            try:
                return await self._request.send(attempt)
            except CallFailure:
                assert self._refusal is not None
                return self._refusal
        raise httpx.ConnectError("the episode ended before this call could start")

    def cut_off(self) -> None:
        """Its trace has ended, so nothing more of it may be recorded."""
        self.on_end = lambda: None
        if self.call is None or self.call.finished is not None:
            self._relaying.cancel()
        self.finish(None, None, asyncio.CancelledError())

    def heard(self, data: bytes) -> None:
        assert self.call is not None
        # Whether a reply can be read is for its sender to say.
        with suppress(CallFailure):
            self.call.feed(data)
        if self.call.reply.was_abandoned and self._request.agent is not None:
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
        self.on_end()

    def finish(
        self, message: Json | None, usage: Usage | None, failure: BaseException | None
    ) -> None:
        """`usage` is what the sender read, which leaves out some of what providers bill."""
        call = self.call
        if call is None or call.finished is not None:
            return
        if message is None and call.reply.started:
            message = call.reply.message_so_far()
        result = CallResult(usage=call.reply.usage or usage)
        if message is not None:
            result.reply = self._log.add(ev.MessageAdded, message, self._tip, is_new=True)
        if failure is None:
            settings = self._request.settings
            result.remarks = remarks_on(settings, call.finish_reason, result.usage, self._size)
            if result.usage is not None and result.reply is not None:
                self._log.counted_tokens[result.reply] = result.usage.input_tokens
        call.finish(result, failure)

    def begin_unseen(self) -> None:
        """For a call that was made without passing here, and is recorded once it has ended."""
        self.call = self._request.start_unadmitted()
