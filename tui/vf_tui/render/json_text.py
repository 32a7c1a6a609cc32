"""JSON with text as it was written, which is still safe for a terminal and splits into lines."""

import json
from collections.abc import Iterator
from itertools import groupby
from types import GeneratorType

from vf_tui.render.safe import UNSAFE

_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def json_text(value: object) -> str:
    try:
        text = _encoder.encode(value)
    except ValueError:
        # Python writes NaN and Infinity, which are not JSON.
        text = _encoder.encode(json.loads(json.dumps(value), parse_constant=lambda _: None))
    # Of ASCII's control characters, json leaves only this one as it is.
    if text.isascii() and "\x7f" not in text:
        return text
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def json_pieces(value: object) -> Iterator[str]:
    """A generator, on its own or as a value of a table, is written as a list an item at a time."""
    if isinstance(value, GeneratorType):
        yield "["
        for position, item in enumerate(value):
            if position:
                yield ", "
            yield from json_pieces(item)
        yield "]"
    elif isinstance(value, dict) and GeneratorType in map(type, value.values()):
        opening = "{"
        # The plain items between two generators are encoded together, which is quicker.
        for is_lazy, items in groupby(value.items(), lambda item: type(item[1]) is GeneratorType):
            if is_lazy:
                for key, item in items:
                    yield f"{opening}{json_text(key)}: "
                    yield from json_pieces(item)
                    opening = ", "
            else:
                yield opening + json_text(dict(items))[1:-1]
                opening = ", "
        yield "}"
    else:
        yield json_text(value)
