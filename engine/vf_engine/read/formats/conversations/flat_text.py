"""Guessing the turns of a conversation that was saved as the text that the model saw."""

import re

from vf_engine.jsonio import Json

GUESSED = "turns are guessed from flat text"
_ROLES = "system|user|assistant|tool"
_MARKED = re.compile(rf"(?:<\|im_end\|>\s*)?<\|im_start\|>({_ROLES})\n")
_BARE = re.compile(rf"(?:^|\n)({_ROLES})(?:\n|\Z)")
"""Decoding drops the special tokens, which leaves each role on a line of its own."""


def split_turns(prompt: str, output: str) -> tuple[list[Json], list[Json]] | None:
    """The prompt's messages and the output's. None for a prompt with no sign of a chat template."""
    marker = _MARKED if prompt.startswith("<|im_start|>") else _BARE
    before, *parts = marker.split(prompt)
    if before or not parts or parts[-2] != "assistant":
        return None
    given = [_message(*pair) for pair in zip(parts[:-2:2], parts[1:-2:2], strict=True)]
    # A template may begin the reply for the model, as with <think>.
    text = parts[-1] + output
    said, start, role = [], 0, "assistant"
    marks = list(marker.finditer(text))
    # A role's name in a reply starts a turn only if the model is asked again after it.
    last = max((mark.start() for mark in marks if mark[1] == "assistant"), default=-1)
    for mark in marks:
        is_next = mark[1] != "system" and (mark[1] != "assistant" or role != "assistant")
        if is_next and mark.start() <= last:
            said.append(_message(role, text[start : mark.start()]))
            start, role = mark.end(), mark[1]
    return given, [*said, _message(role, text[start:].removesuffix("<|im_end|>"))]


def _message(role: str, text: str) -> Json:
    return {"role": role, "content": text}
