"""An episode of a tapped program, and when it is taken to have ended."""

import asyncio
from dataclasses import dataclass, field
from time import time

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.records import (
    CUT_OFF_FINISHES,
    ERROR_CHARS,
    INFERRED_END,
    REWARD_POSTED,
    AgentSpec,
    Error,
    Outcome,
    Reward,
    Status,
)
from vf_engine.run.authoring.trace import new_id
from vf_engine.run.calls.observed import ObservedTrace
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.engines.base import CANCELLED
from vf_engine.run.tap.lineage import Ending

TOOL_SECONDS = 600.0
RETRY_SECONDS = 60.0
"""How long an episode is waited for after a tool call, and after a fault that may pass."""


@dataclass(eq=False)
class TappedTrace:
    """One agent's part of an episode."""

    episode: "TappedEpisode"
    observed: ObservedTrace
    started: float = field(default_factory=time)
    is_truncated: bool = False


class TappedEpisode:
    """Nothing says that an episode has ended, so it ends when it has been quiet for a while. That
    is never final: whatever comes later reopens it."""

    def __init__(
        self, recorder: EpisodeRecorder, name: str | None, opening: bytes, quiet_seconds: float
    ) -> None:
        self.recorder = recorder
        self.name = name
        self.opening = opening
        self.traces: dict[str, TappedTrace] = {}
        """By agent. The first is the one that is scored."""
        self.is_open = True
        self._quiet_seconds = quiet_seconds
        self._started = self._last_time = time()
        self._requests = 0
        """Those that are held or in flight."""
        self._awaited: list[Ending[TappedTrace]] = []
        """Replies whose tool calls have no results yet, oldest first."""
        self._error: Error | None = None
        """Of its latest call."""
        self._reward: float | None = None
        self._is_scored_early = False
        """Its reward came while a call was open, and isn't saved until it ends."""
        self._timer: asyncio.TimerHandle | None = None

    def start_trace(self, agent: str, spec: AgentSpec) -> TappedTrace:
        recorder = self.recorder.new_trace()
        recorder.emit(
            ev.TraceStarted(*recorder.stamp(), new_id(), agent, not self.traces, spec=spec)
        )
        # With no agent, its calls wait for nothing but a pause.
        trace = self.traces[agent] = TappedTrace(self, ObservedTrace(recorder, agent=None))
        return trace

    def request_began(self) -> None:
        self._wake()
        self._requests += 1

    def went_on_from(self, ending: Ending[TappedTrace]) -> None:
        if ending in self._awaited:
            # Whatever its sub-agents left unanswered is over too.
            del self._awaited[self._awaited.index(ending) :]

    def compacted(self) -> None:
        self.recorder.tally.compactions += 1
        self.recorder.tally.inferred_compactions += 1

    def replied(self, ending: Ending[TappedTrace], finish_reason: str | None) -> None:
        ending.owner.is_truncated = finish_reason in CUT_OFF_FINISHES
        if ending.calls_tools:
            self._awaited.append(ending)

    def request_ended(self, error: Error | None, *, may_be_retried: bool) -> None:
        self._requests -= 1
        self._error, self._last_time = error, time()
        # The program may act on a reply at once, so it must be on disk first.
        self.recorder.services.events.flush()
        if self._requests:
            return
        if self._is_scored_early:
            self.end()
            return
        seconds = self._quiet_seconds
        if self._reward is None and may_be_retried:
            seconds = max(seconds, RETRY_SECONDS)
        elif self._reward is None and self._awaited and error is None:
            seconds = max(seconds, TOOL_SECONDS)
        self._timer = asyncio.get_running_loop().call_later(seconds, self.end)

    def score(self, reward: float) -> None:
        self._wake()
        self._reward, self._is_scored_early = reward, bool(self._requests)
        if not self._requests:
            self.end()

    def _wake(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if not self.is_open:
            self.is_open = True
            self.recorder.emit(ev.EpisodeReopened(*self.recorder.stamp()))

    def end(self, *, is_cut_short: bool = False) -> None:
        """As of its last call. `is_cut_short` says that its program did not end well."""
        self._wake()
        self.is_open = self._is_scored_early = False
        recorder, status = self.recorder, self._status(is_cut_short)
        error = {"ok": None, "cancelled": CANCELLED}.get(status, self._error)
        stop = {
            "ok": INFERRED_END if self._reward is None else REWARD_POSTED,
            "failed": "error",
        }.get(status, "cancelled")
        at, traces = (recorder.episode, self._last_time), [*self.traces.values()]
        for trace in traces:
            outcome = Outcome(status == "ok", stop, trace.is_truncated)
            outcome.phases = {"agent": self._last_time - trace.started}
            if trace is traces[0]:
                outcome.errors = [error] if error and status == "failed" else []
                outcome.rewards = {} if self._reward is None else {"reward": Reward(self._reward)}
            recorder.emit(ev.TraceFinished(*at, trace.observed.recorder.number, outcome))
        recorder.emit(ev.AttemptFinished(*at, status == "ok", cause=error))
        recorder.emit(
            ev.EpisodeFinished(
                *at,
                status,
                self._started,
                replace(recorder.tally),
                self._reward,
                stops=[stop],
                truncated=any(trace.is_truncated for trace in traces),
                error=str(error)[:ERROR_CHARS] if status == "failed" else None,
            )
        )
        recorder.services.events.flush()

    def _status(self, is_cut_short: bool) -> Status:
        if self._reward is not None and self.recorder.tally.turns:
            # Its program knows best, and may score one whose last call overflowed.
            return "ok"
        if self._error is not None:
            return "cancelled" if self._error.type == CANCELLED.type else "failed"
        return "cancelled" if is_cut_short and self._awaited else "ok"
