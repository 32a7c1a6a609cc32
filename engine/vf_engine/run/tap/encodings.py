"""Unpacking a copy of a compressed body, as its pieces arrive."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from vf_engine.read.formats.jsonl.compressed import zstd

_GZIP_OR_ZLIB = partial(zlib.decompressobj, zlib.MAX_WBITS | 32)
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": _GZIP_OR_ZLIB,
    "x-gzip": _GZIP_OR_ZLIB,
    "deflate": _GZIP_OR_ZLIB,
    "zstd": zstd.ZstdDecompressor,
}
_PLAIN = ("", "identity")


def readable(accepted: str) -> str:
    """An Accept-Encoding header, less what can't be unpacked here."""
    offers = accepted.split(",")
    known = (*_DECOMPRESSORS, *_PLAIN)
    kept = [offer for offer in offers if offer.partition(";")[0].strip().lower() in known]
    return ",".join(kept).strip() or "identity"


class Unpacker:
    def __init__(self, encoding: str, most_bytes: int) -> None:
        self._encoding = encoding.strip().lower()
        self._most_bytes = self._room = most_bytes
        self._stream: Any = None

    def unpack(self, data: bytes) -> bytes:
        """Raises ValueError."""
        if self._encoding in _PLAIN:
            return data
        if self._encoding not in _DECOMPRESSORS:
            raise ValueError(f"its encoding, {self._encoding[:40]}, is unknown")
        pieces = []
        while data:
            if self._stream is None or self._stream.eof:
                self._stream = _DECOMPRESSORS[self._encoding]()
            try:
                pieces.append(self._stream.decompress(data, self._room + 1))
            except (zlib.error, zstd.ZstdError):
                raise ValueError(f"it is not valid {self._encoding}") from None
            self._room -= len(pieces[-1])
            if self._room < 0:
                raise ValueError(f"it unpacks to over {self._most_bytes >> 20} MB")
            data = self._stream.unused_data
        return b"".join(pieces)
