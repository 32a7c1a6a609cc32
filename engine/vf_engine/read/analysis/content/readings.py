"""The things that can be read of each episode. A field names the one that it needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from vf_engine.read.analysis.content.loops import has_looped
from vf_engine.read.analysis.content.paths import Scalar, task_values, values_at
from vf_engine.read.analysis.content.texts import Content, Place
from vf_engine.read.analysis.content.tools import called_tools, tool_figures
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row

T = TypeVar("T")


@dataclass(frozen=True)
class Reading(Generic[T]):
    key: str
    """Readings with one key are the same, and are made once."""


@dataclass(frozen=True)
class MessageReading(Reading[T]):
    """All of these that are wanted share one pass over the run."""

    read: Callable[[Content], T] = field(compare=False)
    hint: Callable[[], Pattern] | None = field(default=None, compare=False)
    """An episode whose stored text doesn't match it has no value, and needn't be parsed."""


@dataclass(frozen=True)
class RecordReading(Reading[T]):
    read: Callable[[RunReader, Sequence[Row]], Iterator[T]] = field(compare=False)


def _lengths(content: Content) -> tuple[int, int] | None:
    traces = content.transcript.counted_traces
    if not any(trace.messages for trace in traces):
        return None
    texts = content.counted_texts
    return sum(map(len, texts["said"])), sum(map(len, texts["thought"]))


TOOLS = MessageReading(
    "tools", lambda content: tool_figures(content.transcript), lambda: Pattern("tool_calls")
)
LOOPED = MessageReading("looped", lambda content: any(map(has_looped, content.transcript.traces)))
LENGTHS = MessageReading("lengths", _lengths)
"""The characters of its replies, and of its reasoning."""
FINGERPRINT = RecordReading("fingerprint", lambda reader, rows: reader.fingerprints(rows))


def mention(place: Place, pattern: Pattern) -> MessageReading[bool]:
    key = f"{place} {pattern.ignores_case} {pattern.source}"
    return MessageReading(key, lambda content: content.matches(place, pattern), lambda: pattern)


def call_of(names: Sequence[str]) -> MessageReading[bool]:
    """Of any of these tools, which are in lower case."""

    def read(content: Content) -> bool:
        traces = content.transcript.traces
        return any(name.lower() in names for trace in traces for name in called_tools(trace))

    return MessageReading(f"called {sorted(names)}", read, lambda: Pattern.of_phrases(names))


def task_field(path: str) -> RecordReading[tuple[Scalar, ...]]:
    def read(reader: RunReader, rows: Sequence[Row]) -> Iterator[tuple[Scalar, ...]]:
        return (task_values(data, path) for data in reader.tasks(rows))

    return RecordReading(f"data.{path}", read)


def info_field(path: str) -> RecordReading[tuple[Scalar, ...]]:
    """verifiers 0.1 has one `info`, which is kept with the task."""

    def read(reader: RunReader, rows: Sequence[Row]) -> Iterator[tuple[Scalar, ...]]:
        for infos, data in zip(reader.infos(rows), reader.tasks(rows), strict=True):
            own = tuple(value for info in infos for value in values_at(info, path))
            yield own or values_at(data, f"info.{path}")

    return RecordReading(f"info.{path}", read)
