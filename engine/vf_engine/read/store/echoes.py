"""Telling a harness's copy of a message from a new one.

A harness sends each reply back in its own words: without its reasoning, say, or with its arguments
formatted anew. verifiers saves that as a second message beside the first, and with it a copy of
whatever had followed the first.
"""

from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.jsonio import Json


def is_echo(copy: Json, original: Json) -> bool:
    """Of two messages that stand at the same place in a conversation."""
    if copy["role"] != "assistant" or original["role"] != "assistant":
        return copy == original
    calls, original_calls = tool_calls_of(copy), tool_calls_of(original)
    if [call.name for call in calls] != [call.name for call in original_calls]:
        return False
    if any(call.id for call in calls) and [c.id for c in calls] == [c.id for c in original_calls]:
        return True
    # One may hold the other, since reasoning is moved into the text or taken out of it.
    shorter, longer = sorted((_squeezed(text_of(copy)), _squeezed(text_of(original))), key=len)
    return shorter in longer and all(
        _squeezed(call.arguments) == _squeezed(other.arguments)
        for call, other in zip(calls, original_calls, strict=True)
    )


def _squeezed(text: str) -> str:
    return "".join(text.split())


class Echoes:
    """Of one trace, whose messages are added in order."""

    def __init__(self) -> None:
        self.originals: dict[int | None, int] = {}
        """For each copy, the message that it stands for."""
        self._latest: dict[tuple[int | None, str], tuple[int, Json]] = {}
        """By its parent and role, the last message that was no copy."""

    def add(self, number: int, parent: int | None, message: Json, *, is_reply: bool) -> bool:
        """Returns whether it is a copy, which a reply that the model made never is."""
        place = self.originals.get(parent, parent), message["role"]
        earlier = self._latest.get(place)
        if earlier and not is_reply and is_echo(message, earlier[1]):
            self.originals[number] = earlier[0]
            return True
        self._latest[place] = number, message
        return False
