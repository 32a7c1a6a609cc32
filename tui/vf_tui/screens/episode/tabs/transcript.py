"""The Transcript tab: one thread's conversation, growing as it streams."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial

from vf_engine.events.messages import Message, WireToolCall
from vf_engine.events.reasoning import split_reasoning
from vf_engine.events.records import DIVERGED, Error, Outcome
from vf_engine.events.types import RetryDecided
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.forks import is_fork_turn
from vf_engine.read.outline.episodes import Outline, TraceNode
from vf_engine.read.outline.threads import CallNode, InputNode, ThreadNode, ToolNode, TurnNode
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import Compaction, RecordedRequest, Thread
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.tool_errors import inferred_error
from vf_tui.render.blocks import Block, fixed, note, prose
from vf_tui.render.endings import error_block, stop_name, task_answer
from vf_tui.render.lines import Line, Span, joined
from vf_tui.render.marks import WAITING, full_reward, reward_mark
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

_SHORT_ANSWER_CHARS = 120
_LIVE_CHARS = 200_000
"""A reply that is still streaming is cut anew at each frame, so only its end is shown."""


def turn_key(request: RecordedRequest) -> Hashable:
    return "turn", request.event.request


def compaction_key(compaction: Compaction) -> Hashable:
    return "compaction", compaction.start.trace, compaction.start.thread, compaction.ordinal


def retry_words(retry: RetryDecided) -> str:
    if retry.wait is None:
        return "not retried again" if retry.number else "not retried"
    return f"retry {retry_count(retry)} after {duration(retry.wait)}"


class Transcript:
    """Builds each settled turn's blocks once, so that a long thread stays cheap to update."""

    def __init__(
        self, store: RunStore, row: Row, detail: EpisodeDetail, thread: Thread, *, styled: bool
    ) -> None:
        self.thread = thread
        self.styled = styled
        self._outline = Outline(store, row, detail)
        self._node = ThreadNode(detail, thread)
        self._settled: list[Block] = []
        self._settled_turns = 0
        self._made: dict[Hashable, Block] = {}
        """The finished blocks of the turns that have not settled."""

    def blocks(self) -> list[Block]:
        turns = self._node.turns
        for turn in turns[self._settled_turns : self._node.settled_turns]:
            self._settled += self._turn_blocks(turn)
            self._settled_turns += 1
            self._made.clear()
        latest = [b for turn in turns[self._settled_turns :] for b in self._turn_blocks(turn)]
        if problem := self._outline.detail.problem:
            latest.append(note("damaged", problem, "bad"))
        latest += self._ending()
        for block in latest:
            # How it ended goes with its last turn.
            if turns and block.about is None:
                block.about = turns[-1].request
        return self._settled + latest or [note("empty", "Nothing has been sent yet.")]

    @property
    def _is_running(self) -> bool:
        return self._outline.row.status == "running"

    def _once(self, key: Hashable, make: Callable[[Hashable], Block]) -> Block:
        """A block that is kept is not laid out again."""
        if key not in self._made:
            self._made[key] = make(key)
        return self._made[key]

    def _reply_part(
        self, key: Hashable, make: Callable[[Hashable], Block], call: CallNode
    ) -> Block:
        def marked(key: Hashable) -> Block:
            block = make(key)
            if call.stand_in:
                block.head = joined([block.head or [], [(call.stand_in, "accent")]])
            return block

        return self._once(key, marked)

    def _input_block(self, node: InputNode, remark: Span | None, *, styled: bool) -> Block:
        make = partial(message_block, message=node.message, remark=remark, styled=styled)
        block = self._once(("message", node.number), make)
        block.message = node.number
        return block

    def _turn_blocks(self, turn: TurnNode) -> list[Block]:
        blocks, calls, request, outline = [], turn.calls, turn.request, self._outline
        is_forked = is_fork_turn(outline.store, outline.row, outline.detail, request)
        made = outline.store.started.derivation
        if compaction := turn.started_compaction:
            blocks.append(_compaction_rule(compaction))
        for node in turn.inputs:
            remark = ("✎ from prepare_prompt", "accent") if node.is_from_hook else None
            if is_forked and made and made.message is not None and node is turn.inputs[-1]:
                remark = "✎ edited for the fork", "accent"
            blocks.append(self._input_block(node, remark, styled=self.styled))
        blocks.append(Block(turn_key(request), _turn_head(request, calls, is_forked), rule=True))
        if request.divergence:
            said = f"≠ diverged: {request.divergence.difference}"
            blocks.append(
                replace(note(("diverged", request.event.request), said, "warn"), gap=False)
            )
        if request.waits_for_a_person and self._is_running:
            head: Line = [WAITING, (" waiting for you", "accent")]
            blocks.append(Block(("person", request.event.request), head, gap=False, opens=request))
        for index, call in enumerate(calls):
            for block in self._call_blocks(call, index):
                if block.body and block.message is None and call.call.end:
                    block.message = call.call.end.reply
                block.gap = False
                blocks.append(block)
        for block in blocks:
            block.about = turn.request
        return blocks

    def _call_blocks(self, node: CallNode, index: int) -> Iterator[Block]:
        number, styled = node.request.event.request, self.styled
        if node.call.end is None:
            yield from self._streaming(number, index)
        elif node.error:
            yield _failed_call(("failed", (number, index)), node, node.error)
        elif reply := node.reply:
            tool_calls = reply.tool_calls
            if reply.reasoning:
                make = partial(reasoning_block, text=reply.reasoning)
                yield self._reply_part(("reasoning", number, index), make, node)
            if reply.text or not (tool_calls or reply.reasoning):
                make = partial(content_block, text=reply.text, styled=styled)
                yield self._reply_part(("content", number, index), make, node)
            for position, tool_call in enumerate(tool_calls):
                make = partial(tool_call_block, call=tool_call, styled=styled)
                yield self._reply_part(("tool_call", number, index, position), make, node)
                tool = node.tools[position] if position < len(node.tools) else None
                yield from self._tool_blocks((number, position), tool_call, tool)

    def _streaming(self, number: int, index: int) -> Iterator[Block]:
        reply = self._outline.store.live_reply(self._outline.detail.number, number, index)
        if reply is None:
            said = "  waiting for the reply…" if self._is_running else "  no reply was saved"
            yield note(("waiting", number), said)
            return
        inline, answer = split_reasoning(reply.content)
        if reasoning := reply.reasoning or inline:
            yield reasoning_block(("reasoning", number, index), reasoning[-_LIVE_CHARS:])
        if answer:
            yield content_block(("content", number, index), answer[-_LIVE_CHARS:], styled=False)
        if reply.tool_calls:
            name, _, arguments = reply.tool_calls.partition(" ")
            head: Line = [("→ ", "live"), (name, "strong")]
            shown = arguments[-_LIVE_CHARS:] or " "
            yield text_block(("tool_call", number, index, 0), head, shown, "live")

    def _tool_blocks(
        self, key: tuple[int, int], call: WireToolCall, tool: ToolNode | None
    ) -> Iterator[Block]:
        if tool:
            yield from map(_subagent_link, tool.subagents)
        if tool is None or tool.result is None:
            # Once the thread has gone on, whatever came back is the next message.
            if self.thread.is_open and self._is_running:
                state = "running…" if tool else "waiting to run"
                yield Block(("result", key), [("← ", "dim"), (f"{call.name} {state}", "dim")])
            return
        yield self._once(("result", key), partial(self._result, tool=tool, result=tool.result))
        if tool.error and tool.error.traceback:
            title: Line = [("traceback", "dim"), (" · not sent to the model", "faint")]
            block = text_block(("traceback", key), title, tool.error.traceback, "bad", folded=True)
            yield replace(block, peek=0)

    def _result(self, key: Hashable, tool: ToolNode, result: Message) -> Block:
        about = "~" if self.thread.trace.has_inferred_times else ""
        seconds, text = tool.use.seconds, result.text
        word, ink = ("error", "bad") if tool.error else ("result", "")
        if self.thread.trace.is_observed and not tool.error and inferred_error(text):
            word, ink = "error (inferred)", "bad"
        head: Line = [("← ", ink or "ok"), (word, ink)]
        head.append(("" if seconds is None else f" · {about}{duration(seconds)}", "dim"))
        block = text_block(key, head, text, ink or "faint", folded=is_long(text))
        block.images = tuple(result.images)
        block.message = tool.use.end.result if tool.use.end else None
        return block

    def _ending(self) -> Iterator[Block]:
        thread = self.thread
        key = "end", thread.trace.start.trace, thread.number
        if thread.caller and thread.end:
            said = f" {error_line(thread.end.error) if thread.end.error else 'returned'}"
            head: Line = [thread_mark(thread), (said, ""), (" · enter: back to its caller", "dim")]
            yield Block(key, head, opens=Place(thread.caller.thread, thread.caller))
        elif thread.caller is None and thread.trace.outcome:
            yield from self._trace_ending(key, thread.trace.outcome)

    def _trace_ending(self, key: Hashable, outcome: Outcome) -> Iterator[Block]:
        thread, trace = self.thread, self.thread.trace
        node = self._outline.trace_node(trace)
        if thread.requests and (answer := task_answer(trace, self._outline.task)):
            yield _answer_block(("answer", trace.start.trace), answer)
        remark = None if trace.is_observed else ("never sent", "warn")
        made = self._outline.store.started.derivation
        sent = [number for request in thread.requests[-1:] for number in request.inputs]
        for unsent in node.unsent:
            if made and made.message is not None and unsent.number < max(sent, default=-1):
                yield self._input_block(unsent, ("replaced for the fork", "dim"), styled=False)
                continue
            yield self._input_block(unsent, remark, styled=False)
        if trace.is_observed and not (thread.requests or trace.unsent):
            yield note("unsaved", "No message of it is recorded.")
        yield from _outcome_blocks(key, node, outcome, full_reward(self._outline.store))


