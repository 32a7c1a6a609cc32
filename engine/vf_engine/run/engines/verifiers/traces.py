"""Following one of verifiers' traces, and saying what happens to it as events."""

import asyncio
from collections.abc import Callable
from time import time
from typing import Any, TypeAlias

import httpx
from msgspec.structs import replace

from vf_engine import jsonio
from vf_engine.coerce import as_float
from vf_engine.events import types as ev
from vf_engine.events.messages import tool_calls_of
from vf_engine.events.records import HUMAN, AgentSpec, CompactionPolicy, Link, Outcome
from vf_engine.events.sampling import with_seed
from vf_engine.jsonio import Json
from vf_engine.llm.faults import CallFailure
from vf_engine.llm.transport import Send
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.formats.saved.records import usage_of
from vf_engine.read.formats.verifiers_v1 import records as v1
from vf_engine.run.calls.current import playing
from vf_engine.run.calls.observed import ObservedRequest, ObservedTrace, with_body
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.engines.verifiers.errors import Wordings
from vf_engine.run.engines.verifiers.internals.episodes import watch_new_rollout
from vf_engine.run.engines.verifiers.internals.names import vf
from vf_engine.run.harnesses.threshold import threshold_for
from vf_engine.run.rollout.env_reads import noting_reads
from vf_engine.run.rollout.scoring_record import ScoringRecorder

AnyTrace: TypeAlias = vf.Trace[Any, Any, Any]
_PHASES: dict[str, ev.Phase] = {"agent": "working", "finalize": "finalize", "scoring": "scoring"}
_OUTCOME_FIELDS = {
    "ok",
    "stop_condition",
    "errors",
    "rewards",
    "metrics",
    "timing",
    "calls",
    "request_rewrites",
    "response_rewrites",
    "dropped",
}


def outcome_of(trace: AnyTrace) -> Outcome:
    """By the rules for a saved trace, so that a run reads the same from either of its files."""
    record = trace.model_dump(include=_OUTCOME_FIELDS)
    return v1.outcome_of({**record, "info": jsonio.snapshot(trace.info)})


def infinite_reward(trace: AnyTrace) -> str | None:
    """verifiers lets one pass."""
    for name, part in trace.rewards.items():
        if part and as_float(float(part.score * part.weight)) is None:
            return f"reward {name!r} is {part.score}, not a finite number"
    return None


class _ScoredTrace(vf.Trace):  # type: ignore[misc]
    __getattribute__ = noting_reads


