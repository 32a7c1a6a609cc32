"""JSON as bytes, for everything that is sent or stored.

msgspec does the work. It refuses lone surrogates and NaN, which models and other tools do
produce, so those values take the standard library's slower path.
"""

import json
import reprlib
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
Json = dict[str, Any]
KeyPath = tuple[str, ...]

_encoder = msgspec.json.Encoder()
_any_value: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


def dumps(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Raises ValueError when `data` is not JSON of the decoder's type."""
    try:
        return decoder.decode(data)
    except ValueError:
        value: T = msgspec.convert(json.loads(data.decode(errors="replace")), decoder.type)
        return value


def loads(data: bytes) -> Any:
    return decode(data, _any_value)


def pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def inline(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def leaves(tree: Json, prefix: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*prefix, name))
        else:
            yield (*prefix, name), value


def texts(value: object) -> Iterator[str]:
    """Every string in a JSON value, but for its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


def dotted(tree: Json) -> Json:
    """The values that aren't null, under dotted keys."""
    return {".".join(path): value for path, value in leaves(tree) if value not in (None, {})}


def snapshot(table: dict[Any, Any]) -> Json:
    """An author's table as plain JSON values, with `repr` for what has no JSON form."""
    plain = {}
    for key, value in table.items():
        try:
            plain[str(key)] = loads(dumps(msgspec.to_builtins(value, enc_hook=_plain)))
        except (TypeError, ValueError, RecursionError):
            plain[str(key)] = reprlib.repr(value)
    return plain


def _plain(value: Any) -> Any:
    # pydantic models and numpy values know their own plain forms.
    for method in ("model_dump", "tolist"):
        if callable(convert := getattr(value, method, None)):
            return convert()
    return repr(value)
