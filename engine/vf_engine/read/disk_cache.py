"""What passes over large runs found, kept in the user's cache folder for the next time.

An entry holds numbers, ids and names, and never the text of a message or an error. It is used only
for the very files, and by the very code, that it was made from. Any fault is only a miss.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Generic, TypeVar
from zlib import crc32

import msgspec
import platformdirs

from vf_engine.read.packing import Packer
from vf_engine.redaction.redactor import Redactor

T = TypeVar("T")
MOST_BYTES = 1 << 30
_BLOCK_BYTES = 64 << 10
"""An entry counts as at least this much, which bounds their number too."""
SETTLED_SECONDS = 2.0
"""The coarsest that a file system keeps times. A newer file could change and keep its times."""
_IMPORTED_AT = time.time()


def folder() -> Path:
    return platformdirs.user_cache_path("vf-tui") / "runs"


def _stamp(status: os.stat_result) -> str:
    """Unlike the time of modification, that of change can't be set back."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def file_version(path: Path) -> str | None:
    """It is another whenever the file is. None if the file is gone, or was just written."""
    with suppress(OSError):
        status = path.stat()
        if abs(time.time() - status.st_ctime) >= SETTLED_SECONDS:
            return _stamp(status)
    return None


@cache
def _code_version() -> bytes:
    """By its files, since a checkout changes under one version number."""
    parts = [sys.version, msgspec.__version__, str(time.tzname)]
    for directory, children, names in os.walk(Path(__file__).parents[1]):
        children[:] = sorted(set(children) - {"run", "llm", "__pycache__"})
        for name in sorted(names):
            with suppress(OSError):
                status = os.stat(os.path.join(directory, name))
                # This process may be running the code from before that edit.
                parts.append(
                    _stamp(status) if status.st_ctime < _IMPORTED_AT else str(_IMPORTED_AT)
                )
    return _digest(repr(parts).encode())


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


class _Stored(msgspec.Struct, array_like=True):
    version: bytes
    checksums: list[int]
    pieces: list[bytes]


class CacheEntry(Generic[T]):
    def __init__(
        self, path: Path, name: str, version: str, packer: Packer[T], redactor: Redactor
    ) -> None:
        """For the pass of that `name` over the file or run at `path`. `version` stands for all
        else that the results depend on. A later version takes an earlier one's place."""
        self._file = folder() / _digest(ascii((os.path.realpath(path), name)).encode()).hex()
        self._version = _digest(ascii(version).encode() + _code_version())
        self._packer, self._redactor = packer, redactor
        self._pieces: list[bytes] | None = []

    def load(self) -> Iterator[T] | None:
        with suppress(OSError, ValueError):
            stored = msgspec.msgpack.decode(self._file.read_bytes(), type=_Stored)
            if stored.version == self._version and stored.checksums == [*map(crc32, stored.pieces)]:
                with suppress(OSError):
                    os.utime(self._file)
                return map(self._packer.unpack, stored.pieces)
        return None

    def add(self, packed: bytes) -> None:
        if self._redactor.is_in(packed):
            self.abandon()
        elif self._pieces is not None:
            self._pieces.append(packed)

    def abandon(self) -> None:
        self._pieces = None

    def save(self) -> None:
        """Call `prune` after the last."""
        if self._pieces is None:
            return
        stored = _Stored(self._version, [*map(crc32, self._pieces)], self._pieces)
        draft = self._file.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(msgspec.msgpack.encode(stored))
            draft.replace(self._file)


def prune() -> None:
    """The entries that were used longest ago go first."""
    with suppress(OSError):
        entries = [(entry.stat(), entry.path) for entry in os.scandir(folder())]
        size = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            size += max(status.st_size, _BLOCK_BYTES)
            if size > MOST_BYTES:
                os.unlink(path)
