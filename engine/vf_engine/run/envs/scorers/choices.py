"""A row's choices: how they are shown, and which of them its answer names."""

import ast
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_uppercase as LETTERS
from typing import Any, Literal

from vf_engine.jsonio import Json
from vf_engine.run.envs.files.columns import as_text, cell
from vf_engine.run.envs.scorers.exact import is_exactly

AnswerFormat = Literal["letter", "text", "index", "index-from-1"]
_USUAL_FORMATS: tuple[AnswerFormat, ...] = ("letter", "text", "index")
_INSTRUCTION = 'End your reply with "Answer: X", where X is the letter of your choice.'
_HOW_TO_SAY = "say how answers are given with --answer-format letter, text, index or index-from-1"


@dataclass(frozen=True)
class Choices:
    texts: list[str]
    labels: list[str]
    """What the file calls them. The model always sees letters."""

    def shown_after(self, prompt: Any) -> Any:
        """The prompt, or its last user message, with the choices added."""
        lines = (f"{letter}. {text}" for letter, text in zip(LETTERS, self.texts, strict=False))
        shown = "\n".join(lines) + f"\n\n{_INSTRUCTION}"
        if not isinstance(prompt, list):
            return f"{prompt}\n\n{shown}"
        *earlier, last = prompt
        if not isinstance(last, dict) or last.get("role") != "user":
            raise ValueError("the prompt must end with a user message, which the choices follow")
        if isinstance(content := last.get("content", ""), list):
            return [*earlier, {**last, "content": [*content, {"type": "text", "text": shown}]}]
        return [*earlier, {**last, "content": f"{content}\n\n{shown}"}]

    def named(self, answer: Any, formats: Iterable[AnswerFormat]) -> set[int]:
        """The position of each choice that `answer` could mean."""
        text, positions = as_text(answer), range(len(self.texts))
        found: set[int] = set()
        for form in formats:
            if form == "letter":
                label = text.strip("().").upper()
                found.update(place for place in positions if self.labels[place] == label)
            elif form == "text":
                same = [place for place in positions if is_exactly(self.texts[place], answer)]
                alike = (p for p in positions if self.texts[p].casefold() == text.casefold())
                found.update(same or alike)
            else:
                first = 1 if form == "index-from-1" else 0
                found.update(place for place in positions if str(place + first) == text)
        return found

    def letter(self, answer: Any, formats: Iterable[AnswerFormat]) -> str:
        """Raises ValueError."""
        letters = [LETTERS[place] for place in sorted(self.named(answer, formats))]
        if not letters:
            raise ValueError(
                f"the answer {answer!r:.60} names none of the {len(self.texts)} choices; "
                + _HOW_TO_SAY
            )
        if len(letters) > 1:
            raise ValueError(
                f"the answer {answer!r:.60} is ambiguous: it could be choice "
                f"{' or '.join(letters)}; {_HOW_TO_SAY}"
            )
        return letters[0]


def answer_formats(answers: Iterable[tuple[Choices, Any]]) -> tuple[AnswerFormat, ...]:
    """Those that fit all of a file's answers. If none does, each answer may use any."""
    fitting = _USUAL_FORMATS
    for choices, answer in answers:
        fitting = tuple(form for form in fitting if choices.named(answer, [form]))
    return fitting or _USUAL_FORMATS


def read_choices(cells: Json, column: str | None) -> Choices:
    """Raises ValueError."""
    given = cell(cells, column) if column else _usual_choices(cells)
    if not given:
        raise ValueError(
            f"no choices in a column named {column or 'choices or options, nor in A, B, …'}; "
            f"its columns are {', '.join(cells):.500}. Name the right one with --choices-column"
        )
    if isinstance(given, str):
        given = _literal(given)
    labels: Any = None
    if isinstance(given, dict) and "text" in given:
        labels, given = given.get("label"), given["text"]
    elif isinstance(given, dict):
        filled = {label: text for label, text in given.items() if text is not None}
        labels, given = list(filled), list(filled.values())
    if not isinstance(given, list) or not 2 <= len(given) <= len(LETTERS):
        raise ValueError(f'choices must be a list of 2 to 26, such as ["a", "b"]: {given!r:.60}')
    if not isinstance(labels, list) or len(labels) != len(given):
        labels = LETTERS[: len(given)]
    return Choices([*map(as_text, given)], [as_text(label).upper() for label in labels])


def _usual_choices(cells: Json) -> Any:
    if given := cell(cells, "choices") or cell(cells, "options"):
        return given
    return list(takewhile(as_text, map(cells.get, LETTERS)))


def _literal(text: str) -> Any:
    """A list in a CSV cell is JSON, or Python where pandas wrote it."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return read(text.strip())
    return text
