"""Replacing a conversation that has grown too long with the model's own summary of it."""

from itertools import takewhile

from vf_engine.events.reasoning import answer_in
from vf_engine.events.records import CUT_OFF_FINISHES, TOKEN_LIMITS, CompactionPolicy, Limit
from vf_engine.events.types import CompactionFinished, CompactionStarted, SummaryJudged, Trigger
from vf_engine.run.authoring.messages import UserMessage
from vf_engine.run.authoring.trace import ParentLink
from vf_engine.run.config.validation import flag
from vf_engine.run.harnesses.shrinking import estimate, shrink
from vf_engine.run.harnesses.threshold import CompactionFailed
from vf_engine.run.rollout.conversation import Conversation, HistoryEntry
from vf_engine.run.rollout.harness import RolloutParts
from vf_engine.run.rollout.toolbox import Toolbox
from vf_engine.run.rollout.turns import ContextOverflow, Turn

SUMMARY_PROMPT = """\
This conversation is about to be erased to make room. Write a handoff summary that lets you \
carry on from it alone: the task in full, with any required answer format; what you have found \
and ruled out; the variables and files that you made, which will still exist; and your next \
steps. Answer in plain text, and call no tools."""
RESUME_PROMPT = "The conversation so far was replaced by this summary. Carry on from it.\n\n"

SUMMARY_ROOM_TOKENS = 2048
"""What a summary request leaves free in the window, or a quarter of a smaller one."""
MAX_SHRINKS = 5


