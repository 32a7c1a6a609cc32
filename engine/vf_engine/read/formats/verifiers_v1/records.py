"""A verifiers v1 episode, of any generation, as events. Its `version` says nothing of its shape."""

from collections.abc import Iterator
from typing import Any, TypedDict

import msgspec

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_list, as_text
from vf_engine.events import types as ev
from vf_engine.events.records import (
    CUT_OFF_FINISHES,
    EARLY_TIMEOUTS,
    TRUNCATING_STOPS,
    UNTIMED,
    CompactionPolicy,
    Error,
    Outcome,
    Reward,
)
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.parsing import load
from vf_engine.read.formats.saved.config import SavedConfig, flat_sampling
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.formats.saved.records import error_of, moment, usage_of
from vf_engine.read.formats.verifiers_v1.calls import NUMBERS_PER_TRACE, call_events, message_events
from vf_engine.read.store.echoes import Echoes
from vf_engine.read.store.measurements import MeasurementSheet
from vf_engine.read.store.transcripts import TraceMessages
from vf_engine.redaction.settings import secrets_in

DROPPED = "dropped"
PHASES = ("boot", "setup", "agent", "finalize", "scoring")
_ENV_ERRORS = ("EnvError", "TimeoutError", "Cancelled")
_KEPT_AS_INFO = ("request_rewrites", "response_rewrites", "extra_usage")
_TRUNCATING_STOPS = TRUNCATING_STOPS | {"max_turn_tokens"}
_TIMED_OUT = {"scoring_timeout": "scoring", "finalize_timeout": "finalize"}


class _SkimmedNode(TypedDict, total=False):
    sampled: Any
    finish_reason: Any


class _Node(_SkimmedNode, total=False):
    """Without the token arrays, which are most of a training run's bytes."""

    parent: Any
    message: Any
    timestamp: Any
    semantic_parents: Any
    usage: Any


class _SkimmedAgent(TypedDict, total=False):
    name: Any


class _Result(TypedDict, total=False):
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


class _SkimmedTrace(_Result, total=False):
    agent: _SkimmedAgent | str | None
    nodes: list[_SkimmedNode]


class _SkimmedRecord(_SkimmedTrace, total=False):
    traces: list[_SkimmedTrace]


class _Trace(_Result, total=False):
    agent: Any
    nodes: list[_Node]
    id: Any
    task: Any
    tools: Any


class _Record(_Trace, total=False):
    traces: list[_Trace]


_records = msgspec.json.Decoder(_Record)
_skimmed_records = msgspec.json.Decoder(_SkimmedRecord)


def parse(line: bytes) -> Json:
    return load(line, _records)


def skim(line: bytes) -> Json:
    return load(line, _skimmed_records)


def is_ok(flag: Any, errors: object) -> bool:
    """Early generations have no flag, and keep errors only where the last attempt failed."""
    return not errors if flag is None else bool(flag)


def trace_errors(errors: list[Any], ok: bool) -> tuple[list[Any], list[Any]]:
    """Those of earlier attempts, and its own. A rollout ends at its first error."""
    return (errors, []) if ok else (errors[:-1], errors[-1:])


def episode_errors(errors: list[Any], ok: bool, trace_failed: bool) -> tuple[list[Any], list[Any]]:
    is_its_own = not trace_failed or (errors and error_of(errors[-1]).type in _ENV_ERRORS)
    return trace_errors(errors, ok or not is_its_own)


def traces_of(record: Json) -> list[Json]:
    return as_dicts(record["traces"]) if record.get("traces") is not None else [record]


def _data(task: Any) -> Json:
    task = as_dict(task)
    return as_dict(task["data"]) if "data" in task and "type" in task else task


def task_data(record: Json) -> Json:
    return _data(record.get("task") or next(iter(traces_of(record)), {}).get("task"))


def saved_id(record: Json) -> str | None:
    return max((as_text(trace.get("id")) for trace in traces_of(record)), default=None)


def agent_name(trace: Json) -> str:
    agent = trace.get("agent")
    return as_text(agent if type(agent) is str else as_dict(agent).get("name")) or "agent"


def agent_secrets(record: Json) -> list[str]:
    return [secret for trace in traces_of(record) for secret in secrets_in(trace.get("agent"))]


def trace_messages(record: Json) -> list[TraceMessages]:
    return [_trace_messages(trace, index) for index, trace in enumerate(traces_of(record))]


def _is_trainable(trace: Json) -> bool:
    return as_dict(trace.get("agent")).get("trainable") is not False


