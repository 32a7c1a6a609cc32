"""The first or last few characters of a key, where another program has cut the rest off.

So short a piece could be chance. It counts only if it is no ordinary word or number, and if it
stands at what looks like a cut.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

SHORTEST_PIECE = 4
_NEVER_BY_CHANCE = 8
"""From this length, a piece may also be the end or the start of a longer word."""
_ORDINARY = re.compile(r"[\W_]*(([A-Z]?[a-z]+|[A-Z]+|\d+|api\d+|v\d)([\W_]+|$))*")
"""Words and numbers, which covers the public starts of keys, such as `sk-ant-api03-`."""
_CUT_FOLLOWS = re.compile(r"""['"`]| ?([\r\n]|\Z|[\[(<]?(\.\.\.|…|\*\*\*|truncated))""")
_CUT_PRECEDES = re.compile(r"""(['"`\r\n]|\A|\.\.\.|…|\*\*\*|truncated)[\])>]? ?\Z""")
_LONGEST_PASSWORD = 16
"""A secret no longer than this may well be words, so away from a cut it counts only whole."""
_LONGEST_MARK = len("truncated] ")


class Ends(NamedTuple):
    """A key, and the least of its start and of its end that counts as a piece of it."""

    key: str
    start: str
    end: str


def telling_ends(key: str, longest: int) -> Ends:
    lengths = range(SHORTEST_PIECE, longest)
    start = next((key[:n] for n in lengths if not _ORDINARY.fullmatch(key[:n])), key[:longest])
    end = next((key[-n:] for n in lengths if not _ORDINARY.fullmatch(key[-n:])), key[-longest:])
    return Ends(key, start, end)


def piece_spans(text: str, ends: Ends, anywhere_from: int) -> Iterator[tuple[int, int]]:
    """Where the key and its pieces are. One of `anywhere_from` characters needs no cut."""
    key = ends.key
    if len(key) <= _LONGEST_PASSWORD:
        anywhere_from = len(key)
    for start in places(text, ends.start[:anywhere_from]):
        length = _shared(key, text[start : start + len(key)])
        is_apart = length >= _NEVER_BY_CHANCE or not text[start - 1 : start].isalnum()
        if length >= anywhere_from or (is_apart and _CUT_FOLLOWS.match(text, start + length)):
            yield start, start + length
    for place in places(text, last := ends.end[-anywhere_from:]):
        end = place + len(last)
        length = _shared(key[::-1], text[max(0, end - len(key)) : end][::-1])
        start = end - length
        is_apart = length >= _NEVER_BY_CHANCE or not text[end : end + 1].isalnum()
        if length >= anywhere_from or (
            is_apart and _CUT_PRECEDES.search(text, max(0, start - _LONGEST_MARK), start)
        ):
            yield start, end


def places(text: str, part: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + len(part))


def _shared(first: str, second: str) -> int:
    """How many characters they start with in common."""
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071
