"""JSON with text as it was written, which is still safe for a terminal and splits into lines."""

import json
from collections.abc import Iterator

from vf_tui.text.safe import UNSAFE


def json_text(value: object) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:
        # Python writes NaN and Infinity, which are not JSON.
        plain = json.loads(json.dumps(value), parse_constant=lambda _: None)
        text = json.dumps(plain, ensure_ascii=False)
    # Of ASCII's control characters, json leaves only this one as it is.
    if text.isascii() and "\x7f" not in text:
        return text
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def json_pieces(value: object) -> Iterator[str]:
    """An iterator, on its own or as a value of a table, is written as a list an item at a time."""
    if isinstance(value, Iterator):
        yield "["
        for position, item in enumerate(value):
            if position:
                yield ", "
            yield from json_pieces(item)
        yield "]"
    elif isinstance(value, dict) and any(isinstance(item, Iterator) for item in value.values()):
        for position, (key, item) in enumerate(value.items()):
            yield f"{', ' if position else '{'}{json_text(key)}: "
            yield from json_pieces(item)
        yield "}"
    else:
        yield json_text(value)
