"""The messages and calls of a saved v1 trace, as events."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events import types as ev
from vf_engine.events.records import UNTIMED, Link
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.config import flat_sampling
from vf_engine.read.formats.saved.messages import chat_message, chat_tools
from vf_engine.read.formats.saved.records import error_of, moment, usage_of

NUMBERS_PER_TRACE = 10**7
_RULE = "inferred: a call failed, and another followed it"


@dataclass
class _SavedRequest:
    calls: list[Json] = field(default_factory=list)
    node: int | None = None


def parent_of(nodes: list[Json], position: int) -> int | None:
    parent = as_int(nodes[position].get("parent"))
    return parent if parent is not None and 0 <= parent < position else None


def _pending_parent(nodes: list[Json], pending: list[Json]) -> int | None:
    """A preview doesn't say where it goes. A result names its call; else the last reply's tool
    calls are still out, and it opens a conversation of its own, or they aren't, and it follows."""
    call_id = pending[0].get("tool_call_id")
    for position in reversed(range(len(nodes))):
        calls = as_dicts(as_dict(nodes[position].get("message")).get("tool_calls"))
        if not call_id:
            return None if calls or pending[0].get("role") == "system" else position
        if any(call.get("id") == call_id for call in calls):
            return position
    return None


def message_events(trace: Json, episode: int, index: int) -> Iterator[ev.Event]:
    base, nodes = index * NUMBERS_PER_TRACE, as_dicts(trace.get("nodes"))
    saved = [(node.get("message"), parent_of(nodes, n)) for n, node in enumerate(nodes)]
    if pending := trace.get("pending"):
        saved.append((pending[0], _pending_parent(nodes, pending)))
        saved += [(message, len(nodes) + n) for n, message in enumerate(pending[1:])]
    for position, (message, parent) in enumerate(saved):
        before = None if parent is None else base + parent
        yield ev.MessageAdded(
            episode, UNTIMED, index, base + position, chat_message(message), before
        )


def _requests(trace: Json, nodes: list[Json]) -> list[_SavedRequest]:
    """A call that failed names no node, so it counts as a try at the request that came next."""
    requests: list[_SavedRequest] = []
    unanswered: dict[str, _SavedRequest] = {}
    for call in as_dicts(trace.get("calls")):
        key = as_text(as_dict(call.get("acp")).get("request_id"))
        if (request := unanswered.pop(key, None)) is None:
            requests.append(request := _SavedRequest())
        request.calls.append(call)
        if (node := as_int(call.get("node"))) is not None and 0 <= node < len(nodes):
            request.node = node
        elif call.get("error"):
            unanswered[key] = request
    named = {request.node for request in requests}
    # The earliest generation has no calls, and keeps usage on its nodes.
    requests += [
        _SavedRequest([node], position)
        for position, node in enumerate(nodes)
        if node.get("sampled") and position not in named
    ]
    starts = [as_float(as_dict(request.calls[0].get("time")).get("start")) for request in requests]
    if all(starts):
        order = sorted(range(len(requests)), key=lambda position: starts[position] or 0)
        return [requests[position] for position in order]
    return sorted(requests, key=lambda r: len(nodes) if r.node is None else r.node)


def call_events(trace: Json, episode: int, index: int, config: Json) -> Iterator[ev.Event]:
    base, nodes = index * NUMBERS_PER_TRACE, as_dicts(trace.get("nodes"))
    requests = _requests(trace, nodes)
    # A call's record keeps only well-known keys; the agent's config has the others.
    settings = {"model": config.get("model"), **flat_sampling(config.get("sampling"))}
    if tools := chat_tools(trace.get("tools")):
        settings["tools"] = tools
    for position, request in enumerate(requests, base):
        first = request.calls[0]
        parent = None if request.node is None else parent_of(nodes, request.node)
        own = flat_sampling(first.get("sampling"))
        if first.get("model"):
            own["model"] = first["model"]
        began = moment(as_dict(first.get("time")).get("start"))
        tip = None if parent is None else base + parent
        yield ev.RequestObserved(episode, began, index, position, tip, settings | own)
        reply = None if request.node is None else base + request.node
        yield from _tries(request.calls, episode, index, position, reply)
    if pending := trace.get("pending"):
        at, position = (episode, trace["touched"], index), base + len(requests)
        yield ev.RequestObserved(*at, position, base + len(nodes) + len(pending) - 1, settings)
        yield ev.CallStarted(*at, position)
    made = {r.node: position for position, r in enumerate(requests, base) if r.node is not None}
    links = [
        Link(position, as_text(link.get("type")), made[link["node"]])
        for node, position in made.items()
        for link in as_dicts(nodes[node].get("semantic_parents"))
        if type(link.get("node")) is int and link["node"] in made
    ]
    if links:
        yield ev.RequestsLinked(episode, UNTIMED, index, links)


def _tries(
    calls: list[Json], episode: int, trace: int, request: int, reply: int | None
) -> Iterator[ev.Event]:
    error, ended = None, UNTIMED
    for count, call in enumerate(calls):
        times = as_dict(call.get("time"))
        began = moment(times.get("start"))
        if error:
            yield ev.RetryDecided(
                episode,
                ended,
                level="call",
                cause=error,
                rule=_RULE,
                number=count,
                budget=None,
                wait=began - ended,
                trace=trace,
                request=request,
            )
        error = error_of(call["error"]) if call.get("error") else None
        ended = moment(times.get("end"))
        yield ev.CallStarted(episode, began, trace, request)
        yield ev.CallFinished(
            episode,
            ended,
            trace,
            request,
            reply if call is calls[-1] else None,
            as_text(call.get("finish_reason")) or None,
            usage_of(call.get("usage")),
            error=error,
        )