def _outcome_blocks(key: Hashable, node: TraceNode, outcome: Outcome, full: float) -> list[Block]:
    """The reward and its parts, and why it stopped where that isn't plain."""
    trace, said = node.trace, node.stop_explained
    verdict = "finished" if outcome.ok else "failed"
    if outcome.reward is not None:
        verdict = f"reward {score(outcome.reward)}"
    head: list[Line] = [
        [thread_mark(trace.root, full), (f" {verdict}", "strong")],
        [(stop, "")] if (stop := stop_name(outcome)) else [],
        [("truncated", "warn")] if outcome.truncated else [],
        [("abandoned", "warn")] if trace.is_abandoned else [],
    ]
    parts: list[Line] = [
        [reward_mark(part.score), (f" {name} ", "dim"), (score(part.score), "")]
        for name, part in outcome.rewards.items()
        if part
    ]
    lines: list[Line] = [joined(parts, ("   ", ""))] if parts[1:] else []
    lines += [[(said, "")]] if said else []
    blocks = [Block(key, joined(head), fixed(lines) if lines else None, rule=True)]
    error, calls = trace.error, trace.root.requests[-1].calls if trace.root.requests else []
    last = calls[-1].end.error if calls and calls[-1].end else None
    if error and error.type != DIVERGED and str(error) != str(last):
        blocks.append(error_block(("end", "error", trace.start.trace), error))
    return blocks


