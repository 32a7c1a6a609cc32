"""Giving observed traces the events that a trace of our own would have had."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.events.sampling import as_sent
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.graph import Graph, Step
from vf_engine.read.store.threads import Strand, Threads

DAMAGE = (ValueError, LookupError, RecursionError, StopIteration)
"""What a damaged event raises, or a later one that refers to it."""
DAMAGED = "Part of this episode's record is damaged."
_NOT_USED = "the harness did not go on from it"


def fold_episode(number: int, events: Iterable[ev.Event]) -> EpisodeDetail:
    detail = EpisodeDetail(number)
    graphs: dict[int | None, Graph] = {}
    for event in events:
        try:
            if isinstance(event, ev.TraceStarted) and event.spec:
                graphs[event.trace] = Graph(event)
            graph = graphs.get(getattr(event, "trace", None)) if graphs else None
            if graph is None or not graph.take(event):
                detail.apply(event)
        except DAMAGE:
            detail.problem = DAMAGED
    for graph in graphs.values():
        try:
            for event in _Weaver(graph).events():
                detail.apply(event)
            first = next(iter(graph.steps.values()), None)
            if first and first.event.wire and graph.start.spec:
                spec = as_sent(graph.start.spec, first.settings, first.event.wire)
                detail.traces[graph.start.trace].start = replace(graph.start, spec=spec)
        except DAMAGE:
            detail.problem = DAMAGED
    detail.retries.sort(key=lambda retry: retry.time)
    return detail


class _Weaver:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._threads = Threads(graph)
        self._children: dict[int | None, int] = {}
        for message in graph.messages.values():
            self._children.setdefault(message.parent, message.number)

    def _at(self, time: float) -> tuple[int, float, int]:
        return self._graph.start.episode, time, self._graph.start.trace

    def events(self) -> Iterator[ev.Event]:
        return self._strand(self._threads.root)

    def _strand(self, strand: Strand) -> Iterator[ev.Event]:
        graph, summaries, thread = self._graph, self._threads.summaries, strand.number
        previous: Step | None = None
        for step, following in zip(strand.steps, [*strand.steps[1:], None], strict=False):
            event, is_summary = step.event, step in summaries
            at = self._at(event.time)
            if is_summary and (previous not in summaries or summaries[previous]):
                trigger: ev.Trigger = "declared" if graph.has_links else "inferred"
                yield ev.CompactionStarted(*at, trigger, _prompt_tokens(step), thread)
            _, added = graph.parted(previous.tip if previous else None, step.tip)
            kept = graph.depths[step.tip] - len(added)
            yield ev.RequestPrepared(
                *at,
                event.request,
                [(0, kept), *added] if kept else [*added],
                None,
                step.settings,
                thread,
                "summary" if is_summary else "turn",
                event.wire,
            )
            yield from step.calls
            if is_summary:
                yield from self._verdict(step, following, thread)
            if not is_summary or step in self._threads.called_by:
                yield from self._tools(step, following, thread)
            previous = step

    def _verdict(self, step: Step, following: Step | None, thread: int) -> Iterator[ev.Event]:
        graph, resumed = self._graph, self._threads.summaries[step]
        at = self._at(step.result.time if step.result else step.event.time)
        if resumed is None:
            if following or graph.end:
                yield ev.SummaryJudged(*at, step.event.request, self._flaw(step), thread)
            return
        yield ev.SummaryJudged(*at, step.event.request, None, thread)
        dropped, added = graph.parted(step.tip, resumed.tip)
        # The instruction to summarise was never part of the conversation.
        dropped = [n for n in dropped if n != step.tip or graph.message(n)["role"] != "user"]
        summary = added[-1] if added else -1
        yield ev.CompactionFinished(*at, dropped, summary, _prompt_tokens(resumed), thread)

    def _flaw(self, step: Step) -> str:
        if step.result is None or step.reply is None:
            return "the call failed"
        reply = self._graph.message(step.reply)
        if reply.get("tool_calls"):
            return f"{_NOT_USED} (it called a tool)"
        if step.result.finish_reason == "length":
            return f"{_NOT_USED} (it was cut off)"
        return _NOT_USED if text_of(reply).strip() else f"{_NOT_USED} (it was empty)"

    def _tools(self, step: Step, following: Step | None, thread: int) -> Iterator[ev.Event]:
        """A tool's own times aren't seen, so each gets the whole gap between the two calls."""
        graph = self._graph
        calls = [] if step.reply is None else tool_calls_of(graph.message(step.reply))
        subagents = self._threads.called_by.get(step, [])
        uses = [(call.id, call.name) for call in calls] or [("", "sub-agent")] * bool(subagents)
        results = self._results(step, following) if calls else []
        named = {graph.message(number).get("tool_call_id"): number for number in results}
        ids = {call.id for call in calls}
        unnamed = [n for n in results if graph.message(n).get("tool_call_id") not in ids]
        began = self._at(step.result.time if step.result else step.event.time)
        for position, (call_id, name) in enumerate(uses):
            yield ev.ToolStarted(*began, call_id, name, thread)
            for strand in subagents if position == 0 else ():
                yield from self._subagent(strand, thread, has_returned=bool(results))
            if len(ids) < len(calls):
                result = results[position] if position < len(results) else None
            else:
                result = named.get(call_id, unnamed[0] if unnamed else None)
                unnamed = [number for number in unnamed if number != result]
            if result is not None:
                time = following.event.time if following else graph.messages[result].time
                yield ev.ToolFinished(*self._at(time), call_id, result, None, thread)

    def _results(self, step: Step, following: Step | None) -> list[int]:
        graph = self._graph
        after: list[int] = []
        number = step.reply
        while (number := self._children.get(number)) is not None and self._is_input(number):
            after.append(number)
        if not after and following:
            # The harness sent back a changed copy of the reply.
            _, added = graph.parted(step.tip, following.tip)
            after = [*takewhile(self._is_input, reversed(added))][::-1]
        return [number for number in after if graph.message(number)["role"] == "tool"]

    def _is_input(self, number: int) -> bool:
        return bool(self._graph.message(number)["role"] != "assistant")

    def _subagent(self, strand: Strand, parent: int, has_returned: bool) -> Iterator[ev.Event]:
        first, last = strand.steps[0], strand.steps[-1]
        yield ev.SubagentStarted(
            *self._at(first.event.time), strand.number, parent, strand.inferred
        )
        yield from self._strand(strand)
        if has_returned or self._graph.end:
            ends = [event for event in last.calls if isinstance(event, ev.CallFinished)]
            time, error = (ends[-1].time, ends[-1].error) if ends else (last.event.time, None)
            yield ev.SubagentFinished(*self._at(time), strand.number, error)


def _prompt_tokens(step: Step) -> int | None:
    return step.result.usage.input_tokens if step.result and step.result.usage else None
