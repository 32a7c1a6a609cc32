"""A verifiers v1 episode, of any generation, as events. Its `version` says nothing of its shape."""

from collections.abc import Iterator
from typing import Any, TypedDict

import msgspec

from vf_engine.events import types as ev
from vf_engine.events.records import (
    TRUNCATING_STOPS,
    UNTIMED,
    CompactionPolicy,
    Error,
    Outcome,
    Reward,
)
from vf_engine.jsonio import Json
from vf_engine.loose import number, table, tables, text, whole
from vf_engine.readers.saved.config import SavedConfig, flat_sampling
from vf_engine.readers.saved.messages import chat_message
from vf_engine.readers.saved.records import error_of, load, moment
from vf_engine.readers.saved.v1_calls import NUMBERS_PER_TRACE, call_events, message_events

NAME = "verifiers v1"
DROPPED = "dropped"
PHASES = ("boot", "setup", "agent", "finalize", "scoring")
_ENV_ERRORS = ("EnvError", "TimeoutError", "Cancelled")
_KEPT_AS_INFO = ("request_rewrites", "response_rewrites", "extra_usage")


class _Node(TypedDict, total=False):
    """Without the token arrays, which are most of a training run's bytes."""

    parent: Any
    message: Any
    sampled: Any
    timestamp: Any
    semantic_parents: Any
    usage: Any
    finish_reason: Any


class _Trace(TypedDict, total=False):
    nodes: list[_Node]
    id: Any
    task: Any
    agent: Any
    tools: Any
    calls: Any
    rewards: Any
    metrics: Any
    info: Any
    ok: Any
    stop_condition: Any
    errors: Any
    timing: Any
    dropped: Any
    extra_usage: Any
    request_rewrites: Any
    response_rewrites: Any


class _Record(_Trace, total=False):
    traces: list[_Trace]


_records = msgspec.json.Decoder(_Record)


def parse(line: bytes) -> Json:
    return load(line, _records)


def is_ok(flag: Any, errors: object) -> bool:
    """Early generations have no flag, and keep errors only where the last attempt failed."""
    return not errors if flag is None else bool(flag)


def trace_errors(errors: list[Any], ok: bool) -> tuple[list[Any], list[Any]]:
    """Those of earlier attempts, and its own. A rollout ends at its first error."""
    return (errors, []) if ok else (errors[:-1], errors[-1:])


def episode_errors(errors: list[Any], ok: bool, trace_failed: bool) -> tuple[list[Any], list[Any]]:
    is_its_own = not trace_failed or (errors and error_of(errors[-1]).type in _ENV_ERRORS)
    return trace_errors(errors, ok or not is_its_own)


def _reward(saved: Any) -> Reward | None:
    if type(saved) is not dict:
        return None if (score := number(saved)) is None else Reward(score)
    score, weight = number(saved.get("score")), number(saved.get("weight", 1))
    return None if score is None or weight is None else Reward(score, weight)


def saved_total(rewards: Json | None) -> float | None:
    """As verifiers sums it: a part that wasn't scored is left out, and one NaN spoils all."""
    total = None
    for saved in rewards.values() if rewards else ():
        if part := _reward(saved):
            total = (total or 0.0) + part.score * part.weight
        elif saved is not None:
            return None
    return number(total)


def traces_of(record: Json) -> list[Json]:
    return tables(record["traces"]) if record.get("traces") is not None else [record]


def _data(task: Any) -> Json:
    task = table(task)
    return table(task["data"]) if "data" in task and "type" in task else task


def task_data(record: Json) -> Json:
    return _data(record.get("task") or next(iter(traces_of(record)), {}).get("task"))


def agent_name(trace: Json) -> str:
    agent = trace.get("agent")
    return text(agent if type(agent) is str else table(agent).get("name")) or "agent"


def messages(record: Json) -> Iterator[tuple[str, int, Json]]:
    for index, trace in enumerate(traces_of(record)):
        saved = [node.get("message") for node in tables(trace.get("nodes"))]
        for position, message in enumerate((*saved, *trace.get("pending", ()))):
            yield agent_name(trace), index * NUMBERS_PER_TRACE + position, chat_message(message)


