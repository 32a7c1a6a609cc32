"""Finding a pattern in every message of a run."""

from collections.abc import Iterator
from typing import NamedTuple

from vf_engine.events.messages import reasoning_of, text_of, tool_calls_of
from vf_engine.jsonio import Json
from vf_engine.read.analysis.content.texts import Place, argument_texts, place_of
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_engine.read.store.transcripts import TraceMessages

_BEFORE, _AFTER = 80, 240
_MESSAGES_A_STEP = 32


class Hit(NamedTuple):
    """The first match in one message."""

    row: Row
    agent: str
    role: str
    message: int
    part: str
    """`content`, `reasoning` or `tool call`."""
    before: str
    match: str
    after: str
    """The match, and what stands beside it on its line."""
    turn: int
    """From 1, counting its agent's replies: the one that it is, that it led to, or, for a tool's
    result, that it came of."""
    place: Place
    """The field that a filter would find it in."""


def _parts(message: Json) -> Iterator[tuple[str, str]]:
    content, reasoning = message.get("content"), reasoning_of(message)
    if reasoning:
        yield "content", text_of(message)
        yield "reasoning", reasoning
    elif isinstance(content, list):
        yield from (("content", part["text"]) for part in content if part.get("text"))
    elif content:
        yield "content", content
    if "tool_calls" in message:
        for call in tool_calls_of(message):
            yield "tool call", call.name
            yield from (("tool call", text) for text in argument_texts(call))


def search(reader: RunReader, pattern: Pattern) -> Iterator[tuple[Hit, str] | None]:
    """Each hit with the whole text that it is in. None is a moment to pause at.
    Raises InputError."""
    if pattern.can_skip_lines:
        transcripts = reader.scan(pattern.candidates)
    else:
        transcripts = reader.transcripts(list(reader.store.rows))
    for transcript in transcripts:
        yield None
        if not isinstance(transcript, int):
            for trace in transcript.traces:
                yield from _hits(transcript.row, trace, pattern)


def _hits(row: Row, trace: TraceMessages, pattern: Pattern) -> Iterator[tuple[Hit, str] | None]:
    replies = 0
    for count, (number, message, is_reply) in enumerate(trace.messages, 1):
        replies += is_reply
        if not count % _MESSAGES_A_STEP:
            yield None
        for part, text in _parts(message):
            if span := pattern.search(text):
                start, end = span
                place = place_of(message, is_reply=is_reply)
                hit = Hit(
                    row=row,
                    agent=trace.agent,
                    role=message["role"],
                    message=number,
                    part=part,
                    before=text[max(0, start - _BEFORE) : start].rpartition("\n")[2],
                    match=text[start:end][:_AFTER],
                    after=text[end : end + _AFTER].partition("\n")[0],
                    turn=replies + 1 if place == "prompt" else max(1, replies),
                    place="thought" if is_reply and part == "reasoning" else place,
                )
                yield hit, text
                break
