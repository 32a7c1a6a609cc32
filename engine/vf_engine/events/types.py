"""Every event of a run. Times are seconds since the epoch.

Episodes are numbered by their place in the plan. Traces, requests and messages are numbered
within their episode, so an episode's events can be read without any other's.
"""

from typing import Any, Literal

from msgspec import Struct

from vf_engine.events.records import (
    AgentSpec,
    CallSource,
    CompactionPolicy,
    Derivation,
    DerivedEpisode,
    Error,
    Frame,
    Link,
    Outcome,
    Scoring,
    SourceFile,
    Status,
    Tally,
    TraceScores,
    Usage,
    Wire,
)

FORMAT_VERSION = 2
TAP = "tap"
"""The engine of a run, and the harness of a trace, of which only the model calls were seen."""
NUMBERS_PER_PLAY = 10**9
"""A re-run numbers its traces, requests and messages from its own multiple of this."""

Splice = list[int | tuple[int, int]]
"""A list of message numbers. A pair stands for that slice of the thread's previous request."""
RetryLevel = Literal["call", "agent", "episode"]
Phase = Literal["preparing", "paused", "throttled", "idle", "working", "finalize", "scoring"]
Purpose = Literal["turn", "summary"]
Trigger = Literal["threshold", "overflow", "declared", "inferred"]
"""The last two say how another program's compaction is known, since its cause is not."""


class _Event(Struct, tag_field="event", omit_defaults=True):
    pass


class RunStarted(_Event, tag="run_started"):
    """A later one is a resume: whatever was in flight before it was cancelled."""

    format: int
    """0 stands for a run that has no journal."""
    time: float
    id: str
    name: str
    env: str
    agents: dict[str, AgentSpec]
    concurrency: int | None
    socket: str | None = None
    scripted: bool = False
    """The replies come from the demo's script, not from a model."""
    workdir: str = ""
    engine: str = ""
    """What plays or played the episodes, where that isn't vf-tui itself."""
    derivation: Derivation | None = None
    sources: list[SourceFile] = []
    """The env's own code."""
    signature: str = ""
    """By which its user's vf-tui knows that it made the run."""
    engine_path: str = ""
    """On verifiers: our fast path, or its own and why."""

    @property
    def is_tapped(self) -> bool:
        return self.engine == TAP

    @property
    def models(self) -> str:
        return ", ".join(dict.fromkeys(spec.model for spec in self.agents.values()))


class EpisodesPlanned(_Event, tag="episodes_planned"):
    """Each task's rollouts take the next episode numbers, in order."""

    tasks: list[int]
    keys: list[str]
    """Each task's identity by content, whatever its position."""
    rollouts: int
    derived: list[DerivedEpisode] = []
    """In a run that is made from another, these are the episodes."""
    first_rollout: int = 0
    """A tap plans each episode as it sees it begin."""


class AgentSeen(_Event, tag="agent_seen"):
    """A tap learns its agents from their requests."""

    name: str
    spec: AgentSpec


class RunSteered(_Event, tag="run_steered"):
    time: float
    paused: bool
    concurrency: int | None
    reason: str | None = None
    """Why it paused by itself."""


class CallsLimited(_Event, tag="calls_limited"):
    """A busy server made the run slow down, or let it speed up again."""

    time: float
    limits: dict[str, int]
    """Calls at once, for each agent that has a limit now."""


class WorkerStarted(_Event, tag="worker_started"):
    time: float
    worker: int
    """From 1. One that takes another's place has a new number."""
    pid: int
    host: str = ""
    """Its machine, where that is a node of a cluster."""
    sources: list[SourceFile] = []
    """The code that it loaded, where that is not what the run began with."""


class WorkerEnded(_Event, tag="worker_ended"):
    """Before the run did."""

    time: float
    worker: int
    cause: str


class LoopBlocked(_Event, tag="loop_blocked"):
    """A function of the env's held up every other episode in its worker."""

    time: float
    place: Frame


class RecordingFailed(_Event, tag="recording_failed"):
    """Something to know of the whole run, such as a call that a tap could not record."""

    time: float
    warning: str


class RunFinished(_Event, tag="run_finished"):
    time: float
    status: Literal["finished", "interrupted"]
    reason: str | None = None
    is_fault: bool = False
    """The run could not go on, as against being told to stop."""
    exit_status: int | None = None
    """A tap's, which is that of its command."""


class EpisodeEvent(_Event):
    # First, so that a reader can pick an episode's lines out of the journal without parsing.
    episode: int
    time: float


class AttemptStarted(EpisodeEvent, tag="attempt_started"):
    task: dict[str, Any]
    """The task's data."""
    key: str
    earlier_scores: list[TraceScores] = []
    """What the parent's episode scored, in a run that is made from another."""
    worker: int | None = None


