"""The one sanitiser. Text from models, tools and files passes through it to reach a terminal."""

import re

UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_COLOUR = re.compile("\x1b\\[[0-9;]*m")


def without_colours(text: str) -> str:
    """For logs, which programs colour even when they write to a file."""
    return _COLOUR.sub("", text)


def _visible(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def clean(text: str) -> str:
    """Control characters, bidi controls and lone surrogates, made visible and harmless."""
    return UNSAFE.sub(_visible, text.replace("\r\n", "\n"))


def clean_line(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return clean(text).replace("\n", " ").replace("\t", "    ")
