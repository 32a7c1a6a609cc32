"""The score in a judge's reply."""

import re

_MARKUP = r"[\s*_`]*+"
_NUMBER = r"[0-9]++(?:\.[0-9]++|,[0-9]{1,2})?|\.[0-9]++"
_LABEL = re.compile(rf"[\s#*_`]*+(?:final )?score{_MARKUP}[:：=]", re.IGNORECASE)
_VALUE = re.compile(
    rf"{_MARKUP}(?P<value>{_NUMBER}){_MARKUP}"
    rf"(?:(?P<percent>%)|(?:/|out of){_MARKUP}(?P<scale>{_NUMBER}))?{_MARKUP}\.?{_MARKUP}",
    re.IGNORECASE,
)


class UnclearVerdict(Exception):
    """The message says why, as what the reply does or lacks."""


def read_score(reply: str) -> float:
    """Only a whole `SCORE: x` line counts, and where there are several they must agree."""
    scores = {
        _score(line[label.end() :]) for line in reply.splitlines() if (label := _LABEL.match(line))
    }
    if not scores:
        raise UnclearVerdict("has no `SCORE: x` on a line of its own")
    if len(scores) > 1:
        raise UnclearVerdict("has `SCORE:` lines that disagree")
    return scores.pop()


def _score(text: str) -> float:
    found = _VALUE.fullmatch(text)
    if found is None:
        raise UnclearVerdict("has a `SCORE:` line that holds something other than one number")
    value = float(found["value"].replace(",", "."))
    scale = 100 if found["percent"] else float((found["scale"] or "1").replace(",", "."))
    if not scale or not 0 <= value / scale <= 1:
        raise UnclearVerdict("has a score that is not between 0 and 1")
    return value / scale
