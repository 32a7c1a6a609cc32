"""Each tool's calls, errors and time in an episode."""

from collections.abc import Iterator

from msgspec import Struct

from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.read.store.tool_errors import inferred_error, raised_in
from vf_engine.read.store.transcripts import ToolOutcome, TraceMessages, Transcript


class ToolFigures(Struct, gc=False):
    name: str
    calls: int = 0
    errors: int = 0
    seconds: float | None = None
    error_types: tuple[str, ...] = ()
    is_inferred: bool = False
    """Its errors were read from the words of its results."""


def _inferred_outcomes(trace: TraceMessages) -> Iterator[ToolOutcome]:
    waiting: list[tuple[str, str]] = []
    """Each call's id and name."""
    for _, message, is_reply in trace.messages:
        if is_reply and "tool_calls" in message:
            waiting += [(call.id, call.name) for call in tool_calls_of(message)]
        elif waiting and message["role"] == "tool":
            ids = [call_id for call_id, _ in waiting]
            call_id = message.get("tool_call_id")
            _, name = waiting.pop(ids.index(call_id) if call_id in ids else 0)
            yield ToolOutcome(name, inferred_error(text_of(message)))
    yield from (ToolOutcome(name) for _, name in waiting)


def _recorded_outcomes(trace: TraceMessages, ran: list[ToolOutcome]) -> list[ToolOutcome]:
    """With the calls that a stop kept from running, so that every format counts alike."""
    asked = called_tools(trace)
    for outcome in ran:
        if outcome.name in asked:
            asked.remove(outcome.name)
    return [*ran, *map(ToolOutcome, asked)]


def called_tools(trace: TraceMessages) -> list[str]:
    replies = (message for _, message, is_reply in trace.messages if is_reply)
    return [call.name for message in replies for call in tool_calls_of(message)]


def tool_figures(transcript: Transcript) -> tuple[ToolFigures, ...]:
    """Of every agent and attempt."""
    tools: dict[str, ToolFigures] = {}
    for trace in transcript.traces:
        ran = trace.tools
        outcomes = _inferred_outcomes(trace) if ran is None else _recorded_outcomes(trace, ran)
        for name, error, seconds in outcomes:
            tool = tools.get(name) or tools.setdefault(name, ToolFigures(name))
            tool.calls += 1
            if seconds is not None:
                tool.seconds = (tool.seconds or 0.0) + seconds
            if error:
                tool.errors += 1
                tool.is_inferred |= ran is None
                # A cell of code fails as a CellError, whose message names what the code raised.
                types = (*tool.error_types, error.type, raised_in(error.message))
                tool.error_types = tuple(dict.fromkeys(filter(None, types)))
    return tuple(tools.values())