class StackSampled(EpisodeEvent, tag="stack_sampled"):
    """Where it is in the env's code, having given no sign of life for a while."""

    stack: list[Frame]
    """Outermost first."""
    place: Frame
    """The innermost frame that is the env's own."""
    is_blocking: bool = False
    """Nothing else in its worker can run."""


class AttemptLost(EpisodeEvent, tag="attempt_lost"):
    """It was cut off where it stood, as when its worker dies."""

    cause: Error


class EnvHookStarted(EpisodeEvent, tag="env_hook_started"):
    hook: Literal["setup", "run", "finalize"]


class AttemptFinished(EpisodeEvent, tag="attempt_finished"):
    ok: bool
    errors: list[Error] = []
    """What the env's own hooks raised."""
    cause: Error | None = None
    revised: dict[int, Outcome] = {}
    """Traces that the env changed after they finished, as a judging env does."""


class RetryDecided(EpisodeEvent, tag="retry_decided"):
    level: RetryLevel
    cause: Error
    rule: str
    """What allowed the retry, or refused it."""
    number: int
    budget: int | None
    """None where another program decided."""
    wait: float | None
    """Seconds until the next attempt; None when there will be none."""
    trace: int | None = None
    request: int | None = None
    is_lost: bool = False
    """Of the attempt that failed, only this error was saved."""


class EpisodeFinished(EpisodeEvent, tag="episode_finished"):
    """All of an episode's row, so that totals need no other event."""

    status: Status
    started: float
    tally: Tally
    reward: float | None = None
    stops: list[str] = []
    """The stop condition of each final trace."""
    truncated: bool = False
    error: str | None = None
    worker: int | None = None


class EpisodeRequeued(EpisodeEvent, tag="episode_requeued"):
    """It will run again. Its earlier result stands until a new one replaces it."""


class EpisodeReopened(EpisodeEvent, tag="episode_reopened"):
    """A tap took it as ended, and then came more of it. It goes on as if it had never ended."""


class TraceEvent(EpisodeEvent):
    trace: int


class TraceStarted(TraceEvent, tag="trace_started"):
    id: str
    agent: str
    trainable: bool
    replaces: int | None = None
    """The trace that an agent retry abandoned for this one."""
    task: dict[str, Any] | None = None
    """The task's data, where the env gave this agent another task than the episode's."""
    spec: AgentSpec | None = None
    """Set for an observed trace: one that another program played. Its threads, tools and
    compactions have no events of their own, and are worked out when it is read."""
    has_threads: bool = False
    """An observed trace whose threads, tools and compactions were saved, and do have events."""
    is_direct_call: bool = False
    """It holds one call that the env's own code made."""
    seed: int | None = None
    """What it samples with in place of its agent's seed."""


class PhaseStarted(TraceEvent, tag="phase_started"):
    phase: Phase
    thread: int = 0


class MessageAdded(TraceEvent, tag="message_added"):
    number: int
    message: dict[str, Any]
    """As it goes on the wire; in an observed trace, in the Chat dialect whichever was used."""
    parent: int | None = None
    """In an observed trace, the message before it."""


class ItemAdded(TraceEvent, tag="item_added"):
    """A member of a captured body's list of messages, exactly as it was sent."""

    number: int
    item: Any
    parent: int | None = None


class RequestObserved(TraceEvent, tag="request_observed"):
    request: int
    tip: int | None
    """The prompt's last message; None where the prompt was not saved."""
    settings: dict[str, Any] | None = None
    """The rest of the body; None when it equals that of the trace's previous request."""
    wire: Wire | None = None
    """None where the body was not captured."""


class RequestsLinked(TraceEvent, tag="requests_linked"):
    links: list[Link]


class RequestPrepared(TraceEvent, tag="request_prepared"):
    request: int
    messages: Splice
    unprepared: Splice | None = None
    """What `prepare_prompt` was given, where it changed something."""
    settings: dict[str, Any] | None = None
    """The rest of the body; None when it equals that of the thread's previous request."""
    thread: int = 0
    purpose: Purpose = "turn"
    wire: Wire | None = None


class RequestDiverged(TraceEvent, tag="request_diverged"):
    """The episode's first request that its recording doesn't hold."""

    request: int
    difference: str
    nearest: dict[str, Any] | None = None
    """The recorded body that it is most like."""


class ReplyAwaited(TraceEvent, tag="reply_awaited"):
    """A person is to write the reply."""

    request: int


class CallStarted(TraceEvent, tag="call_started"):
    """One HTTP attempt at a request."""

    request: int


class ReplyStarted(TraceEvent, tag="reply_started"):
    request: int


