"""A row of verifiers 0.1: one rollout, as a prompt and a completion."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events import types as ev
from vf_engine.events.records import UNTIMED, Error, Outcome
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.parsing import cleaned, load
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.intake import EpisodeSummary, saved_row
from vf_engine.read.formats.saved.messages import SavedCalls, chat_message, chat_tools
from vf_engine.read.formats.saved.records import brief, moment, raised
from vf_engine.read.packing import stable_hash
from vf_engine.read.store.measurements import MeasurementSheet
from vf_engine.read.store.transcripts import NumberedMessage, TraceMessages
from vf_engine.redaction.settings import secrets_in

_STATUS = re.compile(r"Error code: (\d{3})\b")
"""As the openai client words it."""
_NAME = re.compile(r"[\w./@:+-]{1,64}")
"""`task` is usually its env's name, but some data sets keep the question there."""
_NOT_METRICS = {
    *("id", "example_id", "prompt", "completion", "answer", "task", "info", "reward", "error"),
    *("generation_ms", "scoring_ms", "total_ms", "timing", "metrics", "oai_tools", "tool_defs"),
    *("is_completed", "is_truncated", "stop_condition", "error_chain", "long_error_chain"),
}
_ABSENT = Raw(b"")


class _Turn(Struct, gc=False):
    role: Any = None
    tool_calls: SavedCalls = None


class _Timing(Struct, gc=False):
    start_time: Any = None
    total: float | None = None
    total_ms: float | None = None


class _Line(Struct, gc=False):
    reward: Any = _ABSENT
    example_id: Any = None
    id: Any = None
    prompt: Raw = _ABSENT
    completion: list[_Turn | str | None] | _Turn | str | None = None
    error: Any = None
    is_truncated: Any = None
    stop_condition: Any = None
    token_usage: Any = None
    timing: _Timing | None = None
    total_ms: float | None = None
    env_name: Any = None
    task: Any = None


_lines = msgspec.json.Decoder(_Line, strict=False)


def summarise(data: bytes | memoryview) -> EpisodeSummary:
    """Raises ValueError or RecursionError."""
    try:
        line = _lines.decode(data)
        if type(line.token_usage) is str or (
            type(line.completion) is str and line.completion.startswith("[{")
        ):
            raise ValueError
    except ValueError:
        line = _lines.decode(cleaned(bytes(data)))
    if line.reward is _ABSENT and line.completion is None:
        raise ValueError("it has no reward and no completion")
    row = saved_row()
    row.reward = as_float(line.reward)
    if type(line.completion) is list:
        turns = [turn for turn in line.completion if type(turn) is _Turn]
        row.tally.turns = [turn.role for turn in turns].count("assistant")
        row.may_call_tools = any(turn.tool_calls for turn in turns)
    elif line.completion:
        row.tally.turns = 1
    if type(usage := line.token_usage) is dict:
        row.tally.input_tokens = as_int(usage.get("input_tokens")) or 0
        row.tally.output_tokens = as_int(usage.get("output_tokens")) or 0
        row.tally.estimated = None in (usage.get("input_tokens"), usage.get("output_tokens"))
    elif row.tally.turns:
        row.tally.estimated = True
    if line.error:
        row.status, row.error = "failed", brief(_error(line.error))
    if line.stop_condition:
        row.stops = (as_text(line.stop_condition),)
    if line.is_truncated:
        row.truncated = True
    if timing := line.timing:
        row.started = as_float(timing.start_time) or None
        row.seconds = timing.total or (timing.total_ms / 1000 if timing.total_ms else None)
        row.finished = row.started + row.seconds if row.started and row.seconds else None
    elif line.total_ms:
        row.seconds = line.total_ms / 1000
    task = line.id if line.example_id is None else line.example_id
    if type(task) is not int:
        task = (
            (stable_hash(bytes(line.prompt)),) if task is None else as_text(task).removesuffix(".0")
        )
        task = int(task) if type(task) is str and task.isdecimal() else task
    env = as_text(line.env_name) if line.env_name else None
    is_named = type(line.task) is str and line.task != "default" and _NAME.fullmatch(line.task)
    label = line.task if is_named else None
    return EpisodeSummary(row, task, env, records_stops=line.is_truncated is not None, label=label)


def _error(saved: Any) -> Error:
    if type(saved) is dict:
        chain = as_text(saved.get("error_chain_repr") or saved.get("error_chain_str"))
        kind = as_text(saved.get("error") or saved.get("type")) or "Error"
        error = Error(kind, as_text(saved.get("message")) or chain)
    else:
        error = raised(as_text(saved))
    if status := _STATUS.search(as_text(saved)):
        error.status_code = int(status[1])
    return error


def parse(line: bytes) -> Json:
    return load(line)


