"""Reading a final answer out of a reply."""

import re

_BOX = "\\boxed{"


def extract_boxed_answer(text: str, strict: bool = False) -> str:
    """What the last `\\boxed{...}` holds. With none, the whole text, or "" if `strict`."""
    _, box, rest = text.rpartition(_BOX)
    open_braces = 1
    for brace in re.finditer("[{}]", rest if box else ""):
        open_braces += 1 if brace[0] == "{" else -1
        if not open_braces:
            return rest[: brace.start()]
    return "" if strict else text
