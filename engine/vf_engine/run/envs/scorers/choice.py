"""Which choice a reply makes."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from vf_engine.run.authoring.answers import extract_boxed_answer

_MARKUP = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\b|\\[()]|</?answer>|[*`${}]")
_STATED = re.compile(
    r"\b(?:answer|choice|option)(?: is\b:?| ?[:：])\s*+(?:(?:option|choice) )?", re.IGNORECASE
)
_LETTER_ALONE = re.compile(r"[(\[]?([A-Za-z])[)\].:]*")
# A and I are also words, so they need punctuation after them, or a word such as "is" or "or".
_LETTER = re.compile(
    r"(?<![A-Za-z0-9'’°.-])(?![AI] (?!is\b|or\b|and\b|because\b)[a-z0-9])"
    r"([A-Z])(?![A-Za-z0-9'’+#-]|\.[A-Za-z])"
)
_LEADING_LETTER = re.compile(rf"[(\[]?{_LETTER.pattern}")
_HEDGE = re.compile(r"[)\]]?(?:,? or |,? and |, ?| ?/ ?)\(?[A-Z]\b(?! [a-z])")


def chosen_letter(reply: str, choices: Sequence[str]) -> str | None:
    """From the last box, else the last stated answer, else all of it. None if it is unclear."""
    text = _plain(extract_boxed_answer(reply, strict=True) or reply)
    texts = {letter: _plain(choice) for letter, choice in zip(LETTERS, choices, strict=False)}
    for stated in reversed(list(_STATED.finditer(text))[-3:]):
        line = text[stated.end() :].partition("\n")[0].strip()
        if named := _as_a_whole(line, texts) or _leading(line, texts) or _mentioned(line, texts):
            return _only(named)
    lines = [line.strip() for line in text.split("\n")]
    if _LETTER_ALONE.fullmatch(lines[-1]):
        return _only(_as_a_whole(lines[-1], texts))
    if _as_a_whole(lines[0], texts) or _as_a_whole(lines[-1], texts):
        # Unless it only lists the choices again.
        return _only({letter for line in set(lines) for letter in _as_a_whole(line, texts)})
    return _only(_as_a_whole(text, texts) or _mentioned(text, texts))


def _plain(text: str) -> str:
    return _MARKUP.sub("", text).strip()


def _only(letters: set[str]) -> str | None:
    return next(iter(letters)) if len(letters) == 1 else None


def _as_a_whole(text: str, texts: dict[str, str]) -> set[str]:
    """The text is a letter, a choice's own words, or both, and nothing more."""
    if (alone := _LETTER_ALONE.fullmatch(text)) and alone[1].upper() in texts:
        return {alone[1].upper()}
    words = text.rstrip(".").casefold()
    return {
        letter
        for letter, choice in texts.items()
        for label in ("", f"{letter}. ", f"{letter}) ", f"({letter}) ")
        if (label + choice).rstrip(".").casefold() == words
    }


def _leading(line: str, texts: dict[str, str]) -> set[str]:
    """A stated answer may go on to give its reasons, but not to offer another letter."""
    first = _LEADING_LETTER.match(line)
    if first is None or first[1] not in texts or _HEDGE.match(line, first.end()):
        return set()
    return {first[1]}


def _mentioned(text: str, texts: dict[str, str]) -> set[str]:
    """Every choice that is named, by its words or by its letter."""
    named = set()
    # Longest first, and each is taken out: "New York" mentions neither "York" nor a letter.
    for letter in sorted(texts, key=lambda letter: -len(texts[letter])):
        words = texts[letter].rstrip(".")
        if words and not _LETTER_ALONE.fullmatch(words):
            pattern = rf"(?<![\w.-]){re.escape(words)}(?!\w|[.,]\d)"
            text, count = re.subn(pattern, " ", text, flags=re.IGNORECASE)
            if count:
                named.add(letter)
    return named | (set(_LETTER.findall(text)) & set(texts))
