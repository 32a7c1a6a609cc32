"""How the fields that come from an episode's messages, task and labels are read and tested."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import TypeVar

from vf_engine.errors import InputError
from vf_engine.read.analysis.content import readings
from vf_engine.read.analysis.content.paths import Scalar
from vf_engine.read.analysis.content.readings import FINGERPRINT, LENGTHS, LOOPED, TOOLS, Reading
from vf_engine.read.analysis.content.tools import ToolFigures
from vf_engine.read.analysis.field_types import PathField, ReadNumber, Test
from vf_engine.read.analysis.scope import Needs, Scope
from vf_engine.read.analysis.text_matching import alternatives
from vf_engine.read.store.rows import Row

T = TypeVar("T")
ReadValues = Callable[[Row], tuple[Scalar, ...]]


def from_tools(
    read: Callable[[tuple[ToolFigures, ...]], T],
) -> Callable[[Scope], Callable[[Row], T]]:
    def reader(scope: Scope) -> Callable[[Row], T]:
        tools = scope.contents.values(TOOLS)
        return lambda row: read(tools.get(row, ()))

    return reader


def tool_count(read: Callable[[ToolFigures], int]) -> Callable[[Scope], ReadNumber]:
    def reader(scope: Scope) -> ReadNumber:
        count = from_tools(lambda tools: sum(map(read, tools)))(scope)
        # With no reply on record, it may be that none was saved.
        return lambda row: count(row) if row.tally.turns else None

    return reader


def tool_names(tools: Iterable[ToolFigures]) -> list[str]:
    return [tool.name for tool in tools]


def error_types(tools: Iterable[ToolFigures]) -> list[str]:
    return [name for tool in tools for name in tool.error_types]


def seen(
    read: Callable[[tuple[ToolFigures, ...]], list[str]],
) -> Callable[[Scope], list[str]]:
    """Over the episodes whose tools have been read."""
    return lambda scope: sorted(
        {name for tools in scope.contents.values(TOOLS).values() for name in read(tools)}
    )


def call_reading(typed: str) -> Reading[bool]:
    return readings.call_of(sorted(filter(None, alternatives(typed))))


def called(scope: Scope, typed: str) -> Test:
    return scope.contents.values(call_reading(typed)).__contains__


def tool_error(scope: Scope, typed: str) -> Test:
    """By what was raised, or by the tool that raised it."""
    wanted = alternatives(typed)

    def has_it(tools: tuple[ToolFigures, ...]) -> bool:
        names = (name for tool in tools if tool.errors for name in (tool.name, *tool.error_types))
        return any(name.lower() in wanted for name in names)

    return from_tools(has_it)(scope)


def looped(scope: Scope) -> Callable[[Row], bool]:
    return scope.contents.values(LOOPED).__contains__


def length(place: int) -> Callable[[Scope], ReadNumber]:
    def reader(scope: Scope) -> ReadNumber:
        lengths = scope.contents.values(LENGTHS)
        return lambda row: both[place] if (both := lengths.get(row)) else None

    return reader


def unknown_name(name: str, known: list[str]) -> InputError:
    nearest = get_close_matches(name, known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"try {', '.join(known[:8])}"
    return InputError(f"nothing here is called {name!r}; {hint}")


def stored_field(name: str, meaning: str, reading: Reading[tuple[Scalar, ...]]) -> PathField:
    def read(scope: Scope) -> ReadValues:
        contents = scope.contents
        values = contents.values(reading)
        if not values and contents.has(reading) and not scope.store.is_live:
            raise unknown_name(name, contents.paths or ["data.prompt"])
        return lambda row: values.get(row, ())

    return PathField(name, meaning, read, needs=Needs.of(reading))


def label_field(name: str) -> PathField:
    def read(scope: Scope) -> ReadValues:
        labels = scope.labels
        if not labels.sets:
            raise InputError(f"this run has no labels; `vf-tui ask … --name {name}` makes them")
        if (answers := labels.sets.get(name)) is None:
            raise unknown_name(f"label.{name}", [f"label.{other}" for other in labels.sets])

        def values(row: Row) -> tuple[Scalar, ...]:
            answer = answers.answer(labels.key(row)) if row.is_finished else None
            return () if answer is None else (answer,)

        return values

    return PathField(f"label.{name}", "model-labelled", read, needs=Needs.of(FINGERPRINT))


PATH_KINDS: dict[str, Callable[[str], PathField]] = {
    "data": lambda path: stored_field(f"data.{path}", "of its task", readings.task_field(path)),
    "info": lambda path: stored_field(f"info.{path}", "of a trace", readings.info_field(path)),
    "label": label_field,
}
"""By what comes before the first dot."""
