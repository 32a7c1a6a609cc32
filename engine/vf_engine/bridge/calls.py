"""Recording the requests of one trace that verifiers plays, each message and item once."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from time import time
from typing import Any

from vf_engine import jsonio
from vf_engine.client.dialects import ROUTES, message_so_far, reply_for, route_of
from vf_engine.client.faults import MESSAGE_CHARS, CallFailure
from vf_engine.config.hiding import public_url
from vf_engine.events import types as ev
from vf_engine.events.records import Error, Usage, Wire
from vf_engine.jsonio import Json
from vf_engine.rollouts.recorder import EpisodeRecorder
from vf_engine.store.messages import text_of, tool_calls_of

CUT_OFF = Error("Cancelled", "the call was cut off before it finished")
_RULE = "the harness sent the same body again"


def _digest(value: object) -> bytes:
    return blake2b(jsonio.dumps(value), digest_size=16).digest()


def _likeness(message: Json) -> bytes:
    """A harness sends a reply back in its own words, often without its reasoning."""
    if message["role"] != "assistant":
        return _digest(message)
    return _digest([text_of(message).strip(), [(c.id, c.name) for c in tool_calls_of(message)]])


class CallLog:
    def __init__(self, recorder: EpisodeRecorder) -> None:
        self.recorder = recorder
        self.trace = next(recorder.trace_numbers)
        self._numbers: dict[tuple[str, int | None, bytes], int] = {}
        self._settings: Json | None = None
        self._failed: dict[bytes, OpenCall] = {}

    def emit(self, kind: Callable[..., ev.Event], *fields: Any) -> None:
        self.recorder.emit(kind(self.recorder.episode, time(), self.trace, *fields))

    def add(self, kind: Any, value: Any, parent: int | None, *, is_new: bool = False) -> int:
        likeness = _likeness(value) if kind is ev.MessageAdded else _digest(value)
        key = kind.__name__, parent, likeness
        if is_new or key not in self._numbers:
            self._numbers[key] = next(self.recorder.message_numbers)
            self.emit(kind, self._numbers[key], value, parent)
        return self._numbers[key]

    def chain(self, kind: Any, values: Iterable[Any]) -> int | None:
        tip = None
        for value in values:
            tip = self.add(kind, value, tip)
        return tip

    def begin(self, url: str | None, body: Json, messages: list[Json]) -> "OpenCall":
        """With no URL, the body was not captured, and holds only settings."""
        digest = _digest([url, body])
        if url and (failed := self._failed.pop(digest, None)) and failed.error:
            count, wait = failed.index + 1, time() - failed.finished
            facts = failed.error, _RULE, count, None, wait, self.trace, failed.request
            self.recorder.emit(
                ev.RetryDecided(self.recorder.episode, failed.finished, "call", *facts)
            )
            return OpenCall(self, url, digest, failed.request, count, failed.tip)
        wire = Wire(public_url(url)) if url else None
        if wire and type(body.get(field := ROUTES[route_of(wire.url) or ""])) is list:
            wire.field, wire.tip = field, self.chain(ev.ItemAdded, body[field])
            body = {**body, field: None}
        request, tip = next(self.recorder.request_numbers), self.chain(ev.MessageAdded, messages)
        self.emit(ev.RequestObserved, request, tip, None if body == self._settings else body, wire)
        self._settings = body
        return OpenCall(self, url or "", digest, request, 0, tip)

    def note_failure(self, digest: bytes, call: "OpenCall") -> None:
        self._failed[digest] = call


class OpenCall:
    """One HTTP attempt. It listens on the tap."""

    def __init__(
        self, log: CallLog, url: str, digest: bytes, request: int, index: int, tip: int | None
    ) -> None:
        self._log, self._digest = log, digest
        self.request, self.index, self.tip = request, index, tip
        self.reply = reply_for(url)
        self.error: Error | None = None
        self.finished = 0.0
        self.is_unreachable = False
        self.on_end: Callable[[int | None, BaseException | None], None] | None = None
        self.first_bytes = b""
        self._key = log.recorder.episode, request, index
        log.recorder.run.bus.streaming[self._key] = self.reply.text
        log.emit(ev.CallStarted, request)

    def heard(self, data: bytes) -> None:
        had_started = self.reply.started
        self.first_bytes = self.first_bytes or data[:MESSAGE_CHARS]
        # Whether the reply is sound is for verifiers to say.
        with suppress(CallFailure):
            self.reply.feed(data)
        if self.reply.started and not (had_started or self.finished):
            self._log.emit(ev.ReplyStarted, self.request)

    def ended(self, status: int | None, error: BaseException | None) -> None:
        self.is_unreachable = type(error).__name__ == "ConnectError"
        if self.on_end and not self.finished:
            self.on_end(status, error)

    def finish(
        self, message: Json | None, reason: str | None, usage: Usage | None, error: Error | None
    ) -> None:
        log = self._log
        self.finished = time()
        del log.recorder.run.bus.streaming[self._key]
        if message is None and self.reply.started:
            message = message_so_far(self.reply.text)
        reply = message and log.add(ev.MessageAdded, message, self.tip, is_new=True)
        if error:
            self.error = log.recorder.run.scrubber.hide_in(error)
            error.message = error.message[:MESSAGE_CHARS]
            log.note_failure(self._digest, self)
        log.emit(ev.CallFinished, self.request, reply, reason, usage, False, self.error)
