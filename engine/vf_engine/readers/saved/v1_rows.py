"""A verifiers v1 episode, or bare trace, as a row. It skips all that a row doesn't need."""

from typing import Any

import msgspec
from msgspec import Struct

from vf_engine.events import types as ev
from vf_engine.events.records import TRUNCATING_STOPS, Tally, episode_reward
from vf_engine.loose import number, table, text, whole
from vf_engine.readers.saved import v1
from vf_engine.readers.saved.config import SavedConfig
from vf_engine.readers.saved.records import brief, cleaned, error_of
from vf_engine.readers.saved.summary import Summary
from vf_engine.store.rows import Row
from vf_engine.store.weaving import fold_episode

_NO_CONFIG = SavedConfig(None)


class _Usage(Struct, gc=False):
    prompt_tokens: float | None = None
    completion_tokens: float | None = None
    cached_input_tokens: float | None = None
    cost: float | None = None


class _Message(Struct, gc=False):
    role: Any = None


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


class _Trace(Struct, gc=False):
    id: Any = None
    task: _Task | None = None
    agent: _Agent | str | None = None
    nodes: list[_Node] | None = None
    calls: list[_Call] | None = None
    rewards: dict[str, Any] | None = None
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


_lines = msgspec.json.Decoder(_Line, strict=False)


def summarise(data: bytes | memoryview) -> Summary:
    """Raises ValueError or RecursionError."""
    try:
        line = _lines.decode(data)
    except ValueError:
        line = _lines.decode(cleaned(bytes(data)))
    if line.traces is None and line.nodes is None:
        raise ValueError("it has no traces and no nodes")
    traces: list[_Trace] = [line] if line.traces is None else line.traces
    row = Row(0, 0, 0, Tally(), "ok", plays=1)
    rewards, cause, may_have_compacted = [], None, False
    for trace in traces:
        is_ok = v1.is_ok(trace.ok, trace.errors)
        if trace.errors:
            earlier, own = v1.trace_errors(trace.errors, is_ok)
            row.tally.retries += len(earlier)
            cause = cause or next(iter(own), None)
        if not is_ok:
            row.status = "failed"
        trainable = not isinstance(trace.agent, _Agent) or trace.agent.trainable is not False
        rewards.append((trainable, None if trace.dropped else v1.saved_total(trace.rewards)))
        may_have_compacted |= _count_nodes(row, trace)
        _count_calls(row, trace)
        _count_time(row, trace.timing)
        if trace.dropped:
            row.stops += (v1.DROPPED,)
    row.reward = episode_reward(rewards)
    if line.traces is not None:
        is_ok = v1.is_ok(line.ok, line.errors or row.status == "failed")
        if line.errors:
            earlier, own = v1.episode_errors(line.errors, is_ok, row.status == "failed")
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
    if may_have_compacted:
        row.tally.compactions = _compactions(bytes(data))
    return _placed(row, line, traces, data)


def _placed(row: Row, line: _Line, traces: list[_Trace], data: bytes | memoryview) -> Summary:
    task = line.task or (traces[0].task if traces else None) or _Task()
    index = task.data.idx if task.data else task.idx
    if type(index) is not int and (index := whole(index)) is None:
        index = text(task.key) or (hash(text(v1.task_data(v1.parse(bytes(data))))),)
    env = line.env if type(line.env) is str else table(line.env).get("name")
    summary = Summary(row, index, text(env or table(line.env).get("id")) or None)
    run = table(line.run or (traces[0].run if traces else None))
    if work := table(run.get("work")) or (run if "step" in run else None):
        summary.kind, summary.step = text(work.get("type")), whole(work.get("step"))
    if line.group:
        row.group = text(table(line.group).get("id", line.group))
    summary.trace_ids = tuple([trace.id for trace in traces if type(trace.id) is str])
    return summary


def _spend(tally: Tally, usage: _Usage) -> None:
    tally.input_tokens += int((usage.prompt_tokens or 0) + (usage.cached_input_tokens or 0))
    tally.output_tokens += int(usage.completion_tokens or 0)
    if usage.cost is not None:
        tally.cost = (tally.cost or 0.0) + usage.cost


def _count_nodes(row: Row, trace: _Trace) -> bool:
    """Returns whether it has a link or a branch that could be a compaction."""
    could_be, first_reply = False, None
    for position, node in enumerate(trace.nodes or ()):
        if node.sampled:
            row.tally.turns += 1
            first_reply = position if first_reply is None else first_reply
            if node.semantic_parents and not could_be:
                kinds = [table(link).get("type") for link in node.semantic_parents]
                could_be = "compaction" in kinds
        elif first_reply is not None and (node.parent is None or node.parent < first_reply):
            could_be |= getattr(node.message, "role", None) != "assistant"
    return could_be


def _count_calls(row: Row, trace: _Trace) -> None:
    tally, finish, has_failed = row.tally, None, False
    for call in trace.calls or ():
        tally.retries += has_failed
        has_failed = bool(call.error)
        finish = finish if has_failed else call.finish_reason
        if call.usage:
            _spend(tally, call.usage)
        elif not has_failed:
            tally.estimated = True
    for node in () if trace.calls else trace.nodes or ():
        finish = node.finish_reason if node.sampled else finish
        if node.usage:
            _spend(tally, node.usage)
    for usage in trace.extra_usage or ():
        _spend(tally, usage)
    if stop := text(trace.stop_condition):
        row.stops += (stop,)
    row.truncated |= finish == "length" or stop in TRUNCATING_STOPS


def _count_time(row: Row, timing: _Timing | None) -> None:
    if timing is None or not (start := number(timing.start)):
        return
    row.started = min(start, row.started or start)
    for span in (timing.scoring, timing.finalize, timing.agent, timing.generation, timing.setup):
        if span and span.end:
            row.finished = max(span.end, row.finished or 0.0)
            row.seconds = row.finished - row.started
            return


def _compactions(line: bytes) -> int:
    events: list[ev.Event] = [*v1.events(v1.parse(line), 0, _NO_CONFIG)]
    return sum(
        compaction.end is not None
        for trace in fold_episode(0, events).traces.values()
        for thread in trace.threads.values()
        for compaction in thread.compactions
    )
