"""Reasoning that a server left in a reply's text, between the model's own tags."""

import re
from typing import NamedTuple

_CLOSING_TAG = {
    "<think>": "</think>",  # DeepSeek, Qwen, GLM and most others
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
_TAG = re.compile("|".join(re.escape(tag) for pair in _CLOSING_TAG.items() for tag in pair))


class SplitText(NamedTuple):
    reasoning: str
    answer: str


def split_reasoning(text: str) -> SplitText:
    """A text with no tags is all answer, and comes back unchanged."""
    reasoning: list[str] = []
    answer: list[str] = []
    awaited: str | None = None
    position = 0
    for tag in _TAG.finditer(text):
        if (awaited and tag[0] != awaited) or _is_mentioned(tag):
            continue
        before, position = text[position : tag.start()], tag.end()
        if awaited:
            reasoning.append(before)
            awaited = None
        elif tag[0] in _CLOSING_TAG:
            answer.append(before)
            awaited = _CLOSING_TAG[tag[0]]
        else:
            # Many chat templates put the opening tag in the prompt, so the reply has only this.
            reasoning += [*answer, before]
            answer = []
    if not position:
        return SplitText("", text)
    (reasoning if awaited else answer).append(text[position:])
    thoughts = (part.strip() for part in reasoning)
    return SplitText("\n\n".join(filter(None, thoughts)), "".join(answer).strip())


def answer_in(text: str) -> str:
    return split_reasoning(text).answer


def _is_mentioned(tag: re.Match[str]) -> bool:
    """Whether the text talks about the tag: it is quoted, or opens between two words."""
    before = tag.string[max(0, tag.start() - 2) : tag.start()]
    after = tag.string[tag.end() : tag.end() + 1]
    if after in ("`", '"', "'") and before.lstrip(" \n(") == after:
        return True
    follows_a_word = before[:1].isalpha() and before.endswith(" ")
    return tag[0] in _CLOSING_TAG and follows_a_word and after in (" ", ",", ".")
