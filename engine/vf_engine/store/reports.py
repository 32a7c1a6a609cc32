"""The JSON that `summary` and `show` print. Unknown is null, never 0."""

from typing import Any

import msgspec

from vf_engine.events.records import AgentSpec, Error
from vf_engine.jsonio import Json
from vf_engine.store.episode import Call, EpisodeDetail, Request, Trace
from vf_engine.store.messages import text_of
from vf_engine.store.rows import Row
from vf_engine.store.run import RunStore
from vf_engine.store.stops import explain_stop


def summary_report(store: RunStore) -> Json:
    totals, spent = store.totals, store.spent
    return {
        "name": store.started.name,
        "env": store.started.env,
        "scripted": store.started.scripted,
        "status": store.status,
        "reason": store.reason,
        "planned": len(store.rows),
        "episodes": totals.episodes,
        "failed": totals.failed,
        "cancelled": store.cancelled,
        "scored": totals.scored,
        "reward": totals.reward,
        "reward_with_failed": totals.reward_with_failed,
        "truncated": totals.truncated,
        "retried": totals.retried,
        "compactions": totals.compactions,
        "stops": dict((+totals.stops).most_common()),
        "input_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "tokens_estimated": spent.estimated,
        "cost": spent.cost,
    }


def row_report(row: Row) -> Json:
    return {
        "id": row.id,
        "task": row.task,
        "rollout": row.rollout,
        "status": row.status,
        "reward": row.reward,
    }


def episode_report(store: RunStore, row: Row, detail: EpisodeDetail) -> Json:
    return {
        **row_report(row),
        "task_data": detail.attempts[-1].start.task if detail.attempts else None,
        "attempts": [
            {
                "error": _error(attempt.end.cause if attempt.end else None),
                "traces": [_trace(detail, trace, store.spec_of(trace)) for trace in attempt.traces],
            }
            for attempt in detail.attempts
        ],
        "retries": [
            {
                "level": retry.level,
                "cause": _error(retry.cause),
                "rule": retry.rule,
                "wait": retry.wait,
            }
            for retry in detail.retries
        ],
    }


def _error(error: Error | None) -> Json | None:
    return None if error is None else _fields(error)


def _fields(record: Any) -> Json:
    return msgspec.structs.asdict(record)


def _trace(detail: EpisodeDetail, trace: Trace, spec: AgentSpec) -> Json:
    outcome = trace.outcome
    return {
        "id": trace.start.id,
        "agent": trace.agent,
        "model": spec.model,
        "trainable": trace.start.trainable,
        "abandoned": trace.is_abandoned,
        "ok": outcome and outcome.ok,
        "stop": outcome and outcome.stop,
        "stop_explained": outcome and explain_stop(trace, spec),
        "truncated": outcome and outcome.truncated,
        "reward": outcome and outcome.reward,
        "rewards": {
            name: part and _fields(part)
            for name, part in (outcome.rewards if outcome else {}).items()
        },
        "metrics": outcome.metrics if outcome else {},
        "error": _error(trace.error),
        "sampling": {
            key.key: {"value": key.value, "source": key.source}
            for key in spec.sampling
            if key.value is not None
        },
        "compaction_threshold": trace.policy and trace.policy.threshold,
        "compactions": [
            {
                "accepted": request.verdict.rejection is None,
                "summary": summary_text(detail, request),
                "rejection": request.verdict.rejection,
            }
            for request in trace.requests
            if request.verdict
        ],
        "calls": [_call(detail, request, call) for request, call in detail.calls(trace)],
    }


def summary_text(detail: EpisodeDetail, request: Request) -> str | None:
    reply = detail.reply(request.calls[-1]) if request.calls else None
    return None if reply is None else text_of(reply).strip()


def _call(detail: EpisodeDetail, request: Request, call: Call) -> Json:
    end = call.end
    usage = end.usage if end and not end.estimated else None
    return {
        "purpose": request.event.purpose,
        "subagent": request.thread.number or None,
        "request": detail.body(request),
        "exact": True,
        "reply": detail.reply(call),
        "finish_reason": end and end.finish_reason,
        "usage": usage and _fields(usage),
        "seconds": end and end.time - call.started,
        "error": _error(end.error if end else None),
    }