class CallFinished(TraceEvent, tag="call_finished"):
    request: int
    reply: int | None = None
    """The number of the reply's message; after an error, of the part that had arrived."""
    finish_reason: str | None = None
    """The provider's own label."""
    usage: Usage | None = None
    estimated: bool = False
    """The provider reported no usage, and `usage` is our estimate."""
    error: Error | None = None
    raw_arguments: dict[str, str] = {}
    """By tool call id, arguments as the model wrote them, where they can't be sent back so."""
    remarks: tuple[str, ...] = ()
    """Ways in which the server didn't do as it was asked."""
    is_refused: bool = False
    """The server was busy."""
    source: CallSource = "live"
    is_recovered: bool = False
    """It was replayed from this same episode's cut-off attempt, where it is already counted."""
    response: dict[str, Any] | None = None
    """The provider's whole response, where `reply` was translated from it, for replays."""
    logprobs: str | None = None
    """Where the endpoint sent any. `events.logprobs` says in what form."""


class ToolStarted(TraceEvent, tag="tool_started"):
    call_id: str
    name: str
    thread: int = 0


class ToolFinished(TraceEvent, tag="tool_finished"):
    call_id: str
    result: int
    """The number of the result's message."""
    error: Error | None = None
    thread: int = 0


class SubagentStarted(TraceEvent, tag="subagent_started"):
    """A new thread, under the cell that its parent thread is running."""

    thread: int
    parent: int
    inferred: bool = False


class SubagentFinished(TraceEvent, tag="subagent_finished"):
    thread: int
    error: Error | None = None


class CompactionArmed(TraceEvent, tag="compaction_armed"):
    policy: CompactionPolicy


class CompactionStarted(TraceEvent, tag="compaction_started"):
    trigger: Trigger
    tokens: int | None
    """The last call's context, plus an estimate of what was added after it."""
    thread: int = 0
    window: int | None = None
    """What the endpoint advertised, which the request for a summary is cut to fit."""


class SummaryJudged(TraceEvent, tag="summary_judged"):
    request: int
    rejection: str | None = None
    """Why the summary can't be used; None when it is accepted."""
    thread: int = 0


class CompactionFinished(TraceEvent, tag="compaction_finished"):
    """A summary replaced the conversation. A compaction that fails has no such event."""

    dropped: list[int]
    summary: int
    """The number of the message that carries the summary."""
    tokens: int | None
    """An estimate of the new context."""
    thread: int = 0


class TraceFinished(TraceEvent, tag="trace_finished"):
    outcome: Outcome
    scoring: Scoring | None = None
    """None where it never came to be scored."""


Event = (
    RunStarted
    | EpisodesPlanned
    | AgentSeen
    | RunSteered
    | CallsLimited
    | WorkerStarted
    | WorkerEnded
    | LoopBlocked
    | RecordingFailed
    | RunFinished
    | AttemptStarted
    | StackSampled
    | AttemptLost
    | EnvHookStarted
    | AttemptFinished
    | RetryDecided
    | EpisodeFinished
    | EpisodeRequeued
    | EpisodeReopened
    | TraceStarted
    | PhaseStarted
    | MessageAdded
    | ItemAdded
    | RequestPrepared
    | RequestObserved
    | RequestsLinked
    | RequestDiverged
    | ReplyAwaited
    | CallStarted
    | ReplyStarted
    | CallFinished
    | ToolStarted
    | ToolFinished
    | SubagentStarted
    | SubagentFinished
    | CompactionArmed
    | CompactionStarted
    | SummaryJudged
    | CompactionFinished
    | TraceFinished
)
"""A durable event: one line of the journal."""


class TokensStreamed(Struct, omit_defaults=True):
    """More of a reply that is still arriving. It is for viewers, and is never stored."""

    episode: int
    request: int
    call: int
    """Which HTTP attempt at the request, from 0."""
    content: str = ""
    reasoning: str = ""
    tool_calls: str = ""


def count(tally: Tally, event: Event | EpisodeEvent) -> None:
    """Add what `event` spent to its episode's tally."""
    if type(event) is CallFinished:
        is_live = event.source == "live"
        tally.live_calls += is_live
        tally.replayed_calls += event.source == "replayed"
        if event.is_recovered:
            return
        tally.turns += event.error is None
        if event.usage is not None:
            tally.spend(event.usage, event.estimated, is_live=is_live)
        tally.refused += event.is_refused
        if event.remarks:
            tally.remark(event.remarks)
    elif type(event) is RetryDecided:
        tally.retries += event.wait is not None
    elif type(event) is CompactionFinished:
        tally.compactions += 1
    elif type(event) is RequestDiverged:
        tally.divergences += 1
    elif type(event) is AttemptLost:
        tally.lost_attempts += 1
