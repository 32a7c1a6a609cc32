"""Examples: a few episodes that stand for many, and the messages that a filter speaks of."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice, zip_longest
from math import inf
from typing import TypeVar

from vf_engine.errors import InputError
from vf_engine.events.messages import Message
from vf_engine.read.analysis.content.texts import argument_texts, place_of
from vf_engine.read.analysis.field_types import PatternField
from vf_engine.read.analysis.fields import field_named
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.terms import Term
from vf_engine.read.analysis.text_matching import alternatives
from vf_engine.read.store.rows import Row
from vf_engine.read.store.tool_errors import inferred_error

T = TypeVar("T")
_OF_A_FINDING = 3
_FAILURES = 5


def examples(
    rows: Sequence[Row], most: int, marked: Sequence[Row], of_findings: Iterable[Sequence[Row]]
) -> Steps[list[Row]]:
    """The most telling first: those that the user marked, some of each finding, some failures,
    and then a spread from the lowest reward to the highest. The same run gives the same ones."""
    chosen = dict.fromkeys(marked)
    # By turns, so that a short list still has one of each finding.
    by_turns = zip_longest(*(spread(found, _OF_A_FINDING) for found in of_findings))
    failures = spread([row for row in rows if row.standing == "failed"], _FAILURES)
    telling = chain(filter(None, chain.from_iterable(by_turns)), failures)
    chosen |= dict.fromkeys(islice(telling, max(1, most * 2 // 3)))
    yield
    rest = [row for row in rows if row not in chosen]
    rest.sort(key=lambda row: inf if row.reward is None else row.reward)
    yield
    return [*chosen, *spread(rest, most - len(chosen))][:most]


def spread(items: Sequence[T], count: int) -> list[T]:
    """Evenly, from the first to the last. Any start of the list is itself spread over them."""
    count = min(count, len(items))
    places = [each * (len(items) - 1) // max(1, count - 1) for each in range(count)]
    inner = sorted(range(1, count - 1), key=lambda each: f"{each:032b}"[::-1])
    return [items[places[each]] for each in dict.fromkeys([0, count - 1, *inner]) if places]


def message_test(terms: Iterable[Term]) -> Callable[[Message], bool]:
    """Whether a message has the words, the call or the error that one of the terms asks for."""
    wanted = [term for term in terms if not term.negated]

    def test(message: Message) -> bool:
        try:
            return any(_shows(term, message) for term in wanted)
        except InputError:
            # A pattern that takes too long on one message only fails to point to it.
            return False

    return test


def _shows(term: Term, message: Message) -> bool:
    def is_named(name: str) -> bool:
        return not term.value or name.lower() in alternatives(term.value)

    if term.name.lower() == "called":
        return any(is_named(call.name) for call in message.tool_calls)
    if term.name.lower() == "toolerror":
        error = inferred_error(message.text) if message.role == "tool" else None
        return error is not None and is_named(error.type)
    if term.sign != ":" or not isinstance(field := field_named(term.name), PatternField):
        return False
    if field.place == "thought":
        return bool(term.pattern.search(message.reasoning))
    if field.place != place_of(message.wire, is_reply=message.role == "assistant"):
        return False
    texts = chain([message.text], *map(argument_texts, message.tool_calls))
    return any(map(term.pattern.search, texts))
