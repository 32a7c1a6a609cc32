"""A tap's `traces.jsonl`, in the form that verifiers 0.4.0 reads.

It is made from the journal when the tap ends, since until then any episode may go on.
"""

from collections.abc import Iterator
from itertools import takewhile

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.events import types as ev
from vf_engine.events.folder import RunFolder
from vf_engine.events.journal import decode_event
from vf_engine.events.messages import Message, images_of, text_of
from vf_engine.events.records import Outcome
from vf_engine.events.rows import stamped
from vf_engine.events.sampling import sampling_keys
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import dialect_of
from vf_engine.llm.wire import image_part, text_part
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.threads import MessageGraph, ObservedRequest
from vf_engine.run.engines.base import CANCELLED, run_fields
from vf_engine.run.engines.native.trace_rows import WRITER, saved_finish_reason
from vf_engine.run.tap.prompts import SYSTEM_ROLES


def saved_rows(folder: RunFolder) -> Iterator[bytes]:
    """Raises OSError."""
    reader = JournalRun(folder)
    reader.catch_up()
    for row, lines in reader.lines(reader.store.rows):
        events = [*map(decode_event, lines)]
        if not events or type(first := events[0]) is not ev.AttemptStarted:
            continue
        # Only a tap that was killed leaves an episode open.
        finished = events[-1] if type(events[-1]) is ev.EpisodeFinished else None
        graphs: dict[int, MessageGraph] = {}
        for event in events:
            if type(event) is ev.TraceStarted:
                graphs[event.trace] = MessageGraph(event)
            elif isinstance(event, ev.TraceEvent | ev.RetryDecided) and event.trace is not None:
                graphs[event.trace].take(event)
        task = {"type": "Task", "data": _task_data(first.task), "key": first.key, "hash": first.key}
        record = {
            "id": row.id,
            **run_fields(reader.store.started),
            "task": task,
            "ok": row.status == "ok",
            "is_timeout": False,
            "errors": [] if row.status in ("ok", "failed") else [CANCELLED],
            "traces": [_trace(graph, task) for graph in graphs.values()],
        }
        yield jsonio.dumps(stamped(record, finished) if finished else record) + b"\n"


def _task_data(data: Json) -> Json:
    prompt = data["prompt"]
    return data if isinstance(prompt, str) else {**data, "prompt": [*map(_message, prompt)]}


def _trace(graph: MessageGraph, task: Json) -> Json:
    start, requests = graph.start, graph.requests.values()
    assert start.spec is not None
    outcome = graph.end.outcome if graph.end else Outcome(False, "cancelled")
    times = (added.time for added in graph.messages.values())
    ended = graph.end.time if graph.end else max(times, default=start.time)
    answered = [request for request in requests if request.result]
    replies = {request.reply for request in answered}
    # As in verifiers, a message joins once a call that carries it has succeeded.
    places: dict[int | None, int] = {}
    kept: set[int] = set()
    for request in answered:
        kept.update(takewhile(lambda n: n not in kept, graph.back_from(request.reply)))
    nodes: list[Json] = []
    for number in sorted(kept):
        added, places[number] = graph.messages[number], len(nodes)
        nodes.append(
            {
                "parent": places.get(added.parent),
                "message": _message(added.message),
                "sampled": number in replies,
                "timestamp": added.time,
            }
        )
    offers = (request.settings.get("tools") for request in requests)
    return {
        "version": 1,
        "id": start.id,
        "verifiers": WRITER,
        "task": task,
        "agent": {
            "config": {"model": start.spec.model},
            "name": start.agent,
            "trainable": start.trainable,
        },
        "tools": [*_tools(next(filter(None, offers), None))],
        "nodes": nodes,
        "calls": [call for request in requests for call in _calls(request, places)],
        "rewards": outcome.rewards,
        "is_completed": True,
        "ok": outcome.ok,
        "stop_condition": outcome.stop,
        "errors": outcome.errors,
        "timing": {"start": start.time, "agent": {"start": start.time, "end": ended}},
    }


def _message(wire: Json) -> Json:
    role, message = wire["role"], Message(wire)
    if role == "assistant":
        return {
            "role": role,
            "content": message.text or None,
            "reasoning_content": message.reasoning or None,
            "tool_calls": message.tool_calls or None,
        }
    content: object = text_of(wire)
    if images_of(wire):
        content = [
            image_part(part["image_url"]["url"])
            if "image_url" in part
            else text_part(text_of({"content": [part]}))
            for part in wire["content"]
        ]
    if role in ("tool", "function"):
        return {"role": "tool", "tool_call_id": wire.get("tool_call_id", ""), "content": content}
    return {"role": "system" if role in SYSTEM_ROLES else "user", "content": content}


def _tools(offered: object) -> Iterator[Json]:
    """Those that the program runs itself, in any dialect."""
    for tool in as_dicts(offered):
        tool = as_dict(tool.get("function")) or tool
        if name := as_text(tool.get("name")):
            parameters = as_dict(tool.get("parameters") or tool.get("input_schema"))
            description = as_text(tool.get("description"))
            yield {"name": name, "description": description, "parameters": parameters}


def _calls(request: ObservedRequest, places: dict[int | None, int]) -> Iterator[Json]:
    dialect = dialect_of(request.event.wire.url) if request.event.wire else None
    started = request.event.time
    for event in request.calls:
        if type(event) is ev.CallStarted:
            started = event.time
        elif type(event) is ev.CallFinished:
            record = {
                "node": None if event.error else places.get(event.reply),
                "model": as_text(request.settings.get("model")),
                "sampling": sampling_keys(request.settings),
                "endpoint": dialect and dialect.route,
                "finish_reason": saved_finish_reason(event.finish_reason),
                "usage": None if event.estimated else event.usage,
                "time": {"start": started, "end": event.time},
                "error": event.error,
            }
            yield {key: value for key, value in record.items() if value is not None}
