"""Reading and writing the FILTER language: terms joined by spaces."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from vf_engine.errors import InputError
from vf_engine.read.analysis.field_types import PathField, PatternField, TextField
from vf_engine.read.analysis.fields import field_named
from vf_engine.read.analysis.patterns import Pattern

Form = Literal["words", "phrase", "regex"]
_SIGN = re.compile("<=|>=|!=|==|=|<|>")
_PARTS = re.compile(r"(?P<name>.*?)(?P<sign><=|>=|!=|==|=|<|>|:|$)(?P<value>.*)", re.DOTALL)
_WORD = re.compile(r"""(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""", re.DOTALL)
# It ends at the first slash that ends a word, and doesn't run on into another such term.
_REGEX_TERM = re.compile(r"(-?)([\w.-]+):/((?:\\.|(?!\s-?[\w.]+:/\S)[^\\])+?)/(i?)(?=\s|$)")


@dataclass(frozen=True)
class Term:
    """Such as `reward<0.5`, `status:failed`, `said:"give up"` or `-retried`."""

    name: str
    sign: str = ""
    value: str = ""
    negated: bool = False
    form: Form = "words"
    """Commas part words, but not a phrase."""

    @property
    def pattern(self) -> Pattern:
        """Raises InputError."""
        return _pattern(self.value, self.form)

    def __str__(self) -> str:
        return ("-" if self.negated else "") + shlex.quote(self.name) + self.sign + self._written

    @property
    def _written(self) -> str:
        if self.form == "regex":
            # A slash before a space would end it.
            escaped = re.sub(r"\\.|/", lambda m: r"\/" if m[0] == "/" else m[0], self.value)
            return f"/{escaped}/"
        if self.form == "phrase" and not re.fullmatch(r"[\w.-]+", self.value):
            return '"' + re.sub(r'["\\]', r"\\\g<0>", self.value) + '"'
        return shlex.quote(self.value) if self.sign else ""


@lru_cache(maxsize=256)
def _pattern(value: str, form: Form) -> Pattern:
    if form == "regex":
        return Pattern(value)
    words = [word for word in value.split(",") if word] if form == "words" else []
    return Pattern.of_phrases(words or [value])


def parse(text: str) -> list[Term]:
    """Raises InputError."""
    return list(_terms(text.strip()))


def _terms(text: str) -> Iterator[Term]:
    while text:
        match = _REGEX_TERM.match(text)
        if match and isinstance(field_named(match[2]), PatternField | PathField):
            source = f"(?i){match[3]}" if match[4] else match[3]
            yield Term(match[2], ":", source, negated=bool(match[1]), form="regex")
            text = text[match.end() :].lstrip()
            continue
        word, text = _next_word(text)
        # People type `reward < 0.5` as readily as `reward<0.5`.
        while text and (_lacks_value(word) or _SIGN.match(text)):
            more, text = _next_word(text)
            word += more
        yield _term(word)


def _next_word(text: str) -> tuple[str, str]:
    """With its quotes, and then the rest."""
    match = _WORD.match(text)
    if not match or text[match.end() : match.end() + 1].strip():
        raise InputError("a quote is not closed")
    return match[0], text[match.end() :].lstrip()


def _lacks_value(word: str) -> bool:
    parts = _PARTS.fullmatch(word)
    return bool(parts and parts["sign"] and not parts["value"].strip("<>=:"))


def _term(written: str) -> Term:
    word = "".join(shlex.split(written))
    body = word.removeprefix("-")
    name, colon, value = body.partition(":")
    sign, field = _SIGN.search(body), field_named(name)
    takes_text = isinstance(field, TextField | PatternField | PathField) and not _SIGN.search(name)
    if sign and not (colon and takes_text):
        name, colon, value = body[: sign.start()], sign[0], body[sign.end() :]
    if not name or (colon and not value):
        raise InputError(f"{word} needs {'a value after it' if name else 'a name'}")
    is_phrase = isinstance(field, PatternField) and written.endswith(("'", '"'))
    return Term(name, colon, value, body != word, "phrase" if is_phrase else "words")


def spelled(terms: Iterable[Term]) -> str:
    return " ".join(map(str, terms))
