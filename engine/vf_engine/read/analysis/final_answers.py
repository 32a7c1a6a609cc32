"""What an episode answered, in a few words. It is a guess from the usual ways to mark an answer,
for a reader to skim, and no reward depends on it."""

import json
import re
from contextlib import suppress

from vf_engine.coerce import as_text
from vf_engine.events.messages import Message
from vf_engine.read.store.episode import EpisodeDetail

ANSWER_CHARS = 200
_READ_CHARS = 20_000
_INSIDE = r"[^{}]"
_BRACED = rf"(?:{_INSIDE}|\{{(?:{_INSIDE}|\{{(?:{_INSIDE}|\{{{_INSIDE}*\}})*\}})*\}})*"
_MARKED = (
    re.compile(rf"\\boxed\{{({_BRACED})\}}"),
    re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL),
    re.compile(r"^(?:[#* ]{0,8}(?:final )?answer[* ]{0,4}:|####(?= -?\d))(.*\w.*)", re.I | re.M),
)
"""The surest first. The last match of one is the answer."""
_CLOSING_TAG = re.compile(r"</(\w+)>$")
_CONCLUSION = re.compile(r"^\W*(so|thus|therefore|hence)\b|\banswer is\b| = ", re.IGNORECASE)
_HEADING = re.compile(r"\A#{1,6} .*\n")
_BOLD = re.compile(r"\*\*(\S[^*\n]*)\*\*")
_FENCE = "```"


def last_reply(detail: EpisodeDetail) -> Message | None:
    """Of the agent that the reward is for, and not of a sub-agent or a summary."""
    trace = detail.main_trace
    requests = trace.root.requests if trace else []
    turns = [request for request in requests if request.event.purpose == "turn"]
    return next(filter(None, map(detail.last_reply, reversed(turns))), None)


def final_answer(reply: Message) -> str:
    """Empty where the reply has neither text nor a tool call."""
    if text := reply.text.strip():
        answer = _answer_in(text[-_READ_CHARS:]) or _as_prose(text[:_READ_CHARS])
        return " ".join(answer.split())[:ANSWER_CHARS]
    calls = (f"{call.name}({_values(call.arguments)[:ANSWER_CHARS]})" for call in reply.tool_calls)
    return " ".join(" ".join(calls).split())[:ANSWER_CHARS]


def _values(arguments: str) -> str:
    """Without JSON's names, quotes and escapes."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(arguments), dict):
            return ", ".join(map(as_text, parsed.values()))
    return arguments


def _as_prose(markdown: str) -> str:
    """A heading and bold type only take room in a row."""
    return _BOLD.sub(r"\1", _HEADING.sub("", markdown))


def _answer_in(text: str) -> str | None:
    for pattern in _MARKED:
        if (found := pattern.findall(text)) and (marked := found[-1].strip("* \n")):
            return str(marked)
    if (tag := _CLOSING_TAG.search(text)) and (opening := f"<{tag[1]}>") in text:
        return text[: tag.start()].rpartition(opening)[2].strip()
    if text.endswith(_FENCE) and text.count(_FENCE) > 1:
        block = text.removesuffix(_FENCE).rpartition(_FENCE)[2]
        return block.partition("\n")[2].strip()
    # Working ends in its result, but other prose starts with its point and ends in a courtesy.
    last = text.rpartition("\n")[2]
    return _as_prose(last) if _CONCLUSION.search(last) else None
