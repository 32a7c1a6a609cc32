"""The results of a pass over a run as bytes, for another process or for the cache."""

from functools import cached_property
from hashlib import blake2b
from typing import Any, Generic, TypeVar

import msgspec

from vf_engine.read.store.measurements import Shape

T = TypeVar("T")


def _packed(value: object) -> bytes:
    if isinstance(value, Shape):
        return value.packed
    raise TypeError(type(value))


def _unpacked(kind: type, value: Any) -> object:
    if kind is Shape:
        return Shape.unpacked(value)
    # The only other is a task's key, which may be a tuple.
    return tuple(value) if type(value) is list else value


class Packer(Generic[T]):
    def __init__(self, kind: Any) -> None:
        """`kind` is the type of a result."""
        self._kind = kind
        self._encoder = msgspec.msgpack.Encoder(enc_hook=_packed)

    @cached_property
    def _decoder(self) -> "msgspec.msgpack.Decoder[T]":
        return msgspec.msgpack.Decoder(self._kind, dec_hook=_unpacked)

    def pack(self, result: T) -> bytes:
        return self._encoder.encode(result)

    def unpack(self, data: bytes) -> T:
        """Raises ValueError for a value of another type."""
        return self._decoder.decode(data)


def stable_hash(data: bytes) -> int:
    """Unlike `hash`, it is the same in the next process, which may read it from the cache."""
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)
