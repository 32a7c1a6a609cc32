"""Finding a pattern in every message of a run."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from vf_engine.events.messages import reasoning_of, text_of, tool_calls_of
from vf_engine.jsonio import Json
from vf_engine.read.analysis.content.texts import Place, argument_texts, place_of
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.reader import RunReader
from vf_engine.read.row_passes import pass_over
from vf_engine.read.store.rows import Row
from vf_engine.read.store.transcripts import TraceMessages

_BEFORE, _AFTER = 80, 240
_Found = tuple[tuple[Any, ...], str]
"""A hit without its row, which can't come from another process, and the text that it is in."""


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
    turn: int | None
    """As the transcript counts them. None for a summary, or the request for one."""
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

    def found_in(rows: Sequence[Row]) -> Iterator[list[_Found]]:
        for transcript in reader.transcripts(rows, pattern.sieve):
            row, traces = transcript.row, transcript.traces
            turns = _Turns(reader, row)
            hits = (each for trace in traces for each in _hits(row, trace, pattern, turns))
            yield [(hit[1:], text) for hit, text in hits] if traces else []

    rows = list(reader.store.rows)
    places = iter(rows)
    for values in pass_over(reader, rows, found_in, list[_Found]):
        yield None
        for found, row in zip(values, places, strict=False):
            for fields, text in found:
                yield Hit(row, *fields), text


class _Turns:
    """For an episode with summaries or sub-agents, which must be loaded to count its turns."""

    def __init__(self, reader: RunReader, row: Row) -> None:
        self._reader, self._row = reader, row

    @cached_property
    def by_message(self) -> dict[int, int | None]:
        ((_, detail),) = self._reader.details([self._row])
        turns: dict[int, int | None] = {}
        for _, request in sorted(detail.requests.items()):
            for number in (*request.inputs, *request.outputs):
                turns.setdefault(number, None if request.compaction else request.ordinal)
        return turns


def _hits(
    row: Row, trace: TraceMessages, pattern: Pattern, turns: _Turns
) -> Iterator[tuple[Hit, str]]:
    replies = 0
    for number, message, is_reply in trace.messages:
        replies += is_reply
        for part, text in _parts(message):
            if span := pattern.search(text):
                start, end = span
                place = place_of(message, is_reply=is_reply)
                counted = replies + 1 if place == "prompt" else max(1, replies)
                hit = Hit(
                    row=row,
                    agent=trace.agent,
                    role=message["role"],
                    message=number,
                    part=part,
                    before=text[max(0, start - _BEFORE) : start].rpartition("\n")[2],
                    match=text[start:end][:_AFTER],
                    after=text[end : end + _AFTER].partition("\n")[0],
                    turn=counted if trace.is_one_thread else turns.by_message.get(number),
                    place="thought" if is_reply and part == "reasoning" else place,
                )
                yield hit, text
                break
