"""A regular expression that can't hang the screen, and that knows which lines can't match it."""

import re
import warnings
from collections.abc import Sequence
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from vf_engine.errors import InputError
from vf_engine.read.reader import Sieve

_PATIENCE_SECONDS = 0.2
_SECONDS_A_CHAR = 1e-7
_UNESCAPED = re.compile(r"[ !#$%(-.0-;=?-\[\]-~]+")
"""Every writer of JSON leaves these as they are, however deep the string is nested."""


class Pattern:
    def __init__(self, source: str, *, ignore_case: bool | None = None) -> None:
        """By default case is ignored unless `source` has a capital. Raises InputError."""
        # Imported here, since most commands match no pattern.
        import regex

        if ignore_case is None:
            ignore_case = not any(map(str.isupper, re.sub(r"\\.", "", source)))
        flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = _parser.parse(source)
            self._forward = regex.compile(source, flags)
            self._backward = regex.compile(source, flags | regex.REVERSE)
        except (re.error, regex.error, RecursionError, OverflowError) as error:
            raise InputError(f"bad pattern: {error}") from None
        self.source = source
        self.ignores_case = ignore_case or re.search(r"\(\?[a-zA-Z]*i", source) is not None
        # `regex` reads [[:alpha:]] as a class, where `re` would see literal text after it.
        needles = [] if "[:" in source else _needles(parsed)
        self._needles = [needle.lower() if self.ignores_case else needle for needle in needles]
        self._lowered_needles = [needle.decode().lower() for needle in needles]
        self.phrases: tuple[str, ...] = ()
        """In lower case, if it is only a choice of plain phrases."""

    @classmethod
    def of_phrases(cls, phrases: Sequence[str]) -> "Pattern":
        """Any of them, in either case."""
        pattern = cls("|".join(map(escaped, phrases)), ignore_case=True)
        pattern.phrases = tuple(phrase.lower() for phrase in phrases)
        return pattern

    @property
    def sieve(self) -> Sieve | None:
        """None where a match need hold no literal text."""
        return Sieve(tuple(self._needles), self.ignores_case) if self._needles else None

    def may_match(self, lowered: str) -> bool:
        """A quick test of a text in lower case."""
        needles = self._lowered_needles
        return not needles or any(needle in lowered for needle in needles)

    def search(self, text: str, *, backward: bool = False) -> tuple[int, int] | None:
        """Raises InputError for a pattern that backtracks without end."""
        compiled = self._backward if backward else self._forward
        try:
            match = compiled.search(text, timeout=_PATIENCE_SECONDS + len(text) * _SECONDS_A_CHAR)
        except TimeoutError:
            raise InputError("the pattern takes too long to match; simplify it") from None
        return match.span() if match else None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """To highlight."""
        try:
            return [m.span() for m in self._forward.finditer(text, timeout=0.02) if m[0]]
        except TimeoutError:
            return []


def escaped(phrase: str) -> str:
    """Unlike `re.escape`, it leaves spaces readable."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", phrase)


def _needles(items: Any) -> list[bytes]:
    """Bytes of which every match holds at least one. None where that can't be said."""
    options: list[list[bytes]] = []
    literal = ""
    for kind, argument in items:
        literal += chr(argument) if kind is _parser.LITERAL else "\0"
        if kind is _parser.SUBPATTERN or (kind.name.endswith("_REPEAT") and argument[0] > 0):
            options.append(_needles(argument[-1]))
        elif kind is _parser.BRANCH and all(branches := list(map(_needles, argument[1]))):
            options.append([needle for branch in branches for needle in branch])
    # What was saved as compact JSON is shown with a space after each comma and colon.
    stored = re.sub(r"(?<=[,:]) ", "\0", literal)
    options += [[run.encode()] for run in _UNESCAPED.findall(stored)]
    for char in literal:
        if "\x80" <= char <= "\uffff" and char.isprintable() and char.lower() == char.upper():
            options.append([char.encode(), *{b"u%04x" % ord(char), b"u%04X" % ord(char)}])
    return max(filter(None, options), key=lambda each: min(map(len, each)), default=[])
