"""The start or the end of a long text, for an error's message.

A key that is cut in two can't be recognised later, so no word is: it is kept whole or left out.
"""

import string

_OF_A_WORD = string.ascii_letters + string.digits + "-_+/=.~"


def head(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    splits_a_word = text[length] in _OF_A_WORD
    return text[:length].rstrip(_OF_A_WORD if splits_a_word else "") + "…"


def tail(text: str, length: int) -> str:
    return head(text[: -length - 2 : -1], length)[::-1]
