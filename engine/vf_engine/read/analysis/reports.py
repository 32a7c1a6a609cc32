"""The JSON that `summary`, `ls`, `show` and the chat export print. Unknown is null, never 0."""

from collections.abc import Callable, Iterable, Iterator
from typing import NotRequired, TypedDict

from msgspec import Struct
from msgspec.structs import asdict

from vf_engine.events.messages import Message
from vf_engine.events.records import Status, known
from vf_engine.jsonio import Json
from vf_engine.read.analysis.timeline import lanes_of
from vf_engine.read.analysis.tokens.reports import tokens_report
from vf_engine.read.analysis.training_fields import staleness, was_trained
from vf_engine.read.outline.episodes import AttemptNode, Outline, TraceNode
from vf_engine.read.outline.threads import CallNode, ToolNode
from vf_engine.read.store.episode import EpisodeDetail, is_redacted
from vf_engine.read.store.recorded import RecordedTrace
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

Collect = Callable[[Iterator[Json]], Iterable[Json]]


class SummaryReport(TypedDict):
    name: str
    env: str
    scripted: bool
    engine: str
    engine_path: str | None
    status: str
    status_inferred_from: str | None
    reason: str | None
    caveat: str | None
    planned: int | None
    episodes: int
    failed: int
    cancelled: int
    scored: int
    reward: float | None
    reward_with_failed: float | None
    truncated: int | None
    retried: int | None
    compactions: int | None
    inferred_compactions: int | None
    stops: dict[str, int]
    input_tokens: int | None
    output_tokens: int | None
    tokens_estimated: bool
    cost: float | None
    refused_calls: int | None
    remarks: dict[str, int]
    parent: str | None
    live_calls: int | None
    replayed_calls: int | None
    changed: int | None
    diverged: int | None
    parent_reward: float | None


class RowReport(TypedDict):
    id: str
    task: int
    rollout: int
    status: Status
    reward: float | None
    turns: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None
    stops: list[str]
    error: str | None
    forked_at: int | None
    worker: int | None
    # Only in a replay, a rescore or a fork.
    parent_reward: NotRequired[float | None]
    changed: NotRequired[bool]
    diverged: NotRequired[bool]
    # Only in a training run.
    env: NotRequired[str]
    kind: NotRequired[str]
    step: NotRequired[int | None]
    advantage: NotRequired[float | None]
    trained: NotRequired[bool | None]
    staleness: NotRequired[int | None]


def summary_report(store: RunStore) -> SummaryReport:
    totals, spent, capabilities = store.totals, store.spent, store.capabilities
    has_compactions, derivation = capabilities.records_compactions, store.started.derivation
    return {
        "name": store.started.name,
        "env": store.started.env,
        "scripted": store.started.scripted,
        "engine": store.started.engine or "vf-tui",
        "engine_path": store.started.engine_path or None,
        "status": store.status,
        "status_inferred_from": store.status_basis,
        "reason": store.reason,
        "caveat": store.note,
        "planned": store.planned,
        "episodes": totals.episodes,
        "failed": totals.failed,
        "cancelled": store.cancelled,
        "scored": totals.scored,
        "reward": totals.reward,
        "reward_with_failed": totals.reward_with_failed,
        "truncated": totals.truncated if capabilities.records_truncation else None,
        "retried": totals.retried if capabilities.records_retries else None,
        "compactions": totals.compactions if has_compactions else None,
        "inferred_compactions": spent.inferred_compactions if has_compactions else None,
        "stops": {stop: count for stop, count in totals.stops.most_common() if count > 0},
        "input_tokens": spent.input_tokens or None,
        "output_tokens": spent.output_tokens or None,
        "tokens_estimated": spent.estimated and spent.tokens > 0,
        "cost": spent.cost,
        "refused_calls": spent.refused if capabilities.records_refusals else None,
        "remarks": {remark: count for remark, count in totals.remarks.most_common() if count > 0},
        "parent": derivation.parent if derivation else None,
        "live_calls": spent.live_calls if store.counts_calls else None,
        "replayed_calls": spent.replayed_calls if store.counts_calls else None,
        "changed": totals.changes.changed if derivation else None,
        "diverged": totals.changes.diverged if derivation else None,
        "parent_reward": totals.changes.parent_reward,
    }


