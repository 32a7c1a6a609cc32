"""The things that can be read of each episode. A field names the one that it needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from operator import attrgetter
from typing import Any, Generic, TypeVar

from vf_engine.read.analysis.content.loops import has_looped
from vf_engine.read.analysis.content.paths import Scalar, task_values, values_at
from vf_engine.read.analysis.content.texts import Content, Place
from vf_engine.read.analysis.content.tools import ToolFigures, called_tools, tool_figures
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.reader import RunReader, Sieve
from vf_engine.read.store.rows import Row

T = TypeVar("T")
_SCALARS = tuple[Any, ...]


@dataclass(frozen=True)
class Reading(Generic[T]):
    key: str
    """Readings with one key are the same, and are made once."""
    _: KW_ONLY
    kind: Any = field(default=None, compare=False)
    """The type of its values, with which a large run is read on every core."""
    holds_text: bool = field(default=False, compare=False)
    """Of messages or tasks, which is never cached."""


@dataclass(frozen=True)
class MessageReading(Reading[T]):
    """All of these that are wanted share one pass over the run."""

    read: Callable[[Content], T] = field(compare=False)
    sieve: Sieve | None = field(default=None, compare=False)
    """An episode that it leaves out has no value."""
    may_have: Callable[[Row], bool] | None = field(default=None, compare=False)
    """Nor has one that this is false of."""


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
    "tools",
    lambda content: tool_figures(content.transcript),
    # Formats save them as `tool_calls` or as a `function_call`.
    Sieve((b"_call",), ignores_case=False),
    attrgetter("may_call_tools"),
    kind=tuple[ToolFigures, ...],
)
LOOPED = MessageReading(
    "looped", lambda content: any(map(has_looped, content.transcript.traces)), kind=bool
)
LENGTHS = MessageReading("lengths", _lengths, kind=tuple[int, int] | None)
"""The characters of its replies, and of its reasoning."""
FINGERPRINT = RecordReading("fingerprint", lambda reader, rows: reader.fingerprints(rows), kind=str)


def mention(place: Place, pattern: Pattern) -> MessageReading[bool]:
    key = f"{place} {pattern.ignores_case} {pattern.source}"
    return MessageReading(
        key, lambda content: content.matches(place, pattern), pattern.sieve, kind=bool
    )


def call_of(names: Sequence[str]) -> MessageReading[bool]:
    """Of any of these tools, which are in lower case."""

    def read(content: Content) -> bool:
        traces = content.transcript.traces
        return any(name.lower() in names for trace in traces for name in called_tools(trace))

    return MessageReading(
        f"called {sorted(names)}", read, Pattern.of_phrases(names).sieve, kind=bool
    )


def task_field(path: str) -> RecordReading[tuple[Scalar, ...]]:
    def read(reader: RunReader, rows: Sequence[Row]) -> Iterator[tuple[Scalar, ...]]:
        return (task_values(data, path) for data in reader.tasks(rows))

    return RecordReading(f"data.{path}", read, kind=_SCALARS, holds_text=True)


def info_field(path: str) -> RecordReading[tuple[Scalar, ...]]:
    """verifiers 0.1 has one `info`, which is kept with the task."""

    def read(reader: RunReader, rows: Sequence[Row]) -> Iterator[tuple[Scalar, ...]]:
        for infos, data in zip(reader.infos(rows), reader.tasks(rows), strict=True):
            own = tuple(value for info in infos for value in values_at(info, path))
            yield own or values_at(data, f"info.{path}")

    return RecordReading(f"info.{path}", read, kind=_SCALARS, holds_text=True)
