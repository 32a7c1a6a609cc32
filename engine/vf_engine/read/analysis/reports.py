"""The JSON that `summary` and `show` print. Unknown is null, never 0."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from vf_engine.events.messages import text_of
from vf_engine.events.records import Error, known
from vf_engine.jsonio import Json
from vf_engine.read.analysis.timeline import lanes_of
from vf_engine.read.store.episode import (
    EpisodeDetail,
    RecordedAttempt,
    RecordedCall,
    RecordedRequest,
    RecordedTrace,
    ToolUse,
    is_redacted,
)
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.stops import explain_stop

Collect = Callable[[Iterator[Json]], Iterable[Json]]


def summary_report(store: RunStore) -> Json:
    totals, spent = store.totals, store.spent

    def recorded(topic: str, count: int) -> int | None:
        return None if topic in store.capabilities.missing else count

    return {
        "name": store.started.name,
        "env": store.started.env,
        "scripted": store.started.scripted,
        "engine": store.started.engine or "vf-tui",
        "status": store.status,
        "status_inferred_from": store.status_basis,
        "reason": store.reason,
        "caveat": store.caveat,
        "planned": store.planned,
        "episodes": totals.episodes,
        "failed": totals.failed,
        "cancelled": store.cancelled,
        "scored": totals.scored,
        "reward": totals.reward,
        "reward_with_failed": totals.reward_with_failed,
        "truncated": recorded("truncation", totals.truncated),
        "retried": recorded("retries", totals.retried),
        "compactions": recorded("compactions", totals.compactions),
        "inferred_compactions": recorded("compactions", spent.inferred_compactions),
        "stops": dict((+totals.stops).most_common()),
        "input_tokens": spent.input_tokens or None,
        "output_tokens": spent.output_tokens or None,
        "tokens_estimated": spent.estimated and spent.tokens > 0,
        "cost": spent.cost,
        "refused_calls": spent.refused if store.capabilities.records_refusals else None,
        "remarks": dict((+totals.remarks).most_common()),
    }


def row_report(store: RunStore, row: Row) -> Json:
    return {
        "id": row.id,
        "task": row.task,
        "rollout": row.rollout,
        "status": row.status,
        "reward": row.reward,
        "turns": None if not store.capabilities.records_turns else row.tally.turns,
        "tokens": row.tally.tokens or None,
        "cost": row.tally.cost,
        "seconds": row.seconds,
        "stops": [*row.stops],
        "error": row.error,
        **(row.cohort._asdict() if row.cohort else {}),
    }


def episode_report(
    store: RunStore, row: Row, detail: EpisodeDetail, collect: Collect = list
) -> Json:
    """Each call holds its whole request, so together they grow with the square of the turns.
    With `collect=iter`, they are made only as they are written out."""

    def attempt_report(attempt: RecordedAttempt) -> Json:
        return {
            "cancelled": attempt.is_cancelled,
            "error": _error(attempt.end.cause if attempt.end else None),
            "errors": [*map(_error, attempt.end.errors if attempt.end else ())],
            "traces": collect(_trace(store, detail, each, collect) for each in attempt.traces),
        }

    return {
        **row_report(store, row),
        **_task(detail),
        "group": row.group,
        "problem": detail.problem,
        "attempts": collect(attempt_report(attempt) for attempt in detail.attempts),
        "timeline": [
            {
                "agent": lane.thread and lane.thread.trace.agent,
                "subagent": (lane.thread and lane.thread.number) or None,
                "spans": [[span.kind, span.start, span.end] for span in lane.spans],
            }
            for lane in lanes_of(detail, None)
        ],
        "retries": None
        if not store.capabilities.records_retries
        else [
            {
                "level": retry.level,
                "cause": _error(retry.cause),
                "rule": retry.rule,
                "wait": retry.wait and known(retry.wait),
            }
            for retry in detail.retries
        ],
    }


def chat_report(store: RunStore, row: Row, detail: EpisodeDetail) -> Json:
    """The last conversation of the agent that counts, and then of each other final agent."""
    main = detail.main_trace
    others = [
        t for t in (main.attempt.traces if main else ()) if t is not main and not t.is_abandoned
    ]
    return {
        **(_conversation(detail, main) if main else {"messages": []}),
        **row_report(store, row),
        **_task(detail),
        "other_agents": [_conversation(detail, trace) for trace in others],
    }


def _task(detail: EpisodeDetail) -> Json:
    start = detail.attempts[-1].start if detail.attempts else None
    return {"task_data": start and start.task, "task_key": (start and start.key) or None}


def _conversation(detail: EpisodeDetail, trace: RecordedTrace) -> Json:
    turns = [r for r in trace.root.requests if r.event.purpose == "turn" and r.has_prompt]
    numbers = trace.root.sent(turns[-1]) if turns else [*trace.unsent]
    if turns and (result := turns[-1].result) and result.reply is not None:
        numbers = [*numbers, result.reply, *(use.end.result for use in turns[-1].tools if use.end)]
    if turns:
        # What the env said last, which no request carried. Earlier ones are of other branches.
        last = max(numbers, default=-1)
        numbers = [*numbers, *(number for number in trace.unsent if number > last)]
    tools = turns[-1].settings.get("tools") if turns else None
    return {
        "messages": [detail.messages[number] for number in numbers],
        **({"tools": tools} if tools else {}),
        "agent": trace.agent,
        **_results(trace),
        "other_messages": [detail.messages[n] for n in sorted(_said_in(trace) - {*numbers})],
    }


def _said_in(trace: RecordedTrace) -> set[int]:
    """The number of every message, also of sub-agents and from before a compaction."""
    numbers = set(trace.unsent)
    for request in trace.requests:
        given = (*request.event.messages, *(request.event.unprepared or ()))
        numbers.update(part for part in given if isinstance(part, int))
        ends = (call.end for call in request.calls if call.end)
        numbers.update(end.reply for end in ends if end.reply is not None)
        numbers.update(use.end.result for use in request.tools if use.end)
    return numbers


def _results(trace: RecordedTrace) -> Json:
    outcome = trace.outcome
    rewards = outcome.rewards if outcome else {}
    return {
        "rewards": {name: part and _fields(part) for name, part in rewards.items()},
        "metrics": outcome.metrics if outcome else {},
        "info": outcome.info if outcome else {},
        "errors": [*map(_error, outcome.errors if outcome else ())],
        "own_task_data": trace.start.task,
    }


def _error(error: Error | None) -> Json | None:
    return None if error is None else _fields(error)


def _fields(record: Any) -> Json:
    return msgspec.structs.asdict(record)


def _trace(store: RunStore, detail: EpisodeDetail, trace: RecordedTrace, collect: Collect) -> Json:
    outcome, spec = trace.outcome, store.spec_of(trace)
    return {
        "id": trace.start.id,
        "agent": trace.agent,
        "model": spec.model or None,
        "trainable": trace.start.trainable,
        "abandoned": trace.is_abandoned,
        "ok": outcome and outcome.ok,
        "stop": outcome and outcome.stop,
        "stop_explained": outcome and explain_stop(trace, spec),
        "truncated": None
        if not store.capabilities.records_truncation
        else outcome and outcome.truncated,
        "reward": outcome and outcome.reward,
        **_results(trace),
        "error": _error(trace.error),
        "phases": outcome.phases if outcome else {},
        "sampling": {
            key.key: {"value": key.value, "source": key.source}
            for key in spec.sampling
            if key.value is not None
        },
        "compaction_threshold": trace.policy and trace.policy.threshold,
        "compactions": None
        if not store.capabilities.records_compactions
        else [
            {
                "accepted": request.verdict.rejection is None,
                "summary": summary_text(detail, request),
                "rejection": request.verdict.rejection,
                "inferred": request.compaction.start.trigger == "inferred",
            }
            for request in trace.requests
            if request.verdict and request.compaction
        ],
        "calls": collect(_call(detail, request, call) for request, call in detail.calls(trace)),
        "unsent_messages": [detail.messages[number] for number in trace.unsent],
    }


def summary_text(detail: EpisodeDetail, request: RecordedRequest) -> str | None:
    reply = detail.reply(request.calls[-1]) if request.calls else None
    return None if reply is None else text_of(reply).strip()


def _call(detail: EpisodeDetail, request: RecordedRequest, call: RecordedCall) -> Json:
    end = call.end
    body = detail.body(request)
    redacted = is_redacted(body)
    usage = end.usage if end and not end.estimated else None
    unprepared = None if request.event.unprepared is None else request.thread.unprepared(request)
    tools = request.tools if call is request.calls[-1] else []
    return {
        "purpose": request.event.purpose,
        "subagent": request.thread.number or None,
        "request": body,
        "exact": request.is_captured and not redacted,
        "redacted": redacted,
        "before_prepare_prompt": unprepared and [detail.messages[n] for n in unprepared],
        "reply": detail.reply(call),
        "raw_arguments": (end and end.raw_arguments) or None,
        "finish_reason": end and end.finish_reason,
        "usage": usage and _fields(usage),
        "seconds": call.seconds,
        "remarks": [*end.remarks] if end else [],
        "error": _error(end.error if end else None),
        "tool_results": [_tool_result(detail, use) for use in tools],
    }


def _tool_result(detail: EpisodeDetail, use: ToolUse) -> Json:
    return {
        "name": use.start.name,
        "message": use.end and detail.messages[use.end.result],
        "seconds": use.seconds,
        "error": _error(use.end.error if use.end else None),
    }
