"""Finding the part of a text that is its mathematical answer, as LaTeX.

math-verify's own search of prose takes 5 from `5\\sqrt{3}`, and the set of both from two boxes.
So it is handed the answer alone.
"""

import re

from vf_engine.run.authoring.answers import extract_boxed_answer
from vf_engine.run.envs.scorers.spelling import respelled

_TAIL_CHARS = 4000
"""An answer with no box is looked for this far back from the end."""

DECIMAL = (
    r"(?:\d{1,3}(?:,\d{2,3}){0,20},\d{3}(?!\d)(?:\.\d+)?|\d++(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:[eE][-+]?\d{1,3}\b)?"
)
_BRACES = r"\{(?:[^{}]|\{[^{}]*+\})*+\}"
_COMMAND = rf"(?:\\frac{_BRACES}{_BRACES}|\\sqrt(?:\[\d\])?{_BRACES}|\\pi(?![a-z]))"
_POWER = rf"\^(?:{_BRACES}|-?\d+)"
_TERM = rf"(?:{DECIMAL}|{_COMMAND})(?:{_POWER})?"
_JOIN = r"(?: *+(?:/|\\times|\\cdot) *+-?| *+[-+]? *+(?=\\))"
_NUMBER = rf"(?:(?<![A-Za-z\d)}}%-])-)?{_TERM}(?:{_JOIN}{_TERM})*+(?: ?\\?%)?"
# The first two are matched only to be passed over: the 2 of cm^2 or cm2 is no number.
_NUMBERS = re.compile(rf"{_POWER}|\b[ckm]?m[23]\b|(?P<answer>{_NUMBER})")
_DELIMITED = r"\$\$[^$]++\$\$|\$(?! )[^$\n]++(?<! )\$(?!\d)|\\\(.{1,500}?\\\)|\\\[.{1,500}?\\\]"
_FORMULAS = re.compile(rf"(?P<formula>{_DELIMITED})|{_NUMBERS.pattern}", re.DOTALL)
_DELIMITERS = re.compile(r"\$|(?<!\\)\\[()\[\]]")
_STATED = re.compile(r"\banswer(?: is\b:?| ?:)|^####|<answer>", re.IGNORECASE | re.MULTILINE)
_TYPEFACE = re.compile(r"\\(?:text|textbf|textrm|mathrm|mathbf|mbox)\b|\^\{?\\circ\}?|°")
_WORD = re.compile(
    r"(?<![\\A-Za-z\d])(?!sqrt|sin\b|cos\b|tan\b|log\b|exp\b)[^\W\d_]{3,}"
    r"|(?<![\\A-Za-z])(?:[ckm]m|[km]g|m[lLi]|ft|in|lb|oz|hr|is|so)\b|(?<=\d )[msg]\b"
)
_ALGEBRA = re.compile(r"[+<>\\]|(?<![A-Za-z^{])-")


def last_number(text: str) -> str | None:
    """The last box, else the last number, which may be a fraction, a root or a power."""
    text = respelled(text)
    if boxed := extract_boxed_answer(text, strict=True).strip():
        return _without_words(boxed)
    numbers = _numbers(text[-_TAIL_CHARS:])
    return numbers[-1] if numbers else None


def final_expression(text: str) -> str | None:
    """The last box, else what follows "the answer is", else the last formula or number."""
    text = respelled(text)
    if boxed := extract_boxed_answer(text, strict=True).strip():
        return _without_words(boxed)
    text = text[-_TAIL_CHARS:]
    *before, stated = _STATED.split(text)
    if before:
        sentence = re.split(r"\. |\n\n|</answer>", stated.strip())[0]
        if expressions := _expressions(sentence):
            # In "3 + 4 = 7, as step 2 shows", it is the first after the equals sign.
            worked_out = _expressions(sentence.rpartition("= ")[2])
            return (worked_out if len(expressions) > 1 and worked_out else expressions)[0]
    expressions = _expressions(text)
    return expressions[-1] if expressions else None


def expected_expression(answer: str) -> str:
    """A task's answer is taken whole, unless it is a worked solution."""
    if "\\boxed" in answer or _STATED.search(answer):
        return final_expression(answer) or answer
    return _without_words(respelled(answer))


def _expressions(text: str) -> list[str]:
    if not _WORD.search(text) and "\n" not in text.strip():
        return [_bare(text)] if _bare(text) else []
    found = (match["formula"] or match["answer"] for match in _FORMULAS.finditer(text))
    return [_without_words(expression) for expression in found if expression]


def _numbers(text: str) -> list[str]:
    return [match["answer"] for match in _NUMBERS.finditer(text) if match["answer"]]


def _bare(expression: str) -> str:
    return _DELIMITERS.sub("", expression).strip().removesuffix(".")


def _without_words(expression: str) -> str:
    """One number among words, such as its unit, stands for itself."""
    expression = _bare(expression)
    if len(expression) > _TAIL_CHARS:
        return expression
    plain = _TYPEFACE.sub("", expression)
    if len(numbers := _numbers(plain)) == 1:
        rest = plain.replace(numbers[0], "0 ", 1)
        is_alone = rest.strip("{ }") == "0"
        if is_alone or (_WORD.search(plain.replace("{", "")) and not _ALGEBRA.search(rest)):
            return numbers[0]
    return expression
