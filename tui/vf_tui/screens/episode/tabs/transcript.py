"""The Transcript tab: one thread's conversation, growing as it streams."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from vf_engine.events.messages import (
    WireToolCall,
    images_of,
    plain_text,
    reasoning_of,
    text_of,
    tool_calls_of,
)
from vf_engine.events.reasoning import split_reasoning
from vf_engine.events.types import CallFinished, RetryDecided
from vf_engine.read.store.episode import (
    Compaction,
    EpisodeDetail,
    RecordedCall,
    RecordedRequest,
    Thread,
    ToolUse,
)
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.stops import explain_stop
from vf_engine.read.store.transcript import Input, new_inputs
from vf_tui.render.blocks import Block, note, prose
from vf_tui.render.lines import Line, joined
from vf_tui.render.message_blocks import (
    content_block,
    is_long,
    message_block,
    reasoning_block,
    text_block,
    tool_call_block,
)
from vf_tui.render.numbers import compact, counted, duration, retry_count, score, usage_text
from vf_tui.screens.episode.places import Place, thread_mark

_LIVE_CHARS = 200_000
"""A reply that is still streaming is cut anew at each frame, so only its end is shown."""


def turn_key(request: RecordedRequest) -> Hashable:
    return "turn", request.event.request


def compaction_key(compaction: Compaction) -> Hashable:
    return "compaction", compaction.start.trace, compaction.start.thread, compaction.ordinal


def retry_words(retry: RetryDecided | None) -> str:
    if retry is None:
        return ""
    if retry.wait is None:
        return "not retried again" if retry.number else "not retried"
    return f"retry {retry_count(retry)} after {duration(retry.wait)}"


class Transcript:
    """Builds each settled request's blocks once, so that a long thread stays cheap to update."""

    def __init__(
        self, store: RunStore, row: Row, detail: EpisodeDetail, thread: Thread, *, styled: bool
    ) -> None:
        self.thread = thread
        self.styled = styled
        self._store = store
        self._row = row
        self._detail = detail
        self._settled: list[Block] = []
        self._settled_requests = 0
        self._shown: set[int] = set()
        self._inputs: dict[RecordedRequest, list[Input]] = {}
        self._made: dict[Hashable, Block] = {}

    def blocks(self) -> list[Block]:
        requests = self.thread.requests
        # A compaction's heading changes when it ends, so its summaries settle after that.
        while self._settled_requests < len(requests) - 1:
            request = requests[self._settled_requests]
            if request.compaction and request.compaction is requests[-1].compaction:
                break
            self._settled += self._request_blocks(request)
            self._settled_requests += 1
            self._made.clear()
            del self._inputs[request]
        latest = [
            b
            for request in requests[self._settled_requests :]
            for b in self._request_blocks(request)
        ]
        if self._detail.problem:
            latest.append(note("damaged", self._detail.problem, "bad"))
        ending = [*self._ending()]
        for block in (*latest, *ending):
            # How it ended goes with its last turn.
            block.about = block.about or (requests[-1] if requests else None)
        return [*self._settled, *latest, *ending] or [note("empty", "Nothing has been sent yet.")]

    def _once(
        self, key: Hashable, make: Callable[..., Block], *args: object, **kwargs: object
    ) -> Block:
        if key not in self._made:
            self._made[key] = make(key, *args, **kwargs)
        return self._made[key]

    def _request_blocks(self, request: RecordedRequest) -> list[Block]:
        if request not in self._inputs:
            self._inputs[request] = new_inputs(self._detail, request, self._shown)
        blocks = []
        if request.compaction and request.ordinal == 1:
            blocks.append(_compaction_rule(request.compaction))
        for item in self._inputs[request]:
            remarks = [("✎ from prepare_prompt", "accent")] * item.from_hook
            key = "message", item.number
            blocks.append(
                self._once(key, message_block, item.message, *remarks, styled=self.styled)
            )
            blocks[-1].message = item.number
        blocks.append(Block(turn_key(request), _turn_head(request), rule=True))
        first = len(blocks)
        for index, call in enumerate(request.calls):
            for block in self._call_blocks(request, index, call):
                if block.body and block.message is None and call.end:
                    block.message = call.end.reply
                blocks.append(block)
        for block in blocks[first:]:
            block.gap = False
        for block in blocks:
            block.about = request
        return blocks

    def _call_blocks(
        self, request: RecordedRequest, index: int, call: RecordedCall
    ) -> Iterator[Block]:
        number, end = request.event.request, call.end
        if end is None:
            yield from self._streaming(number, index)
        elif end.error is not None:
            yield self._failed_call((number, index), call, end)
        elif (reply := self._detail.reply(call)) is not None:
            if reasoning := reasoning_of(reply):
                yield self._once(("reasoning", number, index), reasoning_block, reasoning)
            calls = tool_calls_of(reply, end.raw_arguments)
            if (text := text_of(reply)) or not (calls or reasoning):
                yield self._once(
                    ("content", number, index), content_block, text, styled=self.styled
                )
            for position, tool_call in enumerate(calls):
                key = "tool_call", number, index, position
                yield self._once(key, tool_call_block, tool_call, styled=self.styled)
                use = request.tools[position] if position < len(request.tools) else None
                yield from self._tool_blocks((number, position), tool_call, use)

    def _streaming(self, number: int, index: int) -> Iterator[Block]:
        reply = self._store.live_reply(self._detail.number, number, index)
        if reply is None:
            is_live = self._row.status == "running"
            yield note(
                ("waiting", number),
                "  waiting for the reply…" if is_live else "  no reply was saved",
            )
            return
        inline, answer = split_reasoning(reply.content)
        if reasoning := reply.reasoning or inline:
            yield reasoning_block(("reasoning", number, index), reasoning[-_LIVE_CHARS:])
        if answer:
            yield content_block(("content", number, index), answer[-_LIVE_CHARS:], styled=False)
        if reply.tool_calls:
            name, _, arguments = reply.tool_calls.partition(" ")
            head: Line = [("→ ", "live"), (name, "strong")]
            yield text_block(
                ("tool_call", number, index, 0), head, arguments[-_LIVE_CHARS:] or " ", "live"
            )

    def _failed_call(self, key: tuple[int, int], call: RecordedCall, end: CallFinished) -> Block:
        assert end.error is not None
        head = joined(
            [[(f"✗ {end.error}", "bad")], [(retry_words(call.retry), "warn")] if call.retry else []]
        )
        partial = self._detail.reply(call)
        if partial is None:
            return Block(("failed", key), head)
        text = plain_text(partial)
        block = text_block(("failed", key), head, text, "bad", body=prose(text, "dim"))
        return replace(block, folded=call.retry is not None and is_long(text), peek=2)

    def _tool_blocks(
        self, key: tuple[int, int], call: WireToolCall, use: ToolUse | None
    ) -> Iterator[Block]:
        for thread in use.subagents if use else ():
            yield self._subagent_link(thread)
        if use is None or use.end is None:
            is_open = self.thread.is_open and self._row.status == "running"
            state = ("running…" if use else "waiting to run") if is_open else "no result"
            yield Block(("result", key), [("← ", "dim"), (f"{call.name} {state}", "dim")])
            return
        error, message = use.end.error, self._detail.messages[use.end.result]
        about = "~" * self.thread.trace.is_observed
        took = ("" if use.seconds is None else f" · {about}{duration(use.seconds)}", "dim")
        head: Line = [
            ("← ", "bad" if error else "ok"),
            ("error" if error else "result", "bad" if error else ""),
            took,
        ]
        text = text_of(message)
        block = self._once(
            ("result", key),
            text_block,
            head,
            text,
            "bad" if error else "faint",
            folded=is_long(text),
        )
        block.images, block.message = tuple(images_of(message)), use.end.result
        yield block
        if error and error.traceback:
            title: Line = [("traceback", "dim"), (" · not sent to the model", "faint")]
            yield replace(
                text_block(("traceback", key), title, error.traceback, "bad", folded=True), peek=0
            )

    def _subagent_link(self, thread: Thread) -> Block:
        head: Line = [
            (f"↳ {thread.label} ", "accent"),
            thread_mark(thread),
            (f" {counted(thread.turns, 'turn')}" + " · inferred" * thread.is_inferred, "dim"),
        ]
        if thread.end and thread.end.error:
            head.append((f" · {thread.end.error}"[:200], "bad"))
        elif thread.end and (reply := self._detail.reply(thread.requests[-1].calls[-1])):
            head.append((f" · {text_of(reply)[:120]}", "dim"))
        return Block(
            ("subagent", thread.trace.start.trace, thread.number), head, opens=Place(thread)
        )

    def _ending(self) -> Iterator[Block]:
        thread, trace = self.thread, self.thread.trace
        key = "end", trace.start.trace, thread.number
        mark = thread_mark(thread)
        if thread.number:
            if thread.end and thread.caller:
                said = str(thread.end.error or "It returned its answer.")
                back = Place(thread.caller.thread, thread.caller)
                yield Block(
                    key,
                    [mark, (f" {said}", ""), (" · enter: back to its caller", "dim")],
                    opens=back,
                )
        elif outcome := trace.outcome:
            for number in trace.unsent:
                remark = ("not answered", "dim") if trace.is_observed else ("never sent", "warn")
                message = self._detail.messages[number]
                block = self._once(("message", number), message_block, message, remark)
                block.message = number
                yield block
            facts: list[Line] = [
                [mark, (f" {outcome.stop or 'ended'}", "strong")],
                [("reward ", "dim"), (score(outcome.reward), "")]
                if outcome.rewards or outcome.total is not None
                else [],
                [("truncated", "warn")] * outcome.truncated,
                [("abandoned", "warn")] * trace.is_abandoned,
            ]
            if trace.is_observed and not (thread.requests or trace.unsent):
                yield note("unsaved", "No message of it is recorded.")
            explained = explain_stop(trace, self._store.spec_of(trace))
            yield Block(key, joined(facts), prose(explained), rule=True)