def row_report(store: RunStore, row: Row) -> RowReport:
    report: RowReport = {
        "id": row.id,
        "task": row.task,
        "rollout": row.rollout,
        "status": row.status,
        "reward": row.reward,
        "turns": row.tally.turns if store.capabilities.records_turns else None,
        "tokens": row.tally.tokens or None,
        "cost": row.tally.cost,
        "seconds": row.seconds,
        "stops": list(row.stops),
        "error": row.error,
        "forked_at": row.origin.forked_at if row.origin else None,
        "worker": row.worker,
    }
    if row.origin:
        report["parent_reward"] = row.origin.parent_reward
        report["changed"], report["diverged"] = row.has_changed, row.has_diverged
    if cohort := row.cohort:
        report["env"], report["kind"], report["step"] = cohort.env, cohort.kind, cohort.step
        report["advantage"], report["staleness"] = row.advantage, staleness(row)
        report["trained"] = was_trained(row, store)
    return report


def episode_report(
    store: RunStore, row: Row, detail: EpisodeDetail, collect: Collect = list
) -> Json:
    """Each call holds its whole request, so together they grow with the square of the turns.
    With `collect=iter`, they are made only as they are written out."""
    outline = Outline(store, row, detail)
    return {
        **row_report(store, row),
        **_task(outline),
        "group": row.group,
        "problem": detail.problem,
        "attempts": collect(_attempt(store, node, collect) for node in outline.attempts),
        "timeline": [
            {
                "agent": lane.thread.trace.agent if lane.thread else None,
                "subagent": (lane.thread.number or None) if lane.thread else None,
                "spans": [[span.kind, span.start, span.end] for span in lane.spans],
            }
            for lane in lanes_of(detail, None)
        ],
        "retries": _retries(detail) if store.capabilities.records_retries else None,
    }


def chat_report(store: RunStore, row: Row, detail: EpisodeDetail) -> Json:
    """The last conversation of the agent that counts, and then of each other final agent."""
    outline = Outline(store, row, detail)
    conversations = [_conversation(node) for node in outline.final_traces]
    main = conversations[0] if conversations else {"messages": []}
    tally, capabilities = row.tally, store.capabilities
    return {
        **main,
        "env": store.started.env,
        **row_report(store, row),
        "group": row.group,
        "truncated": row.truncated if capabilities.records_truncation else None,
        "retries": tally.retries if capabilities.records_retries else None,
        "compactions": tally.compactions if capabilities.records_compactions else None,
        "input_tokens": tally.input_tokens or None,
        "output_tokens": tally.output_tokens or None,
        "tokens_estimated": tally.estimated and tally.tokens > 0,
        **_task(outline),
        "other_agents": conversations[1:],
    }


def _task(outline: Outline) -> Json:
    attempts = outline.detail.attempts
    key = attempts[-1].start.key if attempts else None
    return {"task_data": outline.task, "task_key": key or None}


def _retries(detail: EpisodeDetail) -> list[Json]:
    return [
        {
            "level": retry.level,
            "cause": _fields(retry.cause),
            "rule": retry.rule,
            "wait": None if retry.wait is None else known(retry.wait),
        }
        for retry in detail.retries
    ]


def _conversation(node: TraceNode) -> Json:
    conversation, outcome = node.conversation(), node.trace.outcome
    return {
        "messages": [message.wire for message in conversation.messages],
        **({"tools": conversation.tools} if conversation.tools else {}),
        "agent": node.trace.agent,
        "model": node.spec.model or None,
        "sampling": {key.key: key.value for key in node.sent_sampling},
        "trainable": node.trace.start.trainable,
        "ok": outcome.ok if outcome else None,
        "stop": outcome.stop if outcome else None,
        "phases": outcome.phases if outcome else {},
        "trace_reward": outcome.reward if outcome else None,
        **_results(node.trace),
        "other_messages": [message.wire for message in conversation.other_messages],
    }