def _answer_block(key: Hashable, answer: str) -> Block:
    """Right under the last reply, and on one line if it can be."""
    head: Line = [("the task's answer", "ok")]
    if len(answer) <= _SHORT_ANSWER_CHARS and "\n" not in answer:
        return Block(key, [*head, (f" {answer}", "")], gap=False, source=lambda: answer)
    return replace(text_block(key, head, answer, "ok", folded=is_long(answer)), gap=False)


def _failed_call(key: Hashable, node: CallNode, error: Error) -> Block:
    retry = node.call.retry
    source: Line = [(node.stand_in, "accent")] if node.stand_in else []
    then: Line = [(retry_words(retry), "warn")] if retry else []
    failure = error_block(key, error, before=source, after=then)
    if node.reply is None:
        return failure
    text = Message(node.reply.wire).full_text
    block = text_block(key, failure.head or [], text, "bad", body=prose(text, "dim"))
    return replace(block, folded=retry is not None and is_long(text), peek=2)


def _subagent_link(node: ThreadNode) -> Block:
    thread = node.thread
    inferred = " · inferred" if thread.is_inferred else ""
    head: Line = [
        (f"↳ {thread.label} ", "accent"),
        thread_mark(thread),
        (f" {counted(thread.turns, 'turn')}{inferred}", "dim"),
    ]
    if thread.end and thread.end.error:
        head.append((f" · {error_line(thread.end.error)}", "bad"))
    elif thread.end and (reply := node.last_reply):
        head.append((f" · {reply.text[:120]}", "dim"))
    return Block(("subagent", thread.trace.start.trace, thread.number), head, opens=Place(thread))


def _turn_head(request: RecordedRequest, calls: list[CallNode], is_forked: bool) -> Line:
    parts: list[Span] = [(request.label, "key")]
    if is_forked:
        parts.append(("» forked here", "accent"))
    if verdict := request.verdict:
        rejection = verdict.rejection
        parts.append((f"rejected: {rejection}", "bad") if rejection else ("accepted", "ok"))
    if result := request.result:
        last = calls[-1]
        if last.unusual_finish is not None:
            parts.append((f"finish: {last.unusual_finish}", "warn"))
        parts += [(remark, "warn") for remark in last.remarks]
        if last.stand_in:
            parts.append((last.stand_in, "accent"))
        elif (seconds := last.call.seconds) is not None:
            parts.append((duration(seconds), "dim"))
        if usage := usage_text(result):
            parts.append((usage, "dim"))
    return joined([part] for part in parts)


def compaction_words(compaction: Compaction) -> str:
    if compaction.start.tokens is None:
        return ""
    before = f"~{compact(compaction.start.tokens)}"
    if compaction.end is None or compaction.end.tokens is None:
        return f"{before} tokens"
    return f"{before} → ~{compact(compaction.end.tokens)} tokens"


def _compaction_rule(compaction: Compaction) -> Block:
    head: Line = [(f"⇲ compaction {compaction.ordinal}", "accent")]
    head += [
        (f" · {w}", "dim") for w in (compaction.start.trigger, compaction_words(compaction)) if w
    ]
    return Block(compaction_key(compaction), head, rule=True)
