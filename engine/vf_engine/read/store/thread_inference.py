"""Loading an episode that another program played, with its threads inferred.

Of an observed trace only the messages and requests are known. It is given the events that a trace
of our own would have had: threads, tool calls and compactions.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.events.sampling import as_sent
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.threads import (
    InferredThread,
    MessageGraph,
    ObservedRequest,
    ThreadInference,
)

DAMAGE = (ValueError, LookupError, RecursionError, StopIteration)
"""What a damaged event raises, or a later one that refers to it."""
DAMAGED = "Part of this episode's record is damaged."
_NOT_USED = "the harness did not go on from it"


def load_episode(number: int, events: Iterable[ev.Event]) -> EpisodeDetail:
    detail = EpisodeDetail(number)
    graphs: dict[int | None, MessageGraph] = {}
    for event in events:
        try:
            if isinstance(event, ev.TraceStarted) and event.spec and not event.has_threads:
                graphs[event.trace] = MessageGraph(event)
            elif isinstance(event, ev.EpisodeReopened):
                for reopened in graphs.values():
                    reopened.end = None
            graph = graphs.get(getattr(event, "trace", None)) if graphs else None
            if graph is None or not graph.take(event):
                detail.apply(event)
        except DAMAGE:
            detail.problem = DAMAGED
    for graph in graphs.values():
        try:
            for event in _InferredEvents(graph).events():
                detail.apply(event)
            first = next(iter(graph.requests.values()), None)
            if first and first.event.wire and graph.start.spec:
                spec = as_sent(graph.start.spec, first.settings, first.event.wire)
                detail.traces[graph.start.trace].start = replace(graph.start, spec=spec)
        except DAMAGE:
            detail.problem = DAMAGED
    detail.retries.sort(key=lambda retry: retry.time)
    return detail


class _InferredEvents:
    """The inferred events of one trace, a thread at a time."""

    def __init__(self, graph: MessageGraph) -> None:
        self._graph = graph
        self._threads = ThreadInference(graph)
        self._children: dict[int | None, int] = {}
        for message in graph.messages.values():
            self._children.setdefault(message.parent, message.number)

    def _at(self, time: float) -> tuple[int, float, int]:
        return self._graph.start.episode, time, self._graph.start.trace

    def events(self) -> Iterator[ev.Event]:
        return self._thread_events(self._threads.root)

    def _thread_events(self, thread: InferredThread) -> Iterator[ev.Event]:
        graph, summaries, number = self._graph, self._threads.summaries, thread.number
        previous: ObservedRequest | None = None
        for request, following in zip(thread.requests, [*thread.requests[1:], None], strict=False):
            event, is_summary = request.event, request in summaries
            at = self._at(event.time)
            if is_summary and (previous not in summaries or summaries[previous]):
                trigger: ev.Trigger = "declared" if graph.has_links else "inferred"
                yield ev.CompactionStarted(*at, trigger, _prompt_tokens(request), number)
            _, added = graph.difference(previous.tip if previous else None, request.tip)
            kept = graph.depths[request.tip] - len(added)
            yield ev.RequestPrepared(
                *at,
                event.request,
                [(0, kept), *added] if kept else [*added],
                None,
                request.settings,
                number,
                "summary" if is_summary else "turn",
                event.wire,
            )
            yield from request.calls
            if is_summary:
                yield from self._verdict(request, following, number)
            if not is_summary or request in self._threads.called_by:
                yield from self._tools(request, following, number)
            previous = request

    def _verdict(
        self, request: ObservedRequest, following: ObservedRequest | None, thread: int
    ) -> Iterator[ev.Event]:
        graph, resumed = self._graph, self._threads.summaries[request]
        at = self._at(request.result.time if request.result else request.event.time)
        if resumed is None:
            if following or graph.end:
                yield ev.SummaryJudged(*at, request.event.request, self._flaw(request), thread)
            return
        yield ev.SummaryJudged(*at, request.event.request, None, thread)
        dropped, added = graph.difference(request.tip, resumed.tip)
        # The instruction to summarise was never part of the conversation.
        dropped = [n for n in dropped if n != request.tip or graph.message(n)["role"] != "user"]
        summary = added[-1] if added else -1
        yield ev.CompactionFinished(*at, dropped, summary, _prompt_tokens(resumed), thread)

    def _flaw(self, request: ObservedRequest) -> str:
        if request.result is None or request.reply is None:
            return "the call failed"
        reply = self._graph.message(request.reply)
        if reply.get("tool_calls"):
            return f"{_NOT_USED} (it called a tool)"
        if request.result.finish_reason == "length":
            return f"{_NOT_USED} (it was cut off)"
        return _NOT_USED if text_of(reply).strip() else f"{_NOT_USED} (it was empty)"

    def _tools(
        self, request: ObservedRequest, following: ObservedRequest | None, thread: int
    ) -> Iterator[ev.Event]:
        """A tool's own times aren't seen, so each gets the whole gap between the two calls."""
        graph = self._graph
        calls = [] if request.reply is None else tool_calls_of(graph.message(request.reply))
        subagents = self._threads.called_by.get(request, [])
        uses = [(call.id, call.name) for call in calls]
        if subagents and not uses:
            uses = [("", "sub-agent")]
        results = self._results(request, following) if calls else []
        named = {graph.message(number).get("tool_call_id"): number for number in results}
        ids = {call.id for call in calls}
        unnamed = [n for n in results if graph.message(n).get("tool_call_id") not in ids]
        began = self._at(request.result.time if request.result else request.event.time)
        for position, (call_id, name) in enumerate(uses):
            yield ev.ToolStarted(*began, call_id, name, thread)
            if position == 0:
                for subagent in subagents:
                    yield from self._subagent(subagent, thread, has_returned=bool(results))
            if len(ids) < len(calls):
                result = results[position] if position < len(results) else None
            else:
                result = named.get(call_id, unnamed[0] if unnamed else None)
                unnamed = [number for number in unnamed if number != result]
            if result is not None:
                time = following.event.time if following else graph.messages[result].time
                yield ev.ToolFinished(*self._at(time), call_id, result, None, thread)

    def _results(self, request: ObservedRequest, following: ObservedRequest | None) -> list[int]:
        graph = self._graph
        after: list[int] = []
        number = request.reply
        while (number := self._children.get(number)) is not None and self._is_input(number):
            after.append(number)
        if not after and following:
            # The harness sent back a changed copy of the reply.
            _, added = graph.difference(request.tip, following.tip)
            after = [*takewhile(self._is_input, reversed(added))][::-1]
        return [number for number in after if graph.message(number)["role"] == "tool"]

    def _is_input(self, number: int) -> bool:
        return bool(self._graph.message(number)["role"] != "assistant")

    def _subagent(
        self, thread: InferredThread, parent: int, has_returned: bool
    ) -> Iterator[ev.Event]:
        first, last = thread.requests[0], thread.requests[-1]
        yield ev.SubagentStarted(
            *self._at(first.event.time), thread.number, parent, thread.inferred
        )
        yield from self._thread_events(thread)
        if has_returned or self._graph.end:
            ends = [event for event in last.calls if isinstance(event, ev.CallFinished)]
            time, error = (ends[-1].time, ends[-1].error) if ends else (last.event.time, None)
            yield ev.SubagentFinished(*self._at(time), thread.number, error)


def _prompt_tokens(request: ObservedRequest) -> int | None:
    return request.result.usage.input_tokens if request.result and request.result.usage else None
