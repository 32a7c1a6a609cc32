"""Following one of verifiers' traces, and saying what happens to it as events."""

import asyncio
from contextlib import suppress
from time import time
from typing import Any, TypeAlias

import verifiers.v1 as vf
from msgspec.structs import replace
from verifiers.v1.dialects import DIALECTS

from vf_engine import jsonio
from vf_engine.bridge.calls import CUT_OFF, CallLog, OpenCall
from vf_engine.client.dialects import message_so_far, route_of
from vf_engine.client.faults import CallFailure, status_failure
from vf_engine.config.hiding import public_url
from vf_engine.events import types as ev
from vf_engine.events.records import AgentSpec, Error, Link, Outcome, SamplingKey
from vf_engine.jsonio import Json
from vf_engine.readers.saved import v1
from vf_engine.readers.saved.messages import chat_message
from vf_engine.readers.saved.records import error_of, usage_of
from vf_engine.rollouts.recorder import EpisodeRecorder
from vf_engine.store.messages import tool_calls_of
from vf_engine.store.sampling import sampling_keys

AnyTrace: TypeAlias = vf.Trace[Any, Any, Any]
_OUTCOME_FIELDS = {
    *("ok", "stop_condition", "errors", "rewards", "metrics", "timing", "calls"),
    *("request_rewrites", "response_rewrites"),
}


def _conversation(url: str, body: Json) -> list[Json]:
    """As verifiers itself reads it, whichever the dialect."""
    dialect = next(each for each in DIALECTS if route_of(each.upstream_path) == route_of(url))
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return [chat_message(each.model_dump()) for each in dialect.parse_request(body).messages]
    return []


class TraceWatcher:
    def __init__(
        self,
        trace: AnyTrace,
        recorder: EpisodeRecorder,
        spec: AgentSpec,
        replaces: int | None,
        task: Json | None,
    ) -> None:
        self.trace = trace
        self.reported: Outcome | None = None
        self.finished = 0.0
        self._log = log = CallLog(recorder)
        self.number = log.trace
        self._health = recorder.run.health[trace.agent.name]
        self._open: dict[object, OpenCall] = {}
        """By the asyncio task that made it, which is also the one that will record it."""
        self._calls_seen = 0
        self._requests: dict[int, int] = {}
        """By the node of their reply."""
        self._phase = ""
        spec = replace(spec, model=trace.agent.config.model or spec.model)
        agent = trace.agent
        log.emit(ev.TraceStarted, trace.id, agent.name, agent.trainable, replaces, task, spec)
        if spec.compacts and agent.config.harness:
            log.emit(ev.CompactionArmed, v1.policy_of(agent.config.harness.model_dump()))
        trace.watch(self._changed)

    async def intercept(self, url: str, body: Json) -> OpenCall | None:
        run = self._log.recorder.run
        await run.bus.drain()
        if self._health.is_in_doubt:
            await self._health.settled()
        if not run.gate.is_open:
            self._log.emit(ev.PhaseStarted, "paused")
            await self._log.recorder.wait_out_pause()
        if self.reported:
            return None
        call = self._log.begin(url, body, _conversation(url, body))
        self._open[asyncio.current_task()] = call
        self._health.call_started()
        return call

    def _changed(self, trace: AnyTrace) -> None:
        if self.reported:
            return
        for record in trace.calls[self._calls_seen :]:
            self._call_recorded(record)
        self._calls_seen = len(trace.calls)
        phase = next(reversed(v1.spans_of({"timing": trace.timing.model_dump()})), "")
        if phase != self._phase and phase in ("agent", "finalize", "scoring"):
            self._log.emit(ev.PhaseStarted, "working" if phase == "agent" else phase)
        self._phase = phase

    def _call_recorded(self, record: vf.ModelCall) -> None:
        error = error_of(record.error.model_dump()) if record.error else None
        if call := self._open.pop(asyncio.current_task(), None):
            failure = None
            if error:
                status = error.status_code or 502
                failure = CallFailure(error.message, status, unreachable=call.is_unreachable)
            self._health.call_ended(failure)
        else:
            call = self._rebuilt(record)
        reply = None
        if record.node is not None:
            reply = chat_message(self.trace.nodes[record.node].message.model_dump())
            self._requests[record.node] = call.request
        usage = usage_of(record.usage.model_dump()) if record.usage else None
        call.finish(reply, record.finish_reason or call.reply.finish_reason, usage, error)
        for tool in tool_calls_of(reply)[:1] if reply else ():
            self._log.emit(ev.ToolStarted, tool.id, tool.name)

    def _rebuilt(self, record: vf.ModelCall) -> OpenCall:
        """For a call that didn't pass the tap as a conversation, such as the train client's."""
        nodes, messages = self.trace.nodes, []
        node = None if record.node is None else nodes[record.node].parent
        while node is not None:
            messages.append(chat_message(nodes[node].message.model_dump()))
            node = nodes[node].parent
        sampling = record.sampling.model_dump(exclude_none=True) if record.sampling else {}
        return self._log.begin(None, {"model": record.model, **sampling}, messages[::-1])

    @property
    def has_ended(self) -> bool:
        """verifiers announces every phase of a trace but its end."""
        trace = self.trace
        if trace.ok or not (trace.is_completed and trace.errors):
            return bool(trace.ok)
        return all(end for _, end in v1.spans_of({"timing": trace.timing.model_dump()}).values())

    def outcome(self) -> Outcome:
        record = self.trace.model_dump(include=_OUTCOME_FIELDS)
        outcome = v1.outcome_of({**record, "info": jsonio.snapshot(self.trace.info)})
        outcome.errors = [*map(self._log.recorder.run.scrubber.hide_in, outcome.errors)]
        if not (outcome.ok or outcome.errors or self.trace.is_timeout):
            outcome.stop = "cancelled"
        return outcome

    def finish(self) -> None:
        if self.reported:
            return
        for call in self._open.values():
            self._health.call_ended(asyncio.CancelledError())
            call.finish(None, None, None, replace(CUT_OFF))
        self._open.clear()
        requests = self._requests
        links = [
            Link(request, link.type, requests[link.node])
            for node, request in requests.items()
            for link in self.trace.nodes[node].semantic_parents
            if link.node in requests
        ]
        if links:
            self._log.emit(ev.RequestsLinked, links)
        self.reported, self.finished = self.outcome(), time()
        self._log.emit(ev.TraceFinished, self.reported)


def side_call(recorder: EpisodeRecorder, name: str, url: str, body: Json) -> OpenCall:
    """A call that the env's own code makes, as vf.Judge does, is a trace of one call."""
    log = CallLog(recorder)
    keys = [
        SamplingKey(k, {}, None, v, "set by its caller") for k, v in sampling_keys(body).items()
    ]
    spec = AgentSpec(str(body.get("model")), public_url(url), "none", keys)
    log.emit(ev.TraceStarted, "", name, False, None, None, spec)
    call = log.begin(url, body, _conversation(url, body))

    def ended(status: int | None, failure: BaseException | None) -> None:
        try:
            if failure is not None:
                raise CallFailure(f"{type(failure).__name__}: {failure}", 503)
            if status != 200:
                raise status_failure(status or 502, call.first_bytes, None)
            call.reply.finish()
            error = None
        except CallFailure as refusal:
            error = Error("ProviderError", str(refusal), refusal.status_code)
        reply = None if error else message_so_far(call.reply.text)
        call.finish(reply, call.reply.finish_reason, call.reply.usage, error)
        log.emit(ev.TraceFinished, Outcome(not error, None, errors=[error] if error else []))

    call.on_end = ended
    return call