def agent_secrets(record: Json) -> list[str]:
    return list(secrets_in(record.get("agent")))


def task_data(record: Json) -> Json:
    data: Json = {key: record[key] for key in ("prompt", "answer", "task", "info") if key in record}
    if type(info := data.get("info")) is dict:
        data["info"] = {key: value for key, value in info.items() if key != "oai_tools"}
    return data


def _conversation(record: Json) -> tuple[list[Any], list[Any]]:
    prompt, completion = (
        value if type(value) is list else [] if value is None else [value]
        for value in (record.get("prompt"), record.get("completion"))
    )
    # An env that adds a system prompt leaves the prompt's last message in its completion.
    opens_with_user = prompt and completion and as_dict(completion[0]).get("role") == "user"
    if opens_with_user and chat_message(completion[0]) == chat_message(prompt[-1]):
        return prompt, completion[1:]
    return prompt, completion


def trace_messages(record: Json) -> list[TraceMessages]:
    return [TraceMessages("agent", _messages(record))]


def _messages(record: Json) -> list[NumberedMessage]:
    prompt, completion = _conversation(record)
    messages = [(position, chat_message(saved), False) for position, saved in enumerate(prompt)]
    for position, saved in enumerate(completion, len(prompt)):
        message = chat_message(saved, "assistant")
        messages.append((position, message, message["role"] == "assistant"))
    return messages


def _call_spans(timing: Json) -> list[Json]:
    return as_dicts(as_dict(timing.get("model")).get("spans"))


def measure(line: bytes) -> MeasurementSheet:
    record, sheet = parse(line), MeasurementSheet()
    timing = as_dict(record.get("timing"))
    sheet.add_trace(0, "agent", _outcome(record, timing))
    for span in _call_spans(timing):
        sheet.add_latency(moment(span.get("start")), moment(span.get("end")))
    return sheet


def events(record: Json, episode: int, config: SavedConfig) -> Iterator[ev.Event]:
    timing = as_dict(record.get("timing"))
    start, spec = moment(timing.get("start_time")), config.run_spec()
    yield ev.AttemptStarted(episode, start, task_data(record), "")
    yield ev.TraceStarted(episode, start, trace=0, id="", agent="agent", trainable=True, spec=spec)
    yield from _turns(record, episode, config, _call_spans(timing))
    outcome = _outcome(record, timing)
    end = start + (as_float(timing.get("total")) or (as_float(timing.get("total_ms")) or 0) / 1000)
    yield ev.TraceFinished(episode, end, 0, outcome)
    yield ev.AttemptFinished(episode, end, outcome.ok, [], next(iter(outcome.errors), None))


def _turns(
    record: Json, episode: int, config: SavedConfig, spans: list[Json]
) -> Iterator[ev.Event]:
    info = as_dict(record.get("info"))
    tools = chat_tools(record.get("tool_defs") or record.get("oai_tools") or info.get("oai_tools"))
    settings = {"model": config.run_spec().model or None, **(config.sampling or {})}
    if tools:
        settings["tools"] = tools
    request = 0
    for position, message, is_reply in _messages(record):
        parent = position - 1 if position else None
        yield ev.MessageAdded(episode, UNTIMED, 0, position, message, parent)
        if is_reply:
            span = spans[request] if request < len(spans) else {}
            began = moment(span.get("start"))
            yield ev.RequestObserved(episode, began, 0, request, parent, settings)
            yield ev.CallStarted(episode, began, 0, request)
            yield ev.CallFinished(episode, moment(span.get("end")), 0, request, position)
            request += 1


def _outcome(record: Json, timing: Json) -> Outcome:
    """Weights were never saved, so a reward's parts can't be told from other metrics."""
    outcome = Outcome(
        not record.get("error"),
        as_text(record.get("stop_condition")) or None,
        bool(record.get("is_truncated")),
        total=as_float(record.get("reward")),
    )
    if not outcome.ok:
        outcome.errors = [_error(record["error"])]
    columns = {key: value for key, value in record.items() if key not in _NOT_METRICS}
    for name, value in (columns | as_dict(record.get("metrics"))).items():
        if value is None or isinstance(value, int | float):
            outcome.metrics[name] = as_float(value)
        else:
            outcome.info[name] = value
    for phase, name in (("setup", "setup"), ("agent", "generation"), ("scoring", "scoring")):
        if (seconds := as_float(as_dict(timing.get(name)).get("duration"))) is not None:
            outcome.phases[phase] = seconds
        elif ms := as_float(timing.get(f"{name}_ms", record.get(f"{name}_ms"))):
            outcome.phases[phase] = ms / 1000
    if not outcome.phases and (ms := as_float(timing.get("total_ms", record.get("total_ms")))):
        outcome.phases["total"] = ms / 1000
    return outcome