def _trace_messages(trace: Json, index: int) -> TraceMessages:
    base, echoes, nodes = index * NUMBERS_PER_TRACE, Echoes(), as_dicts(trace.get("nodes"))
    found = TraceMessages(agent_name(trace), [], _is_trainable(trace))
    for position, node in enumerate(nodes):
        message, is_reply = chat_message(node.get("message")), bool(node.get("sampled"))
        parent = as_int(node.get("parent"))
        if position and parent != position - 1:
            found.is_one_thread = False
        if not echoes.add(position, parent, message, is_reply=is_reply):
            found.messages.append((base + position, message, is_reply))
    for position, saved in enumerate(trace.get("pending", ()), len(nodes)):
        found.messages.append((base + position, chat_message(saved), False))
    return found


def _in_order(traces: list[Json]) -> list[tuple[float | None, int]]:
    """Each one's start, and its index. They are saved in the order that they ended."""
    starts = [as_float(as_dict(trace.get("timing")).get("start")) for trace in traces]
    return sorted(zip(starts, range(len(traces)), strict=True), key=lambda each: each[0] or 0)


def _episode_errors(record: Json) -> list[Any]:
    return as_list(record.get("errors")) if record.get("traces") is not None else []


def measure(record: Json) -> MeasurementSheet:
    """What its events would give, in a third of the time."""
    sheet, traces = MeasurementSheet(), traces_of(record)
    if errors := _episode_errors(record):
        sheet.add_errors(map(error_of, errors))
    for index in [index for _, index in _in_order(traces)] if traces[1:] else range(len(traces)):
        trace = traces[index]
        sheet.add_trace(index, agent_name(trace), None if "pending" in trace else outcome_of(trace))
        if errors := as_list(trace.get("errors")):
            sheet.add_errors(map(error_of, errors))
        for call in as_dicts(trace.get("calls")):
            if error := call.get("error"):
                sheet.add_failed_call(error_of(error), usage_of(call.get("usage")))
            elif times := as_dict(call.get("time")):
                sheet.add_latency(moment(times.get("start")), moment(times.get("end")))
    return sheet


def events(record: Json, episode: int, config: SavedConfig) -> Iterator[ev.Event]:
    traces, task = traces_of(record), task_data(record)
    order = _in_order(traces)
    start = min((start for start, _ in order if start), default=UNTIMED)
    yield ev.AttemptStarted(episode, start, task, as_text(as_dict(record.get("task")).get("key")))
    outcomes, errors = [outcome_of(trace) for trace in traces], _episode_errors(record)
    # By verifiers' own account, which decides whose errors those are.
    has_error = not all(is_ok(trace.get("ok"), trace.get("errors")) for trace in traces)
    ok = is_ok(record.get("ok"), errors or has_error)
    earlier, own = episode_errors(errors, ok, has_error)
    ok = ok and (has_error or all(outcome.ok for outcome in outcomes))
    yield from _lost_attempts(earlier, episode, start, None)
    for began, index in order:
        trace = traces[index]
        yield from _opening(trace, (episode, moment(began), index), task, config)
        yield from message_events(trace, episode, index)
        yield from call_events(trace, episode, index, agent_config(trace))
        if "pending" not in trace:
            yield ev.TraceFinished(episode, ended_at(trace), index, outcomes[index])
    if not any("pending" in trace for trace in traces):
        causes: list[Error] = [*map(error_of, own), *(e for o in outcomes for e in o.errors)]
        end = max((ended_at(trace) for trace in traces), default=UNTIMED)
        cause = None if ok else next(iter(causes), None)
        yield ev.AttemptFinished(episode, end, ok, causes[: len(own)], cause)


def agent_config(trace: Json) -> Json:
    agent = as_dict(trace.get("agent"))
    config = as_dict(agent.get("config")) or agent
    call = next(iter(as_dicts(trace.get("calls"))), {})
    return {"model": call.get("model"), "sampling": flat_sampling(call.get("sampling")), **config}


def _opening(
    trace: Json, at: tuple[int, float, int], task: Json, config: SavedConfig
) -> Iterator[ev.Event]:
    name, own_task, own = agent_name(trace), _data(trace.get("task")), agent_config(trace)
    route = as_text(next(iter(as_dicts(trace.get("calls"))), {}).get("endpoint"))
    spec = config.spec(name, own, route) if own.get("model") else config.run_spec()
    other_task = own_task if own_task and own_task != task else None
    yield ev.TraceStarted(
        *at,
        id=as_text(trace.get("id")),
        agent=name,
        trainable=_is_trainable(trace),
        task=other_task,
        spec=spec,
    )
    errors = as_list(trace.get("errors"))
    earlier, _ = trace_errors(errors, is_ok(trace.get("ok"), errors))
    yield from _lost_attempts(earlier, *at)
    if spec.compacts:
        yield ev.CompactionArmed(*at, policy_of(as_dict(own.get("harness"))))


def policy_of(harness: Json) -> CompactionPolicy:
    settings = as_dict(harness.get("compaction")) or harness
    threshold = as_int(settings.get("summarize_at_tokens"))
    return CompactionPolicy(threshold, as_int(settings.get("max_attempts")) or 0)


