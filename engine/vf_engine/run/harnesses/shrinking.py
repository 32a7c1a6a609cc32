"""Shortening a history so that the request to summarise it fits the model's context."""

from vf_engine.run.authoring.messages import content_text
from vf_engine.run.rollout.clipping import cut_middle
from vf_engine.run.rollout.conversation import BYTES_PER_TOKEN, Conversation, HistoryEntry

SMALLEST_CUT_TOKENS = 64
_NOTICE_TOKENS = 45
"""What a cut message spends on its JSON, and on saying that it was cut."""


def estimate(entries: list[HistoryEntry]) -> int:
    return sum(entry.estimated_tokens for entry in entries)


def shrink(
    conversation: Conversation, history: list[HistoryEntry], share: float
) -> list[HistoryEntry]:
    """About `share` of `history`: the longest messages are cut first, then the oldest turns go."""
    if share >= 1:
        return history
    budget = share * estimate(history)

    def is_cut(entry: HistoryEntry, cap: int) -> bool:
        text_tokens = len(content_text(entry.message.content)) // BYTES_PER_TOKEN
        is_long = text_tokens > cap + _NOTICE_TOKENS or isinstance(entry.message.content, list)
        return is_long and entry.message.role != "system"

    def size(entries: list[HistoryEntry], cap: int) -> int:
        return sum(cap + _NOTICE_TOKENS if is_cut(e, cap) else e.estimated_tokens for e in entries)

    cap = max(entry.estimated_tokens for entry in history)
    while cap > SMALLEST_CUT_TOKENS and size(history, cap) > budget:
        cap = max(SMALLEST_CUT_TOKENS, cap * 7 // 8)

    # A turn goes whole, from one reply up to the next, so a call is never parted from its result.
    replies = [index for index, entry in enumerate(history) if entry.message.role == "assistant"]
    excess = size(history, cap) - budget
    keep_from = first = replies[0] if replies else 0
    for following in replies[1:]:
        if excess <= 0:
            break
        excess -= size(history[keep_from:following], cap)
        keep_from = following

    def cut(entry: HistoryEntry) -> HistoryEntry:
        redactor = conversation.recorder.redactor
        content = cut_middle(content_text(entry.message.content), cap * BYTES_PER_TOKEN, redactor)
        return conversation.record(
            entry.message.model_copy(update={"content": content or "[image]"})
        )

    return [cut(e) if is_cut(e, cap) else e for e in (*history[:first], *history[keep_from:])]
