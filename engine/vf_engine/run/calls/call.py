"""One HTTP attempt at a request, from its start to its record."""

from dataclasses import dataclass, field
from time import time

from vf_engine import jsonio
from vf_engine.events.logprobs import SampledToken, lightened, pack
from vf_engine.events.records import Error, Usage
from vf_engine.events.types import CallFinished, CallStarted, ReplyStarted
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Reply
from vf_engine.llm.faults import MESSAGE_CHARS, CallFailure
from vf_engine.run.calls.answers import Answer
from vf_engine.run.calls.recorder import TraceRecorder
from vf_engine.run.calls.services import Permit


@dataclass(slots=True)
class CallResult:
    """What an engine made of a call's reply."""

    reply: int | None = None
    """The number of its message; after a failure, of the part that had arrived."""
    usage: Usage | None = None
    estimated: bool = False
    raw_arguments: dict[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    response: Json | None = None


class Call:
    def __init__(
        self,
        recorder: TraceRecorder,
        request: int,
        index: int,
        reply: Reply,
        permit: Permit,
        settings: Json,
    ) -> None:
        """`index` is which attempt at the request this is, from 0."""
        self.reply = reply
        self.permit = permit
        self._settings = settings
        self.started = time()
        self.finished: float | None = None
        self.error: Error | None = None
        self.is_last_try = False
        self.answer: Answer | None = None
        """Given in place of the endpoint's."""
        self._recorder = recorder
        self._request = request
        self._live_key = recorder.episode.episode, request, index
        self._events = recorder.episode.services.events
        self._events.start_streaming(self._live_key, reply.text)
        recorder.emit(CallStarted(*recorder.stamp(), request))

    @property
    def finish_reason(self) -> str | None:
        return self.reply.finish_reason

    def feed(self, data: bytes) -> None:
        """Raises CallFailure."""
        had_started = self.reply.started
        self.reply.feed(data)
        if self.reply.started and not had_started and self.finished is None:
            self.permit.replying()
            self._recorder.emit(ReplyStarted(*self._recorder.stamp(), self._request))

    def finish(self, result: CallResult, failure: BaseException | None = None) -> None:
        """A failure that is no CallFailure means that the call was cut off on our side."""
        if self.finished is not None:
            return
        recorder = self._recorder
        self.finished = time()
        if isinstance(failure, CallFailure):
            message = recorder.redactor.error(str(failure))[:MESSAGE_CHARS]
            self.error = Error("ProviderError", message, failure.status_code)
        elif failure is not None:
            self.error = Error("Cancelled", "the call was cut off before it finished")
        is_busy = isinstance(failure, CallFailure) and failure.is_busy
        logprobs = self._packed_logprobs(result.response)
        self._events.stop_streaming(self._live_key)
        recorder.emit(
            CallFinished(
                *recorder.stamp(),
                request=self._request,
                reply=result.reply,
                finish_reason=self.reply.finish_reason,
                usage=result.usage,
                estimated=result.estimated,
                error=self.error,
                raw_arguments=result.raw_arguments,
                remarks=result.remarks,
                is_refused=is_busy and self.answer is None,
                source=self.answer.source if self.answer else "live",
                is_recovered=self.answer is not None and self.answer.is_recovered,
                response=lightened(result.response) if logprobs else result.response,
                logprobs=logprobs,
            )
        )
        self.permit.release(failure, self._settings, is_last_try=self.is_last_try)

    def _packed_logprobs(self, response: Json | None) -> str | None:
        if self.answer and self.answer.logprobs:
            return self.answer.logprobs
        if not (tokens := self.reply.logprobs.tokens):
            return None
        spelled = "".join(token.text or "" for token in tokens) + "".join(self.reply.text.content)
        if self._recorder.redactor.may_be_in(jsonio.dumps([spelled, lightened(response)])):
            # A secret would pass the journal's redaction in pieces, or as ids.
            return pack([SampledToken(None, token.logprob) for token in tokens])
        return pack(tokens, response)
