"""Where in an episode a text stands: in a reply, its reasoning, a prompt or a tool's result."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, get_args

from vf_engine import jsonio
from vf_engine.coerce import as_dict
from vf_engine.events.messages import WireToolCall, split_message, tool_calls_of
from vf_engine.jsonio import Json
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.store.transcripts import TraceMessages, Transcript

Place = Literal["said", "thought", "prompt", "result"]
PLACES: tuple[Place, ...] = get_args(Place)
Texts = dict[Place, list[str]]


def argument_texts(call: WireToolCall) -> Iterator[str]:
    """As they are shown, and then as they were written."""
    if "\\" in call.arguments:
        try:
            values = as_dict(jsonio.loads(call.arguments.encode(errors="replace"))).values()
        except (ValueError, RecursionError):
            pass
        else:
            yield from (value for value in values if isinstance(value, str))
    yield call.arguments


def place_of(message: Json, *, is_reply: bool) -> Place:
    """Of its content. An example of a reply is part of the prompt."""
    if is_reply:
        return "said"
    return "result" if message["role"] == "tool" else "prompt"


def texts_of(traces: Iterable[TraceMessages]) -> Texts:
    texts: Texts = {"said": [], "thought": [], "prompt": [], "result": []}
    for trace in traces:
        for _, message, is_reply in trace.messages:
            reasoning, text = split_message(message)
            here = texts[place_of(message, is_reply=is_reply)]
            if text:
                here.append(text)
            if reasoning:
                texts["thought" if is_reply else "prompt"].append(reasoning)
            if "tool_calls" in message:
                for call in tool_calls_of(message):
                    here += argument_texts(call)
    return texts


class Content:
    """One episode's transcript, taken apart once however many things are asked of it."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._lowered: dict[Place, str] = {}

    @cached_property
    def texts(self) -> Texts:
        """Of every agent and attempt."""
        return texts_of(self.transcript.traces)

    @cached_property
    def counted_texts(self) -> Texts:
        """Of the traces that the reward is for."""
        counted = self.transcript.counted_traces
        return self.texts if len(counted) == len(self.transcript.traces) else texts_of(counted)

    def matches(self, place: Place, pattern: Pattern) -> bool:
        """Raises InputError for a pattern that takes too long."""
        if (lowered := self._lowered.get(place)) is None:
            lowered = self._lowered[place] = "\0".join(self.texts[place]).lower()
        if pattern.phrases:
            return any(phrase in lowered for phrase in pattern.phrases)
        return pattern.may_match(lowered) and any(map(pattern.search, self.texts[place]))
