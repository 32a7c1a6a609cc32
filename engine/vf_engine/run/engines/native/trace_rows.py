"""An episode as a row of `traces.jsonl`, in the form that verifiers 0.4.0 reads."""

from typing import Any

from vf_engine import jsonio
from vf_engine.events.records import CUT_OFF_FINISHES
from vf_engine.events.types import RunStarted
from vf_engine.jsonio import Json
from vf_engine.run.authoring.episode import Episode
from vf_engine.run.authoring.trace import AnyTrace, MessageNode, ModelCall, TraceTask
from vf_engine.run.engines.base import run_fields
from vf_engine.run.rollout.resolved_agent import ResolvedAgent

_KNOWN_FINISHES = ("stop", "length", "tool_calls")
WRITER = {"version": "0.4.0"}
"""The release whose format this is."""


def episode_row(
    episode: Episode[Any, Any], agents: dict[str, ResolvedAgent], run: RunStarted
) -> Json:
    return {
        "id": episode.id,
        **run_fields(run),
        "task": _task(episode.task),
        "ok": episode.ok,
        "is_timeout": episode.is_timeout,
        "errors": episode.errors,
        "traces": [_trace(trace, agents[trace.agent.name]) for trace in episode.traces],
    }


def _task(task: TraceTask[Any]) -> Json:
    return {"type": task.type, "data": task.record, "key": task.key, "hash": task.hash}


def _trace(trace: AnyTrace, agent: ResolvedAgent) -> Json:
    tools = [tool.model_dump() for tool in trace.tools]
    has_links = any(node.semantic_parents for node in trace.nodes)
    timing = trace.timing
    in_model = min(timing.agent.duration, sum(call.time.duration for call in trace.calls))
    return {
        "version": 1,
        "id": trace.id,
        "verifiers": WRITER,
        "task": _task(trace.task),
        "agent": {"config": agent.record, "name": agent.name, "trainable": trace.agent.trainable},
        "tools": tools,
        "nodes": [_node(node, tools) for node in trace.nodes],
        "calls": [_call(call) for call in trace.calls],
        "rewards": trace.rewards,
        "metrics": trace.metrics,
        "info": jsonio.snapshot(trace.info),
        "root_reply": trace.root_reply if has_links else None,
        "is_completed": trace.is_completed,
        "ok": trace.ok,
        "stop_condition": trace.stop_condition,
        "is_timeout": trace.is_timeout,
        "errors": trace.errors,
        "timing": {
            "start": timing.start,
            "setup": timing.setup,
            "agent": {
                "start": timing.agent.start,
                "end": timing.agent.end,
                "model": {"duration": in_model},
                "harness": {"duration": timing.agent.duration - in_model},
            },
            "finalize": timing.finalize,
            "scoring": timing.scoring,
        },
    }


def _node(node: MessageNode, tools: list[Json]) -> Json:
    record: Json = {
        "message": node.message.model_dump(exclude_none=True),
        "sampled": node.sampled,
        "timestamp": node.timestamp,
    }
    if node.parent is not None:
        record["parent"] = node.parent
    elif tools:
        record["tools"] = tools
    if node.semantic_parents:
        record["semantic_parents"] = node.semantic_parents
    return record


def saved_finish_reason(label: str | None) -> str | None:
    if label in CUT_OFF_FINISHES:
        return "length"
    return label if label in _KNOWN_FINISHES else None


def _call(call: ModelCall) -> Json:
    record = {
        "node": call.node,
        "model": call.model,
        "sampling": call.sampling,
        "endpoint": "/chat/completions",
        "finish_reason": saved_finish_reason(call.finish_reason),
        "usage": call.usage,
        "time": call.time,
        "error": call.error,
    }
    return {key: value for key, value in record.items() if value is not None}
