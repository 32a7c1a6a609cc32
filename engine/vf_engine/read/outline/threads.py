"""A thread as the conversation that a person reads: turns, with their inputs, calls and tools."""

from msgspec import Struct

from vf_engine.events.messages import Message
from vf_engine.events.records import Error
from vf_engine.read.store.echoes import is_echo
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import Compaction, RecordedCall, RecordedRequest, Thread, ToolUse


class InputNode(Struct):
    """A message that neither the model nor one of its tools wrote."""

    number: int
    message: Message
    is_from_hook: bool = False
    """`prepare_prompt` added or changed it."""


class ToolNode(Struct):
    """One use of a tool: the sub-agents that it started, and then its result."""

    use: ToolUse
    result: Message | None
    error: Error | None
    subagents: "list[ThreadNode]"


class CallNode(Struct):
    call: RecordedCall
    request: RecordedRequest
    reply: Message | None
    """After an error, the part that had arrived."""
    error: Error | None
    tools: list[ToolNode]

    @property
    def stand_in(self) -> str | None:
        """`replayed` or `typed`, where no model gave the reply in this run."""
        end = self.call.end
        return end.source if end and end.source != "live" else None

    @property
    def unusual_finish(self) -> str | None:
        reason = self.call.end.finish_reason if self.call.end else None
        return None if reason in ("stop", "tool_calls") else reason

    @property
    def remarks(self) -> list[str]:
        """Without the one that would repeat `unusual_finish`."""
        remarks = self.call.end.remarks if self.call.end else ()
        return [remark for remark in remarks if "finish reason" not in remark]

    @property
    def rejection(self) -> str | None:
        """Why its reply was not accepted as a summary."""
        verdict = self.request.verdict
        return verdict.rejection if verdict and self.call is self.request.calls[-1] else None


def call_nodes(detail: EpisodeDetail, request: RecordedRequest) -> list[CallNode]:
    """As they stand now. Only the last call can have led to tools."""
    nodes = []
    for call in request.calls:
        reply, end = detail.reply(call), call.end
        if reply and end and end.raw_arguments:
            reply = Message(reply.wire, end.raw_arguments)
        nodes.append(CallNode(call, request, reply, error=end.error if end else None, tools=[]))
    if nodes and request.tools:
        nodes[-1].tools = [_tool_node(detail, use) for use in request.tools]
    return nodes


def _tool_node(detail: EpisodeDetail, use: ToolUse) -> ToolNode:
    return ToolNode(
        use,
        result=detail.messages[use.end.result] if use.end else None,
        error=use.end.error if use.end else None,
        subagents=[ThreadNode(detail, thread) for thread in use.subagents],
    )


class TurnNode(Struct):
    """A turn or a summary: the compaction that it starts, its inputs, calls and tools."""

    detail: EpisodeDetail
    request: RecordedRequest
    inputs: list[InputNode]
    """Those that it is the first to carry."""

    @property
    def started_compaction(self) -> Compaction | None:
        """One that asked for no summary stands before the turn that followed it."""
        request = self.request
        if request.compaction:
            return request.compaction if request.ordinal == 1 else None
        ended = (each for each in request.thread.compactions if each.end and not each.requests)
        return next((each for each in ended if each.position == request.index), None)

    @property
    def calls(self) -> list[CallNode]:
        return call_nodes(self.detail, self.request)

    @property
    def tools(self) -> list[ToolNode]:
        """Those of its last call. They are here too, since a damaged journal may lack the call."""
        return [_tool_node(self.detail, use) for use in self.request.tools]


class ThreadNode:
    """It follows a thread that is still growing, and reads each request once."""

    def __init__(self, detail: EpisodeDetail, thread: Thread) -> None:
        self.thread = thread
        self._detail = detail
        self._turns: list[TurnNode] = []
        self._shown: set[int] = set()

    @property
    def turns(self) -> list[TurnNode]:
        for request in self.thread.requests[len(self._turns) :]:
            self._turns.append(TurnNode(self._detail, request, self._new_inputs(request)))
        return self._turns

    @property
    def settled_turns(self) -> int:
        """How many can no longer change, so that a renderer may keep what it made of them."""
        requests = self.thread.requests
        if not requests:
            return 0
        # A compaction changes when it ends, so its summaries settle only after that.
        compaction = requests[-1].compaction
        return (compaction.requests[0] if compaction else requests[-1]).index

    @property
    def last_reply(self) -> Message | None:
        requests = self.thread.requests
        return self._detail.last_reply(requests[-1]) if requests else None

    def _new_inputs(self, request: RecordedRequest) -> list[InputNode]:
        # Replies and tool results appear where they were made.
        if previous := request.previous:
            self._shown.update(previous.outputs)
        event, messages = request.event, self._detail.messages
        given = event.messages if event.unprepared is None else event.unprepared
        unchanged = {part for part in given if isinstance(part, int)}
        new = [part for part in event.messages if isinstance(part, int) and part not in self._shown]
        self._shown.update(new)
        if self.thread.trace.is_observed and any(messages[n].role == "assistant" for n in new):
            echoes = self._echoes(request, set(new))
            new = [number for number in new if number not in echoes]
        return [InputNode(n, messages[n], is_from_hook=n not in unchanged) for n in new]

    def _echoes(self, request: RecordedRequest, numbers: set[int]) -> set[int]:
        """A harness's copies of what the request before held at the same place, or got in reply."""
        if (previous := request.previous) is None:
            return set()
        messages = self._detail.messages
        before = self.thread.sent(previous)
        if previous.result and previous.result.reply is not None:
            before = [*before, previous.result.reply]
        return {
            new
            for new, old in zip(self.thread.sent(request), before, strict=False)
            if new in numbers and is_echo(messages[new].wire, messages[old].wire)
        }
