"""Noticing that a model repeats itself, from turn to turn or within one text."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from vf_engine.events.messages import Message, split_message, text_of, tool_calls_of
from vf_engine.read.store.transcripts import TraceMessages

_LONGEST_CYCLE = 4
_TIMES_UNCHANGED, _TIMES = 3, 5
"""A turn that gets another answer each time may be progress, as with a step in a maze."""
_PROBE_CHARS = 24
_PROBES = 8
_LEAST_CHARS = 120
_LONG_UNIT = 100
_LEAST_CHARS_WITHOUT_LETTERS = 4000
"""Rulers, tables and grids repeat by design."""


class Move(NamedTuple):
    """A turn, reduced to what tells whether another is the same."""

    action: Hashable
    answer: Hashable


def action_of(reply: Message) -> Hashable:
    """Its tool calls, or else its text."""
    calls = tool_calls_of(reply.wire)
    return tuple((call.name, call.arguments) for call in calls) if calls else reply.text.strip()


def loops_in(moves: Sequence[Move]) -> Iterator[range]:
    """The stretches in which a turn, or a cycle of a few, comes again and again."""
    if len({move.action for move in moves}) > len(moves) - _TIMES_UNCHANGED + 1:
        return
    start = 0
    while start < len(moves):
        lengths = (_loop_length(moves, start, cycle) for cycle in range(1, _LONGEST_CYCLE + 1))
        if length := next(filter(None, lengths), 0):
            yield range(start, start + length)
        start += length or 1


def _loop_length(moves: Sequence[Move], start: int, cycle: int) -> int:
    end = start + cycle
    while end < len(moves) and moves[end].action == moves[end - cycle].action:
        end += 1
    times = (end - start) // cycle
    if times < _TIMES_UNCHANGED:
        return 0
    # The last turn may have been left unanswered.
    is_unchanged = all(
        moves[place].answer in (moves[place - cycle].answer, ())
        for place in range(start + cycle, end)
    )
    return end - start if times >= _TIMES or is_unchanged else 0


def repeats_itself(text: str) -> bool:
    """Whether some stretch comes many times running. Only a few places are looked at."""
    size = len(text)
    for end in range(size, _LEAST_CHARS - 1, -max(size // _PROBES, 3 * _LEAST_CHARS)):
        start = end - _PROBE_CHARS
        probe, earlier = text[start:end], start
        # The probe may come more than once within the stretch.
        for _ in range(3):
            if (earlier := text.rfind(probe, 0, earlier + _PROBE_CHARS - 1)) < 0:
                break
            if _is_repeated(text, start, start - earlier):
                return True
    return False


def _is_repeated(text: str, start: int, period: int) -> bool:
    unit = text[start - period : start]
    least = _LEAST_CHARS if any(map(str.isalpha, unit)) else _LEAST_CHARS_WITHOUT_LETTERS
    times = max(_TIMES_UNCHANGED if period >= _LONG_UNIT else _TIMES, least // period)
    reach = (times + 1) * period
    # Counted from any point within it, a stretch may be one repeat short.
    return unit * max(_TIMES_UNCHANGED, times - 1) in text[max(0, start - reach) : start + reach]


def has_looped(trace: TraceMessages) -> bool:
    actions: list[Hashable] = []
    answers: list[list[str]] = []
    for _, message, is_reply in trace.messages:
        if is_reply:
            parts = split_message(message)
            if repeats_itself(parts.answer) or repeats_itself(parts.reasoning):
                return True
            actions.append(action_of(Message(message)) if "tool_calls" in message else parts.answer)
            answers.append([])
        elif answers:
            answers[-1].append(text_of(message))
    return any(loops_in([*map(Move, actions, map(tuple, answers))]))
