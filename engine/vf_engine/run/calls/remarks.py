"""Noticing a reply that succeeded, but that the server did not give as it was asked to."""

from collections.abc import Callable
from dataclasses import dataclass

from vf_engine.coerce import as_dicts, as_int, as_text
from vf_engine.events.reasoning import answer_in
from vf_engine.events.records import CUT_OFF_FINISHES, NORMAL_FINISHES, TOKEN_LIMITS, Usage
from vf_engine.jsonio import Json

IGNORED_THE_LIMIT = "the server ignored the token limit"
CUT_THE_PROMPT = "the server seems to have cut the prompt"

_LIMIT_SLACK = 2
"""Some servers count an end token or two on top of the limit."""
_SMALLEST_WINDOW = 256
"""A count below this is a cache's remainder or a placeholder, not a window that is full."""
_BYTES_PER_TOKEN = 6
"""More than text usually has. Only past it are a prompt's words worth counting."""


@dataclass(frozen=True, slots=True)
class PromptSize:
    body_bytes: int
    words: Callable[[], int]
    previous_tokens: int | None = None
    """What the server counted for the last prompt, where this one only adds to it."""


def remarks_on(
    settings: Json, finish_reason: str | None, usage: Usage | None, prompt: PromptSize
) -> tuple[str, ...]:
    """`usage` is what the server reported."""
    remarks = []
    reason = (finish_reason or "stop").lower()
    if reason not in NORMAL_FINISHES and reason not in CUT_OFF_FINISHES:
        remarks.append(f"a reply ended on the finish reason {reason[:40]}")
    if usage is not None:
        limit = token_limit(settings)
        if limit is not None and usage.completion_tokens > limit + _LIMIT_SLACK:
            remarks.append(IGNORED_THE_LIMIT)
        if _was_cut(usage.input_tokens, prompt):
            remarks.append(CUT_THE_PROMPT)
    return tuple(remarks)


def token_limit(settings: Json) -> int | None:
    for key in (*TOKEN_LIMITS, "max_output_tokens"):
        if (limit := as_int(settings.get(key))) is not None and limit > 0:
            return limit
    return None


def _was_cut(counted: int, prompt: PromptSize) -> bool:
    if counted < _SMALLEST_WINDOW:
        return False
    if counted == prompt.previous_tokens:
        return True
    return counted * _BYTES_PER_TOKEN < prompt.body_bytes and counted < 0.9 * prompt.words()


def words_in(message: Json) -> int:
    """A floor for the tokens of a chat message, whatever the tokenizer. It leaves out reasoning,
    which chat templates drop."""
    content = message.get("content")
    pieces = [content] if isinstance(content, str) else [p.get("text") for p in as_dicts(content)]
    for call in as_dicts(message.get("tool_calls")):
        pieces.append(call["function"]["arguments"])
    said = " ".join(map(as_text, pieces))
    if message.get("role") == "assistant":
        said = answer_in(said)
    # Chinese and Japanese have no spaces, three bytes a character, and tokens of a few.
    wide_bytes = len(said.encode(errors="replace")) - len(said)
    return max(len(said.split()), wide_bytes // 8)
