"""A file of records, plain or compressed, followed by polling."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

MAX_RECORD_BYTES = 256 << 20
TOO_LONG = f"it is over the limit of {MAX_RECORD_BYTES >> 20} MB for one record"
BLOCK_BYTES = 1 << 17
"""Small enough to stay in the processor's cache between being read and being parsed."""
_SAMPLE_BYTES = 1024
_ZSTD, _GZIP = b"\x28\xb5\x2f\xfd", b"\x1f\x8b"
_SEEK_TABLE = b"\xb1\xea\x92\x8f"


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Raises OSError, also for compressed data that is damaged or cut short."""
    with path.open("rb") as raw:
        magic = raw.peek(4)[:4]
        if magic != _ZSTD and not magic.startswith(_GZIP):
            yield raw
            return
        import pyzstd

        try:
            if magic != _ZSTD:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=raw))
            else:
                end = os.pread(raw.fileno(), 4, os.fstat(raw.fileno()).st_size - 4)
                kind = pyzstd.SeekableZstdFile if end == _SEEK_TABLE else pyzstd.ZstdFile
                yield cast(IO[bytes], kind(raw))
        except (EOFError, zlib.error, pyzstd.ZstdError, pyzstd.SeekableFormatError) as error:
            raise OSError(0, f"its compressed data is damaged or cut short ({error})") from None


def blocks(file: IO[bytes], size: int = BLOCK_BYTES) -> Iterator[bytes | int]:
    """Whole lines, but for the file's last. A line over the limit comes as its length."""
    while block := file.read(size):
        if block.endswith(b"\n"):
            yield block
            continue
        start = block.rfind(b"\n") + 1
        rest = file.readline(MAX_RECORD_BYTES - (len(block) - start) + 1)
        if rest.endswith(b"\n") or len(block) - start + len(rest) <= MAX_RECORD_BYTES:
            yield block + rest
            continue
        yield block[:start]
        length = len(block) - start + len(rest)
        while not rest.endswith(b"\n") and (rest := file.readline(BLOCK_BYTES)):
            length += len(rest)
        yield length


class Replaced(Exception):
    """The file no longer begins with what was read from it."""


class RecordFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        """Where the next line starts, in uncompressed bytes."""
        self.lines = 0
        self._stamp: tuple[int, int, int] | None = None
        self._head = self._tail = b""

    @property
    def current(self) -> Path:
        """prime-rl compresses a full chunk, and then removes the plain one."""
        packed = self.path.with_name(f"{self.path.name}.zst")
        return self.path if self.path.exists() or not packed.exists() else packed

    def has_changed(self) -> bool:
        """Raises OSError, or Replaced."""
        # Opened, not only looked at, since that makes a network disk refresh what it has cached.
        with self.current.open("rb", buffering=0) as raw:
            status = os.fstat(raw.fileno())
        old, self._stamp = self._stamp, (status.st_size, status.st_mtime_ns, status.st_ino)
        if old is None or old[:2] == self._stamp[:2]:
            return old is None
        if self.offset:
            with opened(self.current) as file:
                head = file.read(len(self._head))
                file.seek(self.offset - len(self._tail))
                is_same = (head, file.read(len(self._tail))) == (self._head, self._tail)
            is_swapped = old[2] != status.st_ino and self.current == self.path
            if not is_same or is_swapped or old[0] == status.st_size:
                raise Replaced
        return True

    def passed(self, block: bytes, length: int) -> None:
        """The first `length` bytes of the next block have been read."""
        if length:
            self._head = self._head if self.offset else block[: min(length, _SAMPLE_BYTES)]
            self._tail = block[max(0, length - _SAMPLE_BYTES) : length]
            self.offset += length

    def skipped(self, length: int) -> None:
        self.offset, self._tail = self.offset + length, b""
        self.lines += 1