class TraceWatcher:
    def __init__(
        self,
        trace: AnyTrace,
        episode: EpisodeRecorder,
        spec: AgentSpec,
        *,
        replaces: int | None,
        task: Json | None,
        seed: int | None,
        episode_task: Any,
        wordings: Wordings,
    ) -> None:
        self.seed = seed
        self.owner = playing.get()
        self._wordings = wordings
        self.trace = trace
        self.reported: Outcome | None = None
        self.finished = 0.0
        self._recorder = recorder = episode.new_trace()
        self._observed = ObservedTrace(recorder, trace.agent.name)
        self.number = recorder.number
        self._open: dict[object, ObservedRequest] = {}
        """By the asyncio task that made it, which is also the one that will record it."""
        self._calls_seen = 0
        self._requests: dict[int, int] = {}
        """By the node of their reply."""
        self._phase = ""
        spec = with_seed(replace(spec, model=trace.agent.config.model or spec.model), seed)
        if seed is not None:
            # verifiers makes this config anew for each episode, and samples with it.
            setattr(trace.agent.config.sampling, "seed", seed)  # noqa: B010
        agent = trace.agent
        recorder.emit(
            ev.TraceStarted(
                *recorder.stamp(),
                id=trace.id,
                agent=agent.name,
                trainable=agent.trainable,
                replaces=replaces,
                task=task,
                spec=spec,
            )
        )
        self._policy: CompactionPolicy | None = None
        if spec.compacts and agent.config.harness:
            self._policy = v1.policy_of(agent.config.harness.model_dump())
            recorder.emit(ev.CompactionArmed(*recorder.stamp(), self._policy))
        self._is_a_person = spec.model == HUMAN
        trace.watch(self._changed)
        self._scoring = ScoringRecorder(watch_new_rollout(self._fail), episode_task)

    def _fail(self, record: Callable[[Exception], None], error: Exception) -> None:
        # A reward that raises ends scoring with no word to the trace's watcher.
        self._scoring.end(self.trace, _ScoredTrace, has_failed=True)
        record(error)
        last = self.trace.nodes[-1].message if self.trace.nodes else None
        called = [call.name for call in getattr(last, "tool_calls", None) or ()]
        self._wordings.note(error, self.trace.errors[-1], called)

    @property
    def asks_for_window(self) -> bool:
        """A replay must compact just where its parent did."""
        recording = self._recorder.episode.recording
        is_known = recording and (self.recorded_window() or not recording.may_call_a_model)
        return not (is_known or self._is_a_person)

    def recorded_window(self) -> int | None:
        recording = self._recorder.episode.recording
        return recording.windows.get(self.trace.agent.name) if recording else None

    def window_found(self, window: int | None) -> None:
        policy = self._policy or CompactionPolicy(None, 0)
        if window and window != policy.window and not self.reported:
            # Only a harness that compacts by the window has its threshold from it.
            threshold = policy.threshold or (threshold_for(window) if self._policy else None)
            self._policy = replace(policy, threshold=threshold, window=window)
            self._recorder.emit(ev.CompactionArmed(*self._recorder.stamp(), self._policy))

    async def intercept(self, sent: httpx.Request, body: Json, send: Send) -> httpx.Response:
        if self.seed is not None and body.get("seed", self.seed) != self.seed:
            # Runs of one agent in one episode share that config.
            body = {**body, "seed": self.seed}
            sent = with_body(sent, body)
        request = self._observed.begin(str(sent.url), body)
        self._open[asyncio.current_task()] = request
        return await request.relay(sent, send)

    def _changed(self, trace: AnyTrace) -> None:
        if self.reported:
            return
        for record in trace.calls[self._calls_seen :]:
            self._call_recorded(record)
        self._calls_seen = len(trace.calls)
        phase = next(reversed(v1.spans_of({"timing": trace.timing.model_dump()})), "")
        if phase != self._phase and phase in _PHASES:
            self._recorder.phase(_PHASES[phase])
        self._phase = phase
        if phase == "scoring" and self._scoring.record is None:
            self._scoring.begin(trace)
        elif trace.timing.scoring.end:
            timed_out = trace.stop_condition == "scoring_timeout"
            self._scoring.end(trace, _ScoredTrace, has_failed=timed_out)

    def _call_recorded(self, record: vf.ModelCall) -> None:
        request = self._open.pop(asyncio.current_task(), None) or self._rebuilt(record)
        if request.call is None:
            # It was given up while it waited to start.
            return
        if self.seed is not None and getattr(record.sampling, "seed", None) is not None:
            setattr(record.sampling, "seed", self.seed)  # noqa: B010
        failure: BaseException | None = None
        if record.error and record.error.type == "CancelledError":
            failure = asyncio.CancelledError()
        elif record.error:
            status = record.error.status_code or 502
            failure = request.failure or CallFailure(record.error.message, status)
        reply = None
        if record.node is not None:
            reply = chat_message(self.trace.nodes[record.node].message.model_dump())
            self._requests[record.node] = request.number
        if record.finish_reason:
            request.call.reply.finish_reason = record.finish_reason
        usage = usage_of(record.usage.model_dump()) if record.usage else None
        request.finish(reply, usage, failure)
        # The harness runs its tools out of sight, so only the first is known to have begun.
        if reply and (tools := tool_calls_of(reply)):
            self._recorder.emit(ev.ToolStarted(*self._recorder.stamp(), tools[0].id, tools[0].name))

    def _rebuilt(self, record: vf.ModelCall) -> ObservedRequest:
        """For a call that didn't pass the tap as a conversation, such as the train client's."""
        nodes, messages = self.trace.nodes, []
        node = None if record.node is None else nodes[record.node].parent
        while node is not None:
            messages.append(chat_message(nodes[node].message.model_dump()))
            node = nodes[node].parent
        sampling = record.sampling.model_dump(exclude_none=True) if record.sampling else {}
        return self._observed.begin_rebuilt({"model": record.model, **sampling}, messages[::-1])

    @property
    def has_ended(self) -> bool:
        """verifiers announces every phase of a trace but its end."""
        trace = self.trace
        if trace.ok or not (trace.is_completed and trace.errors):
            return bool(trace.ok)
        return all(end for _, end in v1.spans_of({"timing": trace.timing.model_dump()}).values())

    def outcome(self) -> Outcome:
        outcome = self._scoring.with_env_use(outcome_of(self.trace), self.trace)
        self._wordings.apply(outcome.errors)
        outcome.errors = [*map(self._recorder.redactor.hide_in, outcome.errors)]
        if not (outcome.ok or outcome.errors or self.trace.is_timeout):
            outcome.stop = "cancelled"
        return outcome

    def finish(self) -> None:
        if self.reported:
            return
        for open_request in self._open.values():
            open_request.cut_off()
        self._open.clear()
        requests = self._requests
        links = [
            Link(request, link.type, requests[link.node])
            for node, request in requests.items()
            for link in self.trace.nodes[node].semantic_parents
            if link.node in requests
        ]
        if links:
            self._recorder.emit(ev.RequestsLinked(*self._recorder.stamp(), links))
        self.reported, self.finished = self.outcome(), time()
        self._recorder.emit(
            ev.TraceFinished(*self._recorder.stamp(), self.reported, self._scoring.record)
        )
