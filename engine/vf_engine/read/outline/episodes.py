"""An episode as attempts, and each attempt as traces. A part is worked out when it is asked for."""

from collections.abc import Iterator

from msgspec import Struct

from vf_engine.events.messages import Message, text_of
from vf_engine.events.records import AgentSpec, Error, SamplingKey
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.outline.threads import CallNode, InputNode, ThreadNode, call_nodes
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedAttempt, RecordedTrace
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.stops import explain_stop
from vf_engine.read.store.task_data import own_fields


class Conversation(Struct):
    """A trace as one list of messages, as its agent last saw it."""

    messages: list[Message]
    tools: list[Json] | None
    other_messages: list[Message]
    """The rest: those of sub-agents, of other branches, and from before a compaction."""


class TraceNode(Struct):
    """One agent's work: its settings, its thread, what was left unsent, and how it ended."""

    detail: EpisodeDetail
    trace: RecordedTrace
    spec: AgentSpec

    @property
    def sent_sampling(self) -> list[SamplingKey]:
        return [key for key in self.spec.sampling if key.value is not None]

    @property
    def tool_schemas(self) -> list[Json]:
        """Those of the first request that offered any."""
        offers = (request.settings.get("tools") for request in self.trace.requests)
        return next(filter(None, offers), [])

    @property
    def root(self) -> ThreadNode:
        return ThreadNode(self.detail, self.trace.root)

    @property
    def unsent(self) -> list[InputNode]:
        return [InputNode(number, self.detail.messages[number]) for number in self.trace.unsent]

    @property
    def stop_explained(self) -> str:
        return explain_stop(self.trace, self.spec)

    def calls(self) -> Iterator[CallNode]:
        """Of every thread, in the order that they were made."""
        for request in self.trace.requests:
            yield from call_nodes(self.detail, request)

    def conversation(self) -> Conversation:
        trace, messages = self.trace, self.detail.messages
        turns = [r for r in trace.root.requests if r.event.purpose == "turn" and r.has_prompt]
        numbers, tools = list(trace.unsent), None
        if turns:
            last = turns[-1]
            numbers, tools = list(trace.root.sent(last)), last.settings.get("tools")
            if last.result and last.result.reply is not None:
                numbers += [last.result.reply, *(use.end.result for use in last.tools if use.end)]
            # What the env said last, which no request carried. Earlier ones are of other branches.
            newest = max(numbers, default=-1)
            numbers += [number for number in trace.unsent if number > newest]
        others = set(trace.unsent)
        for request in trace.requests:
            others.update(request.inputs, request.outputs)
        return Conversation(
            messages=[messages[number] for number in numbers],
            tools=tools,
            other_messages=[messages[number] for number in sorted(others.difference(numbers))],
        )


class AttemptNode(Struct):
    attempt: RecordedAttempt
    traces: list[TraceNode]
    errors: list[Error]
    """The env's own, as against those of a trace."""


class Outline(Struct):
    """An episode: its attempts, then its retries, then its task."""

    store: RunStore
    row: Row
    detail: EpisodeDetail

    @property
    def attempts(self) -> list[AttemptNode]:
        return [
            AttemptNode(
                attempt,
                traces=[self.trace_node(trace) for trace in attempt.traces],
                errors=attempt.end.errors if attempt.end else [],
            )
            for attempt in self.detail.attempts
        ]

    @property
    def final_traces(self) -> list[TraceNode]:
        """The one that counts, and then the others of its attempt that were not abandoned."""
        if (main := self.detail.main_trace) is None:
            return []
        others = [t for t in main.attempt.traces if t is not main and not t.is_abandoned]
        return [self.trace_node(trace) for trace in (main, *others)]

    @property
    def task(self) -> Json | None:
        return self.detail.attempts[-1].start.task if self.detail.attempts else None

    def trace_node(self, trace: RecordedTrace) -> TraceNode:
        return TraceNode(self.detail, trace, self.store.spec_of(trace))

    def without_prompts(self, task: Json) -> Json:
        """A task's own data, less its prompts where the transcript has them as they are."""
        data = own_fields(task)
        said = {message.text for message in self.detail.messages.values()}
        for key in ("prompt", "system_prompt"):
            value = data.get(key)
            is_chat = isinstance(value, list)
            texts = [text_of(chat_message(each)) for each in data[key]] if is_chat else [value]
            if all(isinstance(text, str) and text in said for text in texts):
                data.pop(key, None)
        return data