def _results(trace: RecordedTrace) -> Json:
    outcome = trace.outcome
    rewards = outcome.rewards if outcome else {}
    unweighted = {} if outcome is None or outcome.has_weights else {"weight": None}
    return {
        "rewards": {name: part and asdict(part) | unweighted for name, part in rewards.items()},
        "metrics": outcome.metrics if outcome else {},
        "info": outcome.info if outcome else {},
        "errors": [_fields(error) for error in outcome.errors] if outcome else [],
        "own_task_data": trace.start.task,
    }


def _attempt(store: RunStore, node: AttemptNode, collect: Collect) -> Json:
    end = node.attempt.end
    return {
        "cancelled": node.attempt.is_cancelled,
        "error": _fields(end.cause) if end else None,
        "errors": [_fields(error) for error in node.errors],
        "traces": collect(_trace(store, trace, collect) for trace in node.traces),
    }


def _trace(store: RunStore, node: TraceNode, collect: Collect) -> Json:
    trace, outcome, capabilities = node.trace, node.trace.outcome, store.capabilities
    return {
        "id": trace.start.id,
        "agent": trace.agent,
        "model": node.spec.model or None,
        "trainable": trace.start.trainable,
        "abandoned": trace.is_abandoned,
        "ok": outcome.ok if outcome else None,
        "stop": outcome.stop if outcome else None,
        "stop_explained": node.stop_explained if outcome else None,
        "truncated": outcome.truncated if outcome and capabilities.records_truncation else None,
        "reward": outcome.reward if outcome else None,
        **_results(trace),
        "carried": outcome.carried if outcome else [],
        "error": _fields(trace.error),
        "phases": outcome.phases if outcome else {},
        "sampling": {k.key: {"value": k.value, "source": k.source} for k in node.sent_sampling},
        "compaction_threshold": trace.policy.threshold if trace.policy else None,
        "compactions": _summaries(node) if capabilities.records_compactions else None,
        "calls": collect(_call(node.detail, call) for call in node.calls()),
        "unsent_messages": [unsent.message.wire for unsent in node.unsent],
    }


def _summaries(node: TraceNode) -> list[Json]:
    return [
        {
            "accepted": request.verdict.rejection is None,
            "summary": node.detail.summary_text(request),
            "rejection": request.verdict.rejection,
            "inferred": request.compaction.start.trigger == "inferred",
        }
        for request in node.trace.requests
        if request.verdict and request.compaction
    ] + [
        {
            "accepted": True,
            "summary": node.detail.summary_of(each),
            "rejection": None,
            "inferred": False,
        }
        for thread in node.trace.threads.values()
        for each in thread.compactions
        if each.end and not each.requests
    ]


def _call(detail: EpisodeDetail, node: CallNode) -> Json:
    request, end = node.request, node.call.end
    body = detail.body(request)
    redacted = is_redacted(body)
    unprepared = request.thread.unprepared(request)
    return {
        "purpose": request.event.purpose,
        "subagent": request.thread.number or None,
        "source": end.source if end else "live",
        "diverged": request.divergence.difference if request.divergence else None,
        "request": body,
        "exact": request.is_captured and not redacted,
        "redacted": redacted,
        "before_prepare_prompt": None if unprepared is None else detail.wire_messages(unprepared),
        "reply": _wire(node.reply),
        "tokens": tokens_report(detail, end),
        "raw_arguments": (end.raw_arguments or None) if end else None,
        "finish_reason": end.finish_reason if end else None,
        "usage": _fields(end.usage) if end and not end.estimated else None,
        "seconds": node.call.seconds,
        "remarks": list(end.remarks) if end else [],
        "error": _fields(node.error),
        "tool_results": [_tool_result(tool) for tool in node.tools],
    }


def _tool_result(node: ToolNode) -> Json:
    return {
        "name": node.use.start.name,
        "message": _wire(node.result),
        "seconds": node.use.seconds,
        "error": _fields(node.error),
    }


def _wire(message: Message | None) -> Json | None:
    return None if message is None else message.wire


def _fields(record: Struct | None) -> Json | None:
    return None if record is None else asdict(record)
