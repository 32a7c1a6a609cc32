"""What a running episode is doing now."""

from dataclasses import dataclass
from typing import Literal

from vf_engine.events import types as ev

Kind = Literal[
    "setup",
    "env",
    "preparing",
    "paused",
    "throttled",
    "waiting",
    "person",
    "generating",
    "tool",
    "backoff",
    "working",
    "failed",
    "idle",
    "finalize",
    "scoring",
]
Lane = tuple[int, int]
"""A trace and one of its threads."""
_ENV: Lane = (-1, 0)


@dataclass(slots=True)
class Activity:
    kind: Kind
    since: float
    agent: str = ""
    thread: int = 0
    detail: str = ""
    """The tool's or the env hook's name, or what a call failed with."""
    request: int | None = None
    summarising: bool = False
    retry: ev.RetryDecided | None = None


class Progress:
    """What one running episode's events say of it so far."""

    __slots__ = (
        "_agents",
        "_lanes",
        "_requests",
        "_thresholds",
        "calls",
        "context",
        "last_time",
        "stuck",
    )

    def __init__(self) -> None:
        self._agents: dict[int, str] = {}
        self._thresholds: dict[int, int | None] = {}
        self._requests: dict[int, tuple[Lane, bool]] = {}
        """Each one's lane, and whether it asks for a summary."""
        self._lanes: dict[Lane, Activity] = {}
        """In the order that they last changed."""
        self.calls: dict[int, int] = {}
        """For each request in flight, the index of its latest HTTP attempt."""
        self.context: tuple[int, int] | None = None
        """The root agent's tokens, and the threshold at which it compacts."""
        self.last_time = 0.0
        self.stuck: ev.StackSampled | None = None
        """Where it was last seen, if it has given no sign of life since."""

    @property
    def now(self) -> Activity | None:
        """The latest thing that some agent is busy with, else what the env is doing."""
        latest = reversed(self._lanes.items())
        busy = (doing for lane, doing in latest if lane != _ENV and doing.kind != "idle")
        return next(busy, None) or self._lanes.get(_ENV)

    @property
    def awaiting_a_person(self) -> list[Activity]:
        return [doing for doing in self._lanes.values() if doing.kind == "person"]

    def _set(self, lane: Lane, kind: Kind, time: float, detail: str = "") -> Activity:
        self._lanes.pop(lane, None)
        agent = self._agents.get(lane[0], "")
        activity = self._lanes[lane] = Activity(kind, time, agent, lane[1], detail)
        return activity

    def _on_request(self, number: int, kind: Kind, time: float) -> Activity:
        lane, summarising = self._requests[number]
        activity = self._set(lane, kind, time)
        activity.request, activity.summarising = number, summarising
        return activity

    def apply(self, event: ev.EpisodeEvent) -> None:
        if type(event) is ev.StackSampled:
            self.stuck = event
            return
        time, self.stuck = event.time, None
        self.last_time = max(self.last_time, time)
        match event:
            case ev.MessageAdded():
                pass
            case ev.RequestPrepared():
                lane = event.trace, event.thread
                self._requests[event.request] = lane, event.purpose == "summary"
                self._on_request(event.request, "working", time)
            case ev.RequestObserved():
                self._requests[event.request] = (event.trace, 0), False
                self._on_request(event.request, "working", time)
            case ev.ReplyAwaited():
                self._on_request(event.request, "person", time)
            case ev.CallStarted():
                self.calls[event.request] = self.calls.get(event.request, -1) + 1
                self._on_request(event.request, "waiting", time)
            case ev.ReplyStarted():
                self._on_request(event.request, "generating", time)
            case ev.CallFinished() if event.error:
                self._on_request(event.request, "failed", time).detail = str(event.error)
            case ev.CallFinished():
                self._on_request(event.request, "working", time)
                self._turn_taken(event)
            case ev.ToolStarted():
                self._set((event.trace, event.thread), "tool", time, event.name)
            case ev.ToolFinished():
                self._set((event.trace, event.thread), "working", time)
            case ev.PhaseStarted():
                self._set((event.trace, event.thread), event.phase, time)
            case ev.TraceStarted():
                self._agents[event.trace] = event.agent
                if event.replaces is not None:
                    self._lanes.pop((event.replaces, 0), None)
                self._set((event.trace, 0), "setup", time)
            case ev.TraceFinished():
                self._lanes = {k: v for k, v in self._lanes.items() if k[0] != event.trace}
                self._set(_ENV, "env", time, "run")
                self.context = None
            case ev.SubagentFinished():
                self._lanes.pop((event.trace, event.thread), None)
            case ev.CompactionArmed():
                self._thresholds[event.trace] = event.policy.threshold
            case ev.CompactionStarted() | ev.CompactionFinished():
                self._measure(event.trace, event.thread, event.tokens)
            case ev.AttemptStarted():
                self._lanes.clear()
                self._set(_ENV, "env", time, "setup")
            case ev.AttemptLost():
                self._lanes.clear()
                self.calls.clear()
            case ev.EnvHookStarted():
                self._set(_ENV, "env", time, event.hook)
            case ev.RetryDecided() if event.wait is not None:
                if event.request is not None:
                    # Its earlier calls may be from before the episode was reopened.
                    self._requests.setdefault(event.request, ((event.trace or 0, 0), False))
                    self.calls.setdefault(event.request, event.number - 1)
                    self._on_request(event.request, "backoff", time).retry = event
                else:
                    lane = _ENV if event.trace is None else (event.trace, 0)
                    self._set(lane, "backoff", time).retry = event

    def _turn_taken(self, event: ev.CallFinished) -> None:
        del self.calls[event.request]
        lane, summarising = self._requests.pop(event.request)
        if event.usage and not summarising:
            self._measure(*lane, event.usage.total_tokens)

    def _measure(self, trace: int, thread: int, tokens: int | None) -> None:
        if thread == 0 and tokens is not None and (threshold := self._thresholds.get(trace)):
            self.context = tokens, threshold
