"""Reading a zstd or gzip file as far as it can be read, and seeking in it.

The libraries' own file objects won't do. At the first fault they give up the rest of the file and
what they had buffered, and they seek by decompressing from the start of a chunk of gigabytes.
"""

import io
import os
import sys
import zlib
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, Protocol

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

GAP = b"<compressed data was lost here>\n"
"""Ends the line at which a fault begins, so that the loss is met, and reported, as a bad line."""
LOST = "its compressed data is damaged or cut short, so an unknown number of lines is lost"
_FEED_BYTES = 1 << 12
"""It bounds what one call can unpack to 128 MB."""
_SCAN_BYTES = 1 << 16
_SKIPPABLE = b"\x2a\x4d\x18"
"""Follows the first byte of a zstd frame that holds no data, such as a seek table."""


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, /) -> bytes: ...


class Codec(NamedTuple):
    magic: bytes
    decompressor: Callable[[], Decompressor]


ZSTD = Codec(b"\x28\xb5\x2f\xfd", zstd.ZstdDecompressor)
GZIP = Codec(b"\x1f\x8b\x08", lambda: zlib.decompressobj(wbits=16 + zlib.MAX_WBITS))


def codec_of(name: str, head: bytes) -> Codec | None:
    """From a file's first four bytes, or from its name where it was cut before their end."""
    if head == ZSTD.magic or head[1:] == _SKIPPABLE:
        return ZSTD
    if head.startswith(GZIP.magic):
        return GZIP
    return {".zst": ZSTD, ".gz": GZIP}.get(os.path.splitext(name)[1]) if len(head) < 4 else None


class Frame(NamedTuple):
    """Where a stretch begins that unpacks by itself: a zstd frame, or a gzip member."""

    unpacked: int
    packed: int


class Unpacked(io.RawIOBase):
    def __init__(self, descriptor: int, codec: Codec, frames: list[Frame]) -> None:
        """It adds those that it meets to `frames`, by which a later reader can seek."""
        self._descriptor, self._codec, self._frames = descriptor, codec, frames
        self._size = os.fstat(descriptor).st_size
        self._position = 0
        self._pieces = self._unpack_from(Frame(0, 0))
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            raise io.UnsupportedOperation("it seeks only from the start")
        found = bisect_right(self._frames, offset, key=lambda frame: frame.unpacked)
        frame = self._frames[found - 1] if found else Frame(0, 0)
        if not frame.unpacked <= self._position <= offset:
            self._position, self._piece = frame.unpacked, memoryview(b"")
            self._pieces = self._unpack_from(frame)
        while self._position < offset and self._take(offset - self._position):
            pass
        return self._position

    def _take(self, size: int) -> memoryview:
        piece = self._piece or memoryview(next(self._pieces, b""))
        taken, self._piece = piece[:size], piece[size:]
        self._position += len(taken)
        return taken

    def _unpack_from(self, frame: Frame) -> Iterator[bytes]:
        """No piece is empty. The last ends a line, since no more of that line will come."""
        unpacked, ends_line = frame.unpacked, True
        for piece in self._through_frames(frame.packed):
            if isinstance(piece, int):
                frame = Frame(unpacked, piece)
            elif piece:
                if not self._frames or self._frames[-1].unpacked < frame.unpacked:
                    self._frames.append(frame)
                unpacked, ends_line = unpacked + len(piece), piece.endswith(b"\n")
                yield piece
        if not ends_line:
            yield b"\n"

    def _through_frames(self, start: int) -> Iterator[bytes | int]:
        """Each frame's place in the file, and then its data."""
        while True:
            yield start
            end = yield from self._frame(start)
            if end is None:
                if self._read(start + 1, len(_SKIPPABLE)) != _SKIPPABLE:
                    yield GAP
                end = self._next_frame(start + 1)
            if (start := end) >= self._size:
                return

    def _frame(self, start: int) -> Generator[bytes, None, int | None]:
        """Returns where the frame ends, or None if it is damaged or cut short."""
        decompressor, place = self._codec.decompressor(), start
        while data := self._read(place, _FEED_BYTES):
            try:
                yield decompressor.decompress(data)
            except (zlib.error, zstd.ZstdError):
                yield self._before_fault(start, place)
                return None
            place += len(data)
            if decompressor.eof:
                return place - len(decompressor.unused_data)
        return None

    def _before_fault(self, start: int, failed: int) -> bytes:
        """A call that fails returns nothing, so its input is fed again, a byte at a time."""
        decompressor, saved = self._codec.decompressor(), []
        for place in range(start, failed, _FEED_BYTES):
            decompressor.decompress(self._read(place, _FEED_BYTES))
        for byte in self._read(failed, _FEED_BYTES):
            try:
                saved.append(decompressor.decompress(bytes([byte])))
            except (zlib.error, zstd.ZstdError):
                break
        return b"".join(saved)

    def _next_frame(self, start: int) -> int:
        magic = self._codec.magic
        for place in range(start, self._size, _SCAN_BYTES):
            if (found := self._read(place, _SCAN_BYTES + len(magic)).find(magic)) >= 0:
                return place + found
        return self._size

    def _read(self, place: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, place)
