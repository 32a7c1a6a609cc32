"""Reading the model's answer, and checking its quotes against the transcript."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from vf_engine.coerce import as_text
from vf_engine.events.messages import Message
from vf_engine.events.reasoning import answer_in
from vf_engine.jsonio import Json
from vf_engine.read.analysis.content.texts import texts_of
from vf_engine.read.analysis.labels import Answer, Question, Quote
from vf_engine.read.store.transcripts import TraceMessages, Transcript

_SHOWN_CHARS = 300
_MOST_QUOTES = 10
_MOST_BRACES = 200
_decoder = json.JSONDecoder(strict=False)


class Verdict(NamedTuple):
    answer: Answer
    reason: str
    quotes: list[str]


def read_verdict(question: Question, reply: str, *, was_cut_off: bool = False) -> Verdict:
    """Whatever isn't plainly one of the question's answers is unknown."""
    text = answer_in(reply).strip()
    objects = [each for each in _objects(text) if "answer" in each]
    answers = {question.parse(each["answer"]) for each in objects}
    if len(answers) == 1 and not was_cut_off:
        last = objects[-1]
        answer, reason, quotes = answers.pop(), as_text(last.get("reason")), last.get("quotes")
        if answer is None and last["answer"] is not None:
            reason = f"Its answer, {as_text(last['answer'])[:60]!r}, is unclear. {reason}".strip()
        listed = quotes if isinstance(quotes, list) else [quotes]
        texts = [quote for quote in listed if isinstance(quote, str) and quote.strip()]
        return Verdict(answer, reason, texts[:_MOST_QUOTES])
    if not was_cut_off and (answer := question.parse(text)) is not None:
        return Verdict(answer, "", [])
    flaw = "was cut off" if was_cut_off else "holds no one clear answer"
    return Verdict(None, f"Its reply {flaw}: {text[:_SHOWN_CHARS]}", [])


def _objects(text: str) -> Iterator[Json]:
    end = 0
    for start in islice(
        (at for at, char in enumerate(text) if char == "{" and at >= end), _MOST_BRACES
    ):
        try:
            value, end = _decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        yield value


def checked_quotes(quotes: list[str], transcript: Transcript) -> list[Quote]:
    """Only the spacing may differ."""
    if not quotes:
        return []
    texts: dict[int, list[str]] = {}
    for trace in transcript.counted_traces:
        for message in trace.messages:
            own = texts_of([TraceMessages(trace.agent, [message])]).values()
            shown = [Message(message[1]).full_text, *(text for some in own for text in some)]
            texts[message[0]] = [_spaced(text) for text in shown]

    def holder(quote: str) -> int | None:
        return next((n for n, some in texts.items() if any(quote in text for text in some)), None)

    return [Quote(quote, holder(_spaced(quote))) for quote in quotes]


def _spaced(text: str) -> str:
    return " ".join(text.split())
