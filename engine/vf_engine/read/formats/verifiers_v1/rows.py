"""A verifiers v1 episode, or bare trace, as a row. It skips all that a row doesn't need."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_float, as_int, as_text
from vf_engine.events import types as ev
from vf_engine.events.records import Error, Tally, episode_reward
from vf_engine.read.formats.jsonl.parsing import cleaned
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.intake import EpisodeSummary, OwnEpisode, saved_row
from vf_engine.read.formats.saved.messages import SavedCalls
from vf_engine.read.formats.saved.records import brief, error_of, output_tokens
from vf_engine.read.formats.verifiers_v1 import records as v1
from vf_engine.read.formats.verifiers_v1.records import (
    is_truncated,
    passed_over_failure,
    saved_total,
)
from vf_engine.read.packing import stable_hash
from vf_engine.read.store.rows import Row
from vf_engine.read.store.thread_inference import load_episode

_NO_CONFIG = SavedConfig(None)
_OWN_ID = re.compile(r"t(\d{1,18})r(\d{1,18})")


class _Usage(Struct, gc=False):
    prompt_tokens: float | None = None
    completion_tokens: float | None = None
    cached_input_tokens: float | None = None
    reasoning_tokens: float | None = None
    cost: float | None = None


class _Message(Struct, gc=False):
    role: Any = None
    tool_calls: SavedCalls = None


class _Node(Struct, gc=False):
    parent: int | None = None
    sampled: bool | None = None
    message: _Message | str | None = None
    semantic_parents: list[Any] | None = None
    usage: _Usage | None = None
    finish_reason: Any = None


class _Call(Struct, gc=False):
    usage: _Usage | None = None
    finish_reason: Any = None
    error: Any = None


class _Span(Struct, gc=False):
    end: float | None = None


class _Timing(Struct, gc=False):
    start: float | None = None
    setup: _Span | None = None
    agent: _Span | None = None
    generation: _Span | None = None
    finalize: _Span | None = None
    scoring: _Span | None = None


class _Data(Struct, gc=False):
    idx: Any = None


class _Task(_Data, gc=False):
    data: _Data | None = None
    key: Any = None


class _Agent(Struct, gc=False):
    trainable: bool | None = None


class _Info(Struct, gc=False):
    scoring_skipped: Any = None
    kind: Any = None
    arrival: Any = None
    ship: Any = None
    advantage: Any = None


class _Own(Struct, gc=False):
    tally: Tally | None = None


class _Trace(Struct, gc=False):
    id: Any = None
    task: _Task | None = None
    agent: _Agent | str | None = None
    nodes: list[_Node] | None = None
    calls: list[_Call] | None = None
    rewards: dict[str, Any] | None = None
    info: _Info | list[Any] | str | float | None = None
    extra_usage: list[_Usage] | None = None
    ok: bool | None = None
    stop_condition: Any = None
    errors: list[Any] | None = None
    timing: _Timing | None = None
    run: Any = None
    dropped: Any = None
    is_timeout: Any = None


class _Line(_Trace, gc=False):
    traces: list[_Trace] | None = None
    env: Any = None
    group: Any = None
    vf_tui: _Own | None = None


_lines = msgspec.json.Decoder(_Line, strict=False)


def summarise(data: bytes | memoryview) -> EpisodeSummary:
    """Raises ValueError or RecursionError."""
    try:
        line = _lines.decode(data)
    except ValueError:
        line = _lines.decode(cleaned(bytes(data)))
    if line.traces is None and line.nodes is None:
        raise ValueError("it has no traces and no nodes")
    traces: list[_Trace] = [line] if line.traces is None else line.traces
    row = saved_row()
    row.may_call_tools = False
    rewards, cause, may_have_compacted = [], None, False
    passed_over: Error | None = None
    for trace in traces:
        is_ok = v1.is_ok(trace.ok, trace.errors)
        if trace.errors:
            earlier, own = v1.trace_errors(trace.errors, is_ok)
            row.tally.retries += len(earlier)
            cause = cause or next(iter(own), None)
        if not is_ok:
            row.status = "failed"
        turns_before = row.tally.turns
        may_have_compacted |= _count_nodes(row, trace)
        replies = row.tally.turns - turns_before
        _count_calls(row, trace, replies)
        _count_time(row, trace.timing)
        reward, failure = _score(trace, is_ok, replies)
        passed_over = passed_over or failure
        trainable = not isinstance(trace.agent, _Agent) or trace.agent.trainable is not False
        rewards.append((trainable, reward))
        if trace.dropped is not None:
            row.stops += (v1.DROPPED,)
    row.reward = episode_reward(rewards)
    has_error = row.status == "failed"
    if line.traces is not None:
        is_ok = v1.is_ok(line.ok, line.errors or has_error)
        if line.errors:
            earlier, own = v1.episode_errors(line.errors, is_ok, has_error)
            row.tally.retries += len(earlier)
            cause = next(iter(own), cause)
        row.status = "ok" if is_ok else "failed"
    if row.status == "failed" and cause is not None:
        if (error := error_of(cause)).type == "Cancelled":
            row.status, row.reward = "cancelled", None
        else:
            row.error = brief(error)
    elif row.status == "failed" and (line.is_timeout or any(t.is_timeout for t in traces)):
        row.error = "it timed out"
    if passed_over and row.status == "ok" and not has_error:
        row.status, row.error = "failed", brief(passed_over)
    if line.vf_tui and line.vf_tui.tally:
        # It covers the attempts and the direct calls that the traces leave out.
        row.tally = line.vf_tui.tally
    elif may_have_compacted:
        _count_compactions(row.tally, bytes(data))
    return _placed(row, line, traces, data)


def _score(trace: _Trace, is_ok: bool, replies: int) -> tuple[float | None, Error | None]:
    """Its reward, or else the failure that verifiers passed over, if there was one."""
    if trace.dropped is not None:
        return None, None
    is_skipped = isinstance(trace.info, _Info) and bool(trace.info.scoring_skipped)
    if is_ok:
        calls = trace.calls or ()
        failure = passed_over_failure(
            as_text(trace.stop_condition),
            trace.rewards or {},
            has_reply=replies > 0 or not all(call.error for call in calls),
            first_error=calls[0].error if calls else None,
            is_skipped=is_skipped,
        )
        if failure:
            return None, failure
    return saved_total(trace.rewards, is_skipped=is_skipped), None


def _placed(
    row: Row, line: _Line, traces: list[_Trace], data: bytes | memoryview
) -> EpisodeSummary:
    task = line.task or (traces[0].task if traces else None) or _Task()
    index = task.data.idx if task.data else task.idx
    if type(index) is not int and (index := as_int(index)) is None:
        index = as_text(task.key) or _content_key(data)
    env = line.env
    if type(env) is dict:
        env = env.get("name") or env.get("id")
    summary = EpisodeSummary(row, index, as_text(env) or None)
    run = as_dict(line.run or (traces[0].run if traces else None))
    if work := as_dict(run.get("work")) or (run if "step" in run else None):
        summary.kind, summary.step = as_text(work.get("type")), as_int(work.get("step"))
        row.dispatched, row.policy = summary.step, as_int(as_dict(work.get("policy")).get("start"))
    if traces and isinstance(info := traces[0].info, _Info):
        _take_stamps(summary, info)
    summary.id = line.id if type(line.id) is str else ""
    if own := _OWN_ID.fullmatch(summary.id):
        summary.own = OwnEpisode(as_text(run.get("id")), int(own[1]), int(own[2]))
        summary.task = summary.own.task
    if line.group:
        row.group = as_text(as_dict(line.group).get("id", line.group))
    summary.trace_ids = tuple([trace.id for trace in traces if type(trace.id) is str])
    return summary


def _content_key(data: bytes | memoryview) -> tuple[int]:
    return (stable_hash(jsonio.dumps(v1.task_data(v1.parse(bytes(data))))),)


def _take_stamps(summary: EpisodeSummary, info: _Info) -> None:
    """prime-rl's. The work's step is the one that dispatched it, which suits only an eval."""
    step = as_int(as_dict(info.ship or info.arrival).get("step"))
    kind = summary.kind or info.kind
    summary.row.advantage = as_float(info.advantage)
    if step is not None and (kind == "train" or (kind == "eval" and summary.step is None)):
        summary.kind, summary.step = kind, step


def _spend(tally: Tally, usage: _Usage) -> None:
    prompt, completion = usage.prompt_tokens, usage.completion_tokens
    if prompt is None or completion is None:
        tally.estimated = True
    if usage.reasoning_tokens:
        completion = output_tokens(int(completion or 0), int(usage.reasoning_tokens))
    tally.input_tokens += int((prompt or 0) + (usage.cached_input_tokens or 0))
    tally.output_tokens += int(completion or 0)
    if usage.cost is not None:
        tally.cost = (tally.cost or 0.0) + usage.cost


def _count_nodes(row: Row, trace: _Trace) -> bool:
    """Returns whether it has a link or a branch that could be a compaction."""
    could_be, first_reply = False, None
    for position, node in enumerate(trace.nodes or ()):
        if node.sampled:
            row.tally.turns += 1
            if type(message := node.message) is _Message and message.tool_calls:
                row.may_call_tools = True
            first_reply = position if first_reply is None else first_reply
            if node.semantic_parents and not could_be:
                kinds = [as_dict(link).get("type") for link in node.semantic_parents]
                could_be = "compaction" in kinds
        elif first_reply is not None and (node.parent is None or node.parent < first_reply):
            could_be |= getattr(node.message, "role", None) != "assistant"
    return could_be


def _count_calls(row: Row, trace: _Trace, replies: int) -> None:
    tally, finish, has_failed, reported = row.tally, None, False, 0
    for call in trace.calls or ():
        tally.retries += has_failed
        has_failed = bool(call.error)
        finish = finish if has_failed else call.finish_reason
        if call.usage:
            _spend(tally, call.usage)
            reported += 1
        elif not has_failed:
            tally.estimated = True
    for node in () if trace.calls else trace.nodes or ():
        finish = node.finish_reason if node.sampled else finish
        if node.usage:
            _spend(tally, node.usage)
            reported += 1
    if reported < replies:
        tally.estimated = True
    # Without any of the agent's, a judge's usage would pass for the whole.
    if trace.extra_usage and (reported or not replies):
        for usage in trace.extra_usage:
            _spend(tally, usage)
    if stop := as_text(trace.stop_condition):
        row.stops += (stop,)
    row.truncated |= is_truncated(stop, finish)


def _count_time(row: Row, timing: _Timing | None) -> None:
    if timing is None or not (start := as_float(timing.start)):
        return
    row.started = min(start, row.started or start)
    for span in (timing.scoring, timing.finalize, timing.agent, timing.generation, timing.setup):
        if span and span.end:
            row.finished = max(span.end, row.finished or 0.0)
            row.seconds = row.finished - row.started
            return


def _count_compactions(tally: Tally, line: bytes) -> None:
    events: list[ev.Event] = [*v1.events(v1.parse(line), 0, _NO_CONFIG)]
    triggers = [
        compaction.start.trigger
        for trace in load_episode(0, events).traces.values()
        for thread in trace.threads.values()
        for compaction in thread.compactions
        if compaction.end is not None
    ]
    tally.compactions, tally.inferred_compactions = len(triggers), triggers.count("inferred")
