"""The parts of an episode as they were recorded: attempts, traces, threads, requests and calls."""

from dataclasses import dataclass, field

from vf_engine.events import types as ev
from vf_engine.events.records import CompactionPolicy, Error, Outcome, known
from vf_engine.events.splice import unsplice
from vf_engine.jsonio import Json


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
