"""One episode in full, built from its events."""

from dataclasses import dataclass, field

from vf_engine import jsonio
from vf_engine.events import types as ev
from vf_engine.events.body import request_body
from vf_engine.events.messages import Message
from vf_engine.events.records import CompactionPolicy, Error, Outcome, known
from vf_engine.events.splice import unsplice
from vf_engine.jsonio import Json
from vf_engine.read.store.tokens import Token
from vf_engine.redaction.settings import HIDDEN

KILLED = Error("Cancelled", "the run ended before this did")


@dataclass(eq=False)
class RecordedCall:
    """One HTTP attempt."""

    started: float
    first_token: float | None = None
    end: ev.CallFinished | None = None
    retry: ev.RetryDecided | None = None

    @property
    def seconds(self) -> float | None:
        return known(self.end.time - self.started) if self.end else None


@dataclass(eq=False)
class ToolUse:
    start: ev.ToolStarted
    end: ev.ToolFinished | None = None
    subagents: "list[Thread]" = field(default_factory=list)

    @property
    def seconds(self) -> float | None:
        return known(self.end.time - self.start.time) if self.end else None


@dataclass(eq=False)
class RecordedRequest:
    event: ev.RequestPrepared
    thread: "Thread"
    index: int
    """Its place among its thread's requests."""
    ordinal: int
    """From 1: among the thread's turns, or among its compaction's summaries."""
    settings: Json
    compaction: "Compaction | None" = None
    calls: list[RecordedCall] = field(default_factory=list)
    tools: list[ToolUse] = field(default_factory=list)
    verdict: ev.SummaryJudged | None = None
    divergence: ev.RequestDiverged | None = None
    awaited: ev.ReplyAwaited | None = None

    @property
    def waits_for_a_person(self) -> bool:
        return self.awaited is not None and not self.calls and self.thread.is_open

    @property
    def result(self) -> ev.CallFinished | None:
        """The call that succeeded, if one has."""
        end = self.calls[-1].end if self.calls else None
        return end if end and end.error is None else None

    @property
    def previous(self) -> "RecordedRequest | None":
        return self.thread.requests[self.index - 1] if self.index else None

    @property
    def inputs(self) -> list[int]:
        """The messages that it added to its thread, both before and after `prepare_prompt`."""
        parts = (*self.event.messages, *(self.event.unprepared or ()))
        return [part for part in parts if isinstance(part, int)]

    @property
    def outputs(self) -> list[int]:
        """The messages that came of it: replies, and the results of tools."""
        ends = (call.end for call in self.calls if call.end)
        replies = [end.reply for end in ends if end.reply is not None]
        return replies + [use.end.result for use in self.tools if use.end]

    @property
    def is_captured(self) -> bool:
        """False where the body is rebuilt from a transcript."""
        return self.event.wire is not None or not self.thread.trace.is_observed

    @property
    def has_prompt(self) -> bool:
        """verifiers doesn't save the messages of a request that was never answered."""
        return self.is_captured or bool(self.event.messages)

    @property
    def label(self) -> str:
        return f"{self.event.purpose} {self.ordinal}"


@dataclass(eq=False)
class Compaction:
    start: ev.CompactionStarted
    ordinal: int
    position: int = 0
    """How many requests its thread had made before it."""
    requests: list[RecordedRequest] = field(default_factory=list)
    end: ev.CompactionFinished | None = None


@dataclass(eq=False)
class Thread:
    """One conversation: a trace's own, or a sub-agent's."""

    number: int
    trace: "RecordedTrace"
    started: float
    caller: RecordedRequest | None = None
    is_inferred: bool = False
    requests: list[RecordedRequest] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    end: ev.SubagentFinished | None = None
    turns: int = 0
    _replayed: tuple[int, list[int]] = (-1, [])

    @property
    def label(self) -> str:
        return f"sub-agent {self.number}" if self.number else self.trace.agent

    @property
    def is_open(self) -> bool:
        return self.end is None and self.trace.outcome is None

    def sent(self, request: RecordedRequest | None) -> list[int]:
        """The numbers of a request's messages. Asking in order replays each splice once."""
        if request is None:
            return []
        index, numbers = self._replayed if self._replayed[0] <= request.index else (-1, [])
        for step in self.requests[index + 1 : request.index + 1]:
            numbers = unsplice(numbers, step.event.messages)
        self._replayed = request.index, numbers
        return numbers

    def unprepared(self, request: RecordedRequest) -> list[int] | None:
        """What `prepare_prompt` was given, if it changed anything."""
        parts = request.event.unprepared
        return None if parts is None else unsplice(self.sent(request.previous), parts)


@dataclass(eq=False)
class RecordedTrace:
    start: ev.TraceStarted
    attempt: "RecordedAttempt"
    ordinal: int
    """Which attempt of its agent run this is, from 1."""
    threads: dict[int, Thread] = field(default_factory=dict)
    policy: CompactionPolicy | None = None
    outcome: Outcome | None = None
    finished: float | None = None
    retry: ev.RetryDecided | None = None
    replacement: "RecordedTrace | None" = None
    unsent: dict[int, None] = field(default_factory=dict)
    """Messages that no request has carried yet."""
    holds: list[tuple[float, str]] = field(default_factory=list)
    """When a call began to wait for a pause or a busy server, and for which."""

    @property
    def agent(self) -> str:
        return self.start.agent

    @property
    def is_observed(self) -> bool:
        """Another program played it."""
        return self.start.spec is not None

    @property
    def has_inferred_times(self) -> bool:
        """Its tools were given the gaps between its calls."""
        return self.is_observed and not self.start.has_threads

    @property
    def is_direct_call(self) -> bool:
        return self.start.is_direct_call

    @property
    def root(self) -> Thread:
        return self.threads[0]

    @property
    def is_abandoned(self) -> bool:
        return self.replacement is not None or self.attempt.is_abandoned

    @property
    def requests(self) -> list[RecordedRequest]:
        """Of every thread, in the order that they were made."""
        every = (request for thread in self.threads.values() for request in thread.requests)
        return sorted(every, key=lambda request: request.event.request)

    @property
    def calls(self) -> list[RecordedCall]:
        return [call for request in self.requests for call in request.calls]

    @property
    def error(self) -> Error | None:
        """The error that a retry acted on, else the last one."""
        errors = self.outcome.errors if self.outcome else []
        if self.retry and self.retry.cause in errors:
            return self.retry.cause
        return errors[-1] if errors else None


@dataclass(eq=False)
class RecordedAttempt:
    start: ev.AttemptStarted
    ordinal: int
    traces: list[RecordedTrace] = field(default_factory=list)
    end: ev.AttemptFinished | None = None
    retry: ev.RetryDecided | None = None
    next: "RecordedAttempt | None" = None
    requeued: float | None = None
    """When a re-run or a resume queued the episode again, after this attempt."""
    is_cancelled: bool = False
    is_lost: bool = False
    """It was cut off where it stood, as when its worker dies."""
    is_abandoned: bool = False
    """Another attempt counts, or will, in its place."""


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
