"""An episode's messages, without its requests: all that reading a whole run's content needs."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from vf_engine.events import types as ev
from vf_engine.events.records import Error, known
from vf_engine.jsonio import Json
from vf_engine.read.store.echoes import Echoes
from vf_engine.read.store.rows import Row

NumberedMessage = tuple[int, Json, bool]
"""Its number among the episode's events, the message, and whether the model wrote it. A prompt
may hold examples of replies, which the model didn't."""


class ToolOutcome(NamedTuple):
    name: str
    error: Error | None = None
    seconds: float | None = None


class TraceMessages(Struct, gc=False):
    agent: str
    messages: list[NumberedMessage]
    """Each once: a harness's copy of a message is left out."""
    trainable: bool = True
    is_abandoned: bool = False
    tools: list[ToolOutcome] | None = None
    """None where the messages are all that is known of its tools."""
    is_one_thread: bool = True
    """Each reply is then a turn, as against a summary or a sub-agent's."""


class Transcript(Struct, gc=False):
    row: Row
    traces: list[TraceMessages]
    """Of every attempt."""

    @property
    def counted_traces(self) -> list[TraceMessages]:
        """Those that the episode's reward is for, as against a judge's or a retried one."""
        final = [trace for trace in self.traces if not trace.is_abandoned]
        return [trace for trace in final if trace.trainable] or final


def traces_from_events(events: Iterable[ev.Event]) -> list[TraceMessages]:
    traces: dict[int, TraceMessages] = {}
    observed: dict[int, Echoes] = {}
    added: list[ev.MessageAdded] = []
    replies: set[int | None] = set()
    tools: dict[tuple[int, int], ev.ToolStarted] = {}
    branched: set[int] = set()
    attempt: list[TraceMessages] = []
    result: list[TraceMessages] | None = None
    for event in events:
        if type(event) is ev.MessageAdded:
            added.append(event)
        elif type(event) is ev.CallFinished:
            replies.add(event.reply)
        elif type(event) is ev.TraceStarted:
            trace = traces[event.trace] = TraceMessages(event.agent, [], event.trainable)
            replaced = None if event.replaces is None else traces.get(event.replaces)
            attempt[:] = [*(each for each in attempt if each is not replaced), trace]
            if event.spec:
                observed[event.trace] = Echoes()
        elif type(event) is ev.ToolStarted:
            tools[event.trace, event.thread] = event
        elif type(event) is ev.ToolFinished and event.trace in traces:
            if start := tools.pop((event.trace, event.thread), None):
                trace = traces[event.trace]
                trace.tools = trace.tools or []
                seconds = known(event.time - start.time)
                trace.tools.append(ToolOutcome(start.name, event.error, seconds))
        elif isinstance(event, ev.SubagentStarted | ev.CompactionStarted):
            branched.add(event.trace)
        elif type(event) is ev.AttemptStarted:
            attempt = []
        elif type(event) is ev.EpisodeFinished and event.status != "cancelled":
            result = attempt
    for each in added:
        is_reply, echoes = each.number in replies, observed.get(each.trace)
        is_echo = echoes and echoes.add(each.number, each.parent, each.message, is_reply=is_reply)
        if each.trace in traces and not is_echo:
            messages = traces[each.trace].messages
            if echoes and messages and each.parent != messages[-1][0]:
                branched.add(each.trace)
            messages.append((each.number, each.message, is_reply))
    final = set(map(id, attempt if result is None else result))
    for number, trace in traces.items():
        trace.is_abandoned, trace.is_one_thread = id(trace) not in final, number not in branched
    return list(traces.values())