class Compactor:
    """Takes one conversation's turns, and compacts it between them when it must."""

    def __init__(
        self,
        rollout: RolloutParts,
        conversation: Conversation,
        toolbox: Toolbox,
        policy: CompactionPolicy,
    ) -> None:
        self._conversation = conversation
        self._toolbox = toolbox
        self._policy = policy
        self._rollout = rollout
        self._cycles = 0
        self._last: Turn | None = None
        """The latest turn since the conversation began, or was last compacted."""
        self._floor: int | None = None
        """The measured size of the first prompt after the last compaction."""

    async def next_turn(self) -> Turn:
        threshold = self._policy.threshold
        if threshold and self._last and self._has_cycles and self._tokens() >= threshold:
            if self._floor is not None and self._floor >= threshold:
                raise self._failure(
                    "summarize_at_tokens",
                    threshold,
                    f"the system prompt and summary alone take {self._floor:,} tokens, "
                    "so no compaction can get under the threshold",
                )
            await self._compact("threshold")
        while True:
            try:
                turn = await self._rollout.turns.take(
                    self._conversation, self._conversation.entries, self._toolbox
                )
                break
            except ContextOverflow:
                if self._last is None and not self._cycles:
                    raise
                if self._last is None:
                    reason = "the system prompt and summary alone overflow the model's context"
                    raise self._failure(None, None, reason) from None
                if not self._has_cycles:
                    reason = "the context overflowed after the last compaction that was allowed"
                    raise self._failure("max_compactions", self._cycles, reason) from None
            await self._compact("overflow")
        if self._cycles and self._last is None:
            self._floor = turn.context.input_tokens
        self._last = turn
        return turn

    @property
    def _has_cycles(self) -> bool:
        most = self._policy.max_compactions
        return not most or self._cycles < most

    def _tokens(self) -> int:
        """The last call's context, cached tokens included, and what has been added since."""
        assert self._last is not None
        entries = self._conversation.entries
        return self._last.context.total_tokens + estimate(entries[self._last.length :])

    def _failure(self, setting: str | None, value: int | None, reason: str) -> CompactionFailed:
        named = self._rollout.agent.flag("harness", "compaction", setting) if setting else None
        return CompactionFailed(Limit(named, value, reason=reason))

    async def _compact(self, trigger: Trigger) -> None:
        conversation, rollout = self._conversation, self._rollout
        await rollout.stops.before_request()
        entries = conversation.entries
        # A user turn that hasn't been answered yet goes on word for word.
        unanswered = [*takewhile(lambda entry: entry.message.role == "user", reversed(entries))]
        unanswered.reverse()
        history = entries[: len(entries) - len(unanswered)]
        tokens, window = self._tokens(), await rollout.context_window()
        rollout.recorder.emit(
            CompactionStarted(
                *rollout.recorder.stamp(), trigger, tokens, conversation.thread, window
            )
        )
        turn = await self._summary(history, tokens, window, overflowed=trigger == "overflow")

        system = [*takewhile(lambda entry: entry.message.role == "system", turn.entries)]
        summary = conversation.record(UserMessage(content=RESUME_PROMPT + _text(turn)))
        conversation.entries = [*system, summary, *unanswered]
        conversation.links = [
            ParentLink(turn.node, "compaction"),
            *(link for link in conversation.links if link.type != "continuation"),
        ]
        self._cycles += 1
        self._last = self._floor = None
        rollout.counts.compactions += 1
        kept = {*conversation.entries}
        rollout.recorder.emit(
            CompactionFinished(
                *rollout.recorder.stamp(),
                [
                    entry.number
                    for entry in history
                    if entry not in kept and entry.message.role != "system"
                ],
                summary.number,
                estimate(conversation.entries) + self._toolbox.estimated_tokens,
                conversation.thread,
            )
        )

    async def _summary(
        self, history: list[HistoryEntry], tokens: int, window: int | None, *, overflowed: bool
    ) -> Turn:
        conversation, rollout = self._conversation, self._rollout
        ask = conversation.record(UserMessage(content=SUMMARY_PROMPT))
        share = 1.0
        if window:
            room = window - min(SUMMARY_ROOM_TOKENS, window // 4) - ask.estimated_tokens
            share = min(1.0, max(room, 1) / tokens)
        if overflowed:
            # The endpoint has just refused this much, whatever our count says.
            share = min(share, 0.7)
        shown = shrink(conversation, history, share)
        attempts = shrinks = 0
        while attempts < self._policy.max_attempts and shrinks <= MAX_SHRINKS:
            try:
                turn = await self._rollout.turns.take(
                    conversation, [*shown, ask], self._toolbox, "summary"
                )
            except ContextOverflow:
                shrinks += 1
                shown = shrink(conversation, history, share / 2**shrinks)
                rejection: str | None = "the request for it overflowed the context"
            else:
                attempts += 1
                rejection = _rejection(turn)
            rollout.recorder.emit(
                SummaryJudged(
                    *rollout.recorder.stamp(),
                    conversation.last_request,
                    rejection,
                    conversation.thread,
                )
            )
            if rejection is None:
                return turn
            rollout.counts.rejected_summaries += 1
        if shrinks > MAX_SHRINKS:
            raise self._failure(None, None, "even a shortened history overflowed the context")
        reason = f"every summary was rejected, the last because {rejection}"
        if turn.finish_reason in CUT_OFF_FINISHES:
            raise CompactionFailed(self._what_cut_off(turn, reason))
        raise self._failure("max_attempts", attempts, reason)

    def _what_cut_off(self, summary: Turn, reason: str) -> Limit:
        """More attempts would only be cut off again."""
        agent = self._rollout.agent
        key = next((key for key in agent.sampling.keys if key.key in TOKEN_LIMITS), None)
        window = self._policy.window
        filled_the_window = window is not None and summary.usage.total_tokens >= window - 1
        if key and key.value and not filled_the_window:
            setting = ("sampling", key.key)
            named = flag(*setting) if key.source == "run" else agent.flag(*setting)
            return Limit(named, key.value, reason=f"{reason} at the token limit")
        reason += ", by the model's window or the server's own token limit"
        if (threshold := self._policy.threshold) is None:
            return Limit(None, None, reason=reason)
        return self._failure("summarize_at_tokens", threshold, reason).limit


def _text(turn: Turn) -> str:
    return answer_in(turn.message.content or "").strip()


def _rejection(turn: Turn) -> str | None:
    if turn.message.tool_calls:
        return "it called a tool"
    if turn.finish_reason in (*CUT_OFF_FINISHES, "content_filter"):
        return f"it was cut off ({turn.finish_reason})"
    return None if _text(turn) else "it was empty"