def _turn_head(request: RecordedRequest) -> Line:
    facts: list[Line] = [[(request.label, "key")]]
    if verdict := request.verdict:
        facts.append(
            [(f"rejected: {verdict.rejection}", "bad") if verdict.rejection else ("accepted", "ok")]
        )
    if result := request.result:
        if result.finish_reason not in ("stop", "tool_calls", None):
            facts.append([(f"finish: {result.finish_reason}", "warn")])
        facts += [[(said, "warn")] for said in result.remarks if "finish reason" not in said]
        seconds = request.calls[-1].seconds
        facts.append([] if seconds is None else [(duration(seconds), "dim")])
        facts.append([(usage_text(result.usage, result.estimated), "dim")] if result.usage else [])
    return joined(facts)


def compaction_words(compaction: Compaction) -> str:
    if compaction.start.tokens is None:
        return "size not recorded"
    before = f"~{compact(compaction.start.tokens)}"
    if compaction.end is None or compaction.end.tokens is None:
        return f"{before} tokens"
    return f"{before} → ~{compact(compaction.end.tokens)} tokens"


def _compaction_rule(compaction: Compaction) -> Block:
    head: Line = [(f"⇲ compaction {compaction.ordinal}", "accent")]
    detail = f" · {compaction.start.trigger} · {compaction_words(compaction)}"
    return Block(compaction_key(compaction), [*head, (detail, "dim")], rule=True)