def events(
    record: Json, episode: int, config: SavedConfig, *, with_messages: bool = True
) -> Iterator[ev.Event]:
    traces, task = traces_of(record), task_data(record)
    starts = [number(table(trace.get("timing")).get("start")) for trace in traces]
    start = min(filter(None, starts), default=UNTIMED)
    yield ev.AttemptStarted(episode, start, task, text(table(record.get("task")).get("key")))
    outcomes = [outcome_of(trace) for trace in traces]
    has_failure = not all(outcome.ok for outcome in outcomes)
    errors = _listed(record.get("errors")) if record.get("traces") is not None else []
    ok = is_ok(record.get("ok"), errors or has_failure)
    earlier, own = episode_errors(errors, ok, has_failure)
    yield from _lost_attempts(earlier, episode, start, None)
    # They are saved in the order that they ended.
    for index in sorted(range(len(traces)), key=lambda index: starts[index] or 0):
        trace = traces[index]
        at = episode, moment(starts[index]), index
        yield from _opening(trace, at, task, config if with_messages else None)
        if with_messages:
            yield from message_events(trace, episode, index)
        yield from call_events(trace, episode, index, agent_config(trace), with_messages)
        if "pending" not in trace:
            yield ev.TraceFinished(episode, ended_at(trace), index, outcomes[index])
    if not any("pending" in trace for trace in traces):
        causes: list[Error] = [*map(error_of, own), *(e for o in outcomes for e in o.errors)]
        end = max((ended_at(trace) for trace in traces), default=UNTIMED)
        cause = None if ok else next(iter(causes), None)
        yield ev.AttemptFinished(episode, end, ok, causes[: len(own)], cause)


def _listed(value: Any) -> list[Any]:
    return value if type(value) is list else []


def agent_config(trace: Json) -> Json:
    agent = table(trace.get("agent"))
    config = table(agent.get("config")) or agent
    call = next(iter(tables(trace.get("calls"))), {})
    return {"model": call.get("model"), "sampling": flat_sampling(call.get("sampling")), **config}


def _opening(
    trace: Json, at: tuple[int, float, int], task: Json, config: SavedConfig | None
) -> Iterator[ev.Event]:
    name, own_task, spec = agent_name(trace), _data(trace.get("task")), None
    if config:
        own = agent_config(trace)
        route = text(next(iter(tables(trace.get("calls"))), {}).get("endpoint"))
        spec = config.spec(name, own, route) if own.get("model") else config.run_spec()
    trainable = table(trace.get("agent")).get("trainable") is not False
    other_task = own_task if own_task and own_task != task else None
    yield ev.TraceStarted(*at, text(trace.get("id")), name, trainable, None, other_task, spec)
    errors = _listed(trace.get("errors"))
    earlier, _ = trace_errors(errors, is_ok(trace.get("ok"), errors))
    yield from _lost_attempts(earlier, *at)
    if spec and spec.compacts:
        yield ev.CompactionArmed(*at, policy_of(table(agent_config(trace).get("harness"))))


def policy_of(harness: Json) -> CompactionPolicy:
    settings = table(harness.get("compaction")) or harness
    threshold = whole(settings.get("summarize_at_tokens"))
    return CompactionPolicy(threshold, whole(settings.get("max_attempts")) or 0)


def _lost_attempts(
    errors: list[Any], episode: int, time: float, trace: int | None
) -> Iterator[ev.Event]:
    level: ev.RetryLevel = "episode" if trace is None else "agent"
    rule = "inferred: the record lists this error, and went on after it"
    for count, error in enumerate(map(error_of, errors), 1):
        yield ev.RetryDecided(
            episode, time, level, error, rule, count, None, UNTIMED, trace, is_lost=True
        )


def spans_of(trace: Json) -> dict[str, tuple[float, float | None]]:
    """When each phase that was reached began, and when it ended if it has."""
    timing = table(trace.get("timing"))
    spans = {name: table(timing.get(name)) for name in PHASES}
    spans["agent"] = spans["agent"] or table(timing.get("generation"))
    return {
        name: (start, number(span.get("end")) or None)
        for name, span in spans.items()
        if (start := number(span.get("start")))
    }


def ended_at(trace: Json) -> float:
    return max((end for _, end in spans_of(trace).values() if end), default=UNTIMED)


def outcome_of(trace: Json) -> Outcome:
    errors = _listed(trace.get("errors"))
    ok, stop = is_ok(trace.get("ok"), errors), text(trace.get("stop_condition"))
    replies = [call for call in tables(trace.get("calls")) if not call.get("error")]
    replies = replies or [node for node in tables(trace.get("nodes")) if node.get("sampled")]
    rewards = table(trace.get("rewards"))
    if reason := trace.get("dropped"):
        # It counts in no mean, so its scores are kept only to be read.
        trace, rewards = trace | {"info": table(trace.get("info")) | {"rewards": rewards}}, {}
        stop = f"{DROPPED}: {text(reason)}"
    return Outcome(
        ok,
        stop or None,
        stop in TRUNCATING_STOPS or bool(replies and replies[-1].get("finish_reason") == "length"),
        None,
        [error_of(error) for error in trace_errors(errors, ok)[1]],
        {name: _reward(saved) for name, saved in rewards.items()},
        {name: number(value) for name, value in table(trace.get("metrics")).items()},
        table(trace.get("info")) | {key: trace[key] for key in _KEPT_AS_INFO if trace.get(key)},
        {name: end - start for name, (start, end) in spans_of(trace).items() if end},
        saved_total(rewards),
    )
