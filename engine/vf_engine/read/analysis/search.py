"""Finding a pattern in every message of a run."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from vf_engine import jsonio
from vf_engine.coerce import as_dict
from vf_engine.events.messages import reasoning_of, text_of, tool_calls_of
from vf_engine.jsonio import Json
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.reader import FoundMessage, RunReader
from vf_engine.read.store.rows import Row

_BEFORE, _AFTER = 80, 240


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
            # As they are shown, and then as they were written.
            with suppress(ValueError, RecursionError):
                values = as_dict(jsonio.loads(call.arguments.encode(errors="replace"))).values()
                yield from (("tool call", value) for value in values if isinstance(value, str))
            yield "tool call", call.arguments


def search(reader: RunReader, pattern: Pattern) -> Iterator[tuple[Hit, str] | None]:
    """Each hit with the whole text that it is in. None is a moment to pause at.
    Raises InputError."""
    for said in reader.messages(pattern.candidates):
        yield _first_hit(said, pattern) if said else None


def _first_hit(said: FoundMessage, pattern: Pattern) -> tuple[Hit, str] | None:
    for part, text in _parts(said.message):
        if span := pattern.search(text):
            start, end = span
            hit = Hit(
                row=said.row,
                agent=said.agent,
                role=said.message["role"],
                message=said.number,
                part=part,
                before=text[max(0, start - _BEFORE) : start].rpartition("\n")[2],
                match=text[start:end][:_AFTER],
                after=text[end : end + _AFTER].partition("\n")[0],
            )
            return hit, text
    return None
