"""One episode in full, built from its events."""

from vf_engine import jsonio
from vf_engine.events import types as ev
from vf_engine.events.body import request_body
from vf_engine.events.messages import Message
from vf_engine.events.records import Error, Outcome
from vf_engine.jsonio import Json
from vf_engine.read.store.recorded import (
    Compaction,
    RecordedAttempt,
    RecordedCall,
    RecordedRequest,
    RecordedTrace,
    Thread,
    ToolUse,
)
from vf_engine.read.store.tokens import Token
from vf_engine.redaction.settings import HIDDEN

KILLED = Error("Cancelled", "the run ended before this did")


def is_redacted(body: Json) -> bool:
    """Whether a secret was taken out of it before it was saved."""
    return HIDDEN.encode() in jsonio.dumps(body)


class EpisodeDetail:
    def __init__(self, number: int) -> None:
        self.number = number
        self.attempts: list[RecordedAttempt] = []
        self.traces: dict[int, RecordedTrace] = {}
        self.requests: dict[int, RecordedRequest] = {}
        self.messages: dict[int, Message] = {}
        self.sampled_tokens: dict[int, list[Token]] = {}
        """By reply. Empty until they are asked for."""
        self._items: dict[int, ev.ItemAdded] = {}
        self.retries: list[ev.RetryDecided] = []
        self.problem: str | None = None
        """Why some or all of it is missing."""
        self.version = 0
        """Rises with every event."""
        self._result: RecordedAttempt | None = None
        """The attempt that the episode last finished on. It stands until another finishes."""
        self._is_playing = False

    @property
    def final_attempt(self) -> RecordedAttempt | None:
        """The one that counts: not the last, where a re-run has given no result."""
        return self._result or (self.attempts[-1] if self.attempts else None)

    @property
    def main_trace(self) -> RecordedTrace | None:
        """The one that counts."""
        traces = self.final_attempt.traces if self.final_attempt else []
        final = [trace for trace in traces if not trace.is_abandoned]
        counted = [trace for trace in final if trace.start.trainable]
        return next(iter(counted or final or self.traces.values()), None)

    def holder(self, number: int) -> tuple[Thread, RecordedRequest | None] | None:
        """Where a message first appears."""
        for request in sorted(self.requests.values(), key=lambda each: each.event.request):
            if number in request.outputs or number in request.inputs:
                return request.thread, request
        return next(((t.root, None) for t in self.traces.values() if number in t.unsent), None)

    def body(self, request: RecordedRequest) -> Json:
        """What was sent: exactly, but for secrets, where the request `is_captured`."""
        if wire := request.event.wire:
            items: list[object] = []
            number = wire.tip
            while number is not None and len(items) < len(self._items):
                items.append(self._items[number].item)
                number = self._items[number].parent
            return {**request.settings, wire.field: items[::-1]} if wire.field else request.settings
        body = request_body(request.settings, self.wire_messages(request.thread.sent(request)))
        return body if request.has_prompt else {**body, "messages": None}

    def wire_messages(self, numbers: list[int]) -> list[Json]:
        return [self.messages[number].wire for number in numbers]

    def reply(self, call: RecordedCall) -> Message | None:
        return None if call.end is None or call.end.reply is None else self.messages[call.end.reply]

    def last_reply(self, request: RecordedRequest) -> Message | None:
        return self.reply(request.calls[-1]) if request.calls else None

    def summary_text(self, request: RecordedRequest) -> str | None:
        reply = self.last_reply(request)
        return reply.text.strip() if reply else None

    def summary_of(self, compaction: Compaction) -> str | None:
        """Another program may compact with no call, or save only the message that came of it."""
        if compaction.requests:
            return self.summary_text(compaction.requests[-1])
        carrier = self.messages.get(compaction.end.summary) if compaction.end else None
        return carrier.text if carrier else None

    def apply(self, event: ev.Event) -> None:
        self.version += 1
        match event:
            case ev.TraceStarted():
                self._start_trace(event)
            case ev.TraceEvent():
                self._apply_to_trace(self.traces[event.trace], event)
            case ev.EpisodeRequeued():
                self.cut_off()
                if self.attempts:
                    self.attempts[-1].requeued = event.time
            case ev.EpisodeReopened():
                self._reopen(self.attempts[-1])
            case ev.EpisodeFinished():
                self._end_play(is_cancelled=event.status == "cancelled")
            case ev.AttemptStarted():
                self._start_attempt(event)
            case ev.AttemptLost():
                self.attempts[-1].is_lost = True
                self._close_attempt(event.cause, event.time)
            case ev.AttemptFinished():
                self.attempts[-1].end = event
                for number, outcome in event.revised.items():
                    self.traces[number].outcome = outcome
            case ev.RetryDecided():
                self.retries.append(event)
                if not event.is_lost:
                    self._retried(event).retry = event

    def _retried(self, retry: ev.RetryDecided) -> RecordedCall | RecordedTrace | RecordedAttempt:
        if retry.request is not None:
            return self.requests[retry.request].calls[-1]
        return self.attempts[-1] if retry.trace is None else self.traces[retry.trace]

    def cut_off(self) -> None:
        """Close what a killed process left open. When each would have ended is not known."""
        self._end_play(is_cancelled=True)
        if self.attempts and not self.attempts[-1].end:
            self._close_attempt(KILLED, self.attempts[-1].start.time)

    def _close_attempt(self, cause: Error, time: float) -> None:
        self.version += 1
        attempt = self.attempts[-1]
        errors = [] if cause is KILLED else [cause]
        attempt.end = ev.AttemptFinished(self.number, time, False, errors, cause)
        for trace in attempt.traces:
            trace.outcome = trace.outcome or Outcome(False, "cancelled")
            start = trace.start
            for thread in list(trace.threads.values())[1:]:
                thread.end = thread.end or ev.SubagentFinished(
                    self.number, start.time, start.trace, thread=thread.number, error=KILLED
                )

    def _start_attempt(self, event: ev.AttemptStarted) -> None:
        attempt = RecordedAttempt(event, len(self.attempts) + 1)
        if self.attempts:
            previous = self.attempts[-1]
            previous.next, previous.is_abandoned = attempt, previous is not self._result
        self.attempts.append(attempt)
        self._is_playing = True

    def _reopen(self, attempt: RecordedAttempt) -> None:
        self._is_playing, self._result = True, None
        attempt.end, attempt.is_cancelled = None, False
        for trace in attempt.traces:
            trace.outcome = trace.finished = None

    def _end_play(self, *, is_cancelled: bool) -> None:
        if not self._is_playing:
            return
        self._is_playing = False
        self.version += 1
        last = self.attempts[-1]
        if is_cancelled:
            # One that was waiting for its retry had failed already.
            last.is_cancelled = last.retry is None
            last.is_abandoned = self._result is not None
        else:
            if self._result:
                self._result.is_abandoned = True
            self._result = last

    def _start_trace(self, event: ev.TraceStarted) -> None:
        earlier = None if event.replaces is None else self.traces[event.replaces]
        trace = RecordedTrace(event, self.attempts[-1], earlier.ordinal + 1 if earlier else 1)
        trace.threads[0] = Thread(0, trace, event.time)
        if earlier:
            earlier.replacement = trace
        self.traces[event.trace] = trace
        trace.attempt.traces.append(trace)

    def _apply_to_trace(self, trace: RecordedTrace, event: ev.TraceEvent) -> None:
        match event:
            case ev.MessageAdded():
                self.messages[event.number] = Message(event.message)
                trace.unsent[event.number] = None
            case ev.ItemAdded():
                self._items[event.number] = event
            case ev.RequestPrepared():
                self._add_request(trace.threads[event.thread], event)
            case ev.RequestDiverged():
                self.requests[event.request].divergence = event
            case ev.ReplyAwaited():
                self.requests[event.request].awaited = event
            case ev.CallStarted():
                self.requests[event.request].calls.append(RecordedCall(event.time))
            case ev.ReplyStarted():
                self.requests[event.request].calls[-1].first_token = event.time
            case ev.CallFinished():
                self.requests[event.request].calls[-1].end = event
                if event.reply is not None:
                    trace.unsent.pop(event.reply, None)
            case ev.ToolStarted():
                trace.threads[event.thread].requests[-1].tools.append(ToolUse(event))
            case ev.ToolFinished():
                trace.threads[event.thread].requests[-1].tools[-1].end = event
                trace.unsent.pop(event.result, None)
            case ev.SubagentStarted():
                caller = trace.threads[event.parent].requests[-1]
                thread = trace.threads[event.thread] = Thread(
                    event.thread, trace, event.time, caller=caller, is_inferred=event.inferred
                )
                caller.tools[-1].subagents.append(thread)
            case ev.SubagentFinished():
                trace.threads[event.thread].end = event
            case ev.PhaseStarted(phase="paused" | "throttled"):
                trace.holds.append((event.time, event.phase))
            case ev.CompactionArmed():
                trace.policy = event.policy
            case ev.CompactionStarted():
                thread = trace.threads[event.thread]
                ordinal = len(thread.compactions) + 1
                thread.compactions.append(Compaction(event, ordinal, len(thread.requests)))
            case ev.SummaryJudged():
                self.requests[event.request].verdict = event
            case ev.CompactionFinished():
                trace.threads[event.thread].compactions[-1].end = event
                trace.unsent.pop(event.summary, None)
            case ev.TraceFinished():
                trace.outcome, trace.finished = event.outcome, event.time

    def _add_request(self, thread: Thread, event: ev.RequestPrepared) -> None:
        settings = thread.requests[-1].settings if event.settings is None else event.settings
        request = RecordedRequest(event, thread, len(thread.requests), thread.turns + 1, settings)
        if event.purpose == "summary":
            request.compaction = thread.compactions[-1]
            request.compaction.requests.append(request)
            request.ordinal = len(request.compaction.requests)
        else:
            thread.turns += 1
        thread.requests.append(request)
        self.requests[event.request] = request
        for number in request.inputs:
            thread.trace.unsent.pop(number, None)