def _lost_attempts(
    errors: list[Any], episode: int, time: float, trace: int | None
) -> Iterator[ev.Event]:
    level: ev.RetryLevel = "episode" if trace is None else "agent"
    rule = "inferred: the record lists this error, and went on after it"
    for count, error in enumerate(map(error_of, errors), 1):
        yield ev.RetryDecided(
            episode,
            time,
            level=level,
            cause=error,
            rule=rule,
            number=count,
            budget=None,
            wait=UNTIMED,
            trace=trace,
            is_lost=True,
        )


def spans_of(trace: Json) -> dict[str, tuple[float, float | None]]:
    """When each phase that was reached began, and when it ended if it has."""
    timing, spans = as_dict(trace.get("timing")), {}
    for name in PHASES:
        span = timing.get(name) or (timing.get("generation") if name == "agent" else None)
        if type(span) is dict and (start := as_float(span.get("start"))):
            spans[name] = start, as_float(span.get("end")) or None
    return spans


def ended_at(trace: Json) -> float:
    return max((end for _, end in spans_of(trace).values() if end), default=UNTIMED)


def outcome_of(trace: Json) -> Outcome:
    errors, calls = as_list(trace.get("errors")), as_dicts(trace.get("calls"))
    ok, stop = is_ok(trace.get("ok"), errors), as_text(trace.get("stop_condition"))
    replies = [call for call in calls if not call.get("error")]
    replies = replies or [node for node in as_dicts(trace.get("nodes")) if node.get("sampled")]
    rewards, info = as_dict(trace.get("rewards")), as_dict(trace.get("info"))
    own = [error_of(error) for error in trace_errors(errors, ok)[1]]
    truncated = is_truncated(stop, replies[-1].get("finish_reason") if replies else None)
    is_skipped, is_dropped = bool(info.get("scoring_skipped")), trace.get("dropped") is not None
    failure = None
    if ok and not is_dropped:
        failure = passed_over_failure(
            stop,
            rewards,
            has_reply=bool(replies),
            first_error=calls[0].get("error") if calls else None,
            is_skipped=is_skipped,
        )
    if failure:
        ok, own = False, [failure]
    if failure or is_dropped:
        # It has no reward, so its scores are kept only to be read.
        info, rewards = info | ({"rewards": rewards} if rewards else {}), {}
    if is_dropped:
        stop = f"{DROPPED}: {as_text(trace['dropped'])}"
    return Outcome(
        ok=ok,
        stop=stop or None,
        truncated=truncated,
        errors=own,
        rewards={name: reward_of(saved) for name, saved in rewards.items()},
        metrics={name: as_float(value) for name, value in as_dict(trace.get("metrics")).items()},
        info=info | {key: trace[key] for key in _KEPT_AS_INFO if trace.get(key)},
        phases={name: end - start for name, (start, end) in spans_of(trace).items() if end},
        total=None if failure or is_dropped else saved_total(rewards, is_skipped=is_skipped),
    )


def is_truncated(stop: str, last_finish_reason: Any) -> bool:
    return as_text(last_finish_reason) in CUT_OFF_FINISHES or stop in _TRUNCATING_STOPS


def reward_of(saved: Any) -> Reward | None:
    if type(saved) is not dict:
        return None if (score := as_float(saved)) is None else Reward(score)
    score, weight = as_float(saved.get("score")), as_float(saved.get("weight", 1.0))
    return None if score is None or weight is None else Reward(score, weight)


def saved_total(rewards: Json | None, *, is_skipped: bool) -> float | None:
    """As verifiers sums it: a part that wasn't scored is left out, and one NaN spoils all.
    An env skips scoring to give a trace 0, as for one that was cut off."""
    total = 0.0 if is_skipped else None
    for saved in rewards.values() if rewards else ():
        if part := reward_of(saved):
            total = (total or 0.0) + part.score * part.weight
        elif saved is not None:
            return None
    return as_float(total)


def passed_over_failure(
    stop: str, rewards: Json, *, has_reply: bool, first_error: Any, is_skipped: bool
) -> Error | None:
    """Why a trace that verifiers calls `ok` has no result. `first_error` is its first call's, as
    it was saved."""
    if not has_reply and stop in EARLY_TIMEOUTS:
        return Error("TimeoutError", f"the model never replied: it stopped on {stop}")
    # One with no status was cut off by the harness, for reasons of its own.
    if not has_reply and first_error and (refusal := error_of(first_error)).status_code:
        refusal.message = f"the model never replied: {refusal.message}"
        return refusal
    # A reward that is due is saved as null until it has been scored.
    if stop in _TIMED_OUT and not is_skipped and (not rewards or None in rewards.values()):
        return Error("TimeoutError", f"{_TIMED_OUT[stop]} timed out, so it has no reward")
    return None
