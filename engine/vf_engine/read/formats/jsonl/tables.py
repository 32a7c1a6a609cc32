"""Rows that are saved as Parquet or as a JSON document, read as if they were JSON lines."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import msgspec

from vf_engine.errors import InputError
from vf_engine.read.formats.jsonl.files import (
    BLOCK_BYTES,
    MAX_RECORD_BYTES,
    TOO_LONG,
    FollowedFile,
    Replaced,
    opened,
)
from vf_engine.read.formats.jsonl.parsing import BOM, why_unreadable
from vf_engine.read.formats.jsonl.stream import JsonStream

PARQUET = b"PAR1"
_DOCUMENT = re.compile(rb"\s*(\[\s*[{\]]|\{[ \t]*\r?\n)")
_ROWS_AT_ONCE = 64
_MOST_EXPANSION = 500
_ALWAYS_ALLOWED_BYTES = 1 << 30


def is_table(head: bytes) -> bool:
    return head.startswith(PARQUET) or _DOCUMENT.match(head.removeprefix(BOM)) is not None


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    """Raises InputError."""
    if unpacked > max(_ALWAYS_ALLOWED_BYTES, packed * _MOST_EXPANSION):
        raise InputError(
            f"{path} expands past the limit of {_ALWAYS_ALLOWED_BYTES >> 30} GB, or "
            f"{_MOST_EXPANSION} times its size if that is more"
        )


def table_lines(path: Path) -> Iterator[bytes]:
    """A line for each row. Raises InputError or OSError."""
    try:
        with opened(path) as file:
            is_parquet = file.read(len(PARQUET)) == PARQUET
            file.seek(0)
            yield from _parquet_lines(path) if is_parquet else _document_lines(file)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} can't be read: {why_unreadable(error)}") from None


def _document_lines(file: IO[bytes]) -> Iterator[bytes]:
    stream = JsonStream(file, MAX_RECORD_BYTES)
    while start := stream.peek():
        for row in stream.items() if start == "[" else [stream.value()]:
            yield row.replace(b"\n", b" ") + b"\n"


def _parquet_lines(path: Path) -> Iterator[bytes]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            f"{path} is a Parquet file, which needs `pip install 'vf-tui[parquet]'`"
        ) from None
    encode = msgspec.json.Encoder(enc_hook=str).encode
    size, unpacked = path.stat().st_size, 0
    try:
        with parquet.ParquetFile(path) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_expansion(path, size, sum(group.total_byte_size for group in groups))
            for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                # A value that repeats is stored once, so the sizes above may be far too low.
                check_expansion(path, size, unpacked := unpacked + batch.nbytes)
                for row in batch.to_pylist():
                    if len(line := encode(row)) > MAX_RECORD_BYTES:
                        raise ValueError(TOO_LONG)
                    yield line + b"\n"
    except pyarrow.ArrowException as error:
        raise ValueError(f"it is damaged or cut short ({str(error)[:80]})") from None


class Spool:
    """A nameless temporary file, which holds the lines of a run's tables, one after another."""

    @cached_property
    def file(self) -> IO[bytes]:
        from tempfile import TemporaryFile

        return TemporaryFile(buffering=0)


class _Stretch(io.RawIOBase):
    """One table's part of the spool."""

    def __init__(self, descriptor: int, start: int, size: int) -> None:
        self._descriptor, self._start, self._size, self._place = descriptor, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        size = max(0, min(len(buffer), self._size - self._place))
        data = os.pread(self._descriptor, size, self._start + self._place)
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)


class TableFile(FollowedFile):
    """A table can't be entered at a row, so its lines are spooled as it is read. Nor can it be
    added to, so any change replaces it."""

    def __init__(self, path: Path, spool: Spool) -> None:
        super().__init__(path)
        self._spool, self._start, self._size = spool, 0, 0
        self._read_as: tuple[int, int] | None = None
        self._problem: InputError | None = None

    @contextmanager
    def reopened(self) -> Iterator[IO[bytes]]:
        yield io.BufferedReader(_Stretch(self._spool.file.fileno(), self._start, self._size))

    def new_blocks(self) -> Iterator[bytes | int]:
        status = self.path.stat()
        stamp = status.st_size, status.st_mtime_ns
        if stamp != self._read_as:
            if self._size:
                raise Replaced
            self._read_as, self._problem = stamp, None
            yield from self._convert()
        if self._problem:
            raise self._problem.with_traceback(None)

    def _convert(self) -> Iterator[bytes]:
        self._start, block = self._spool.file.tell(), bytearray()
        try:
            for line in table_lines(self.path):
                block += line
                if len(block) >= BLOCK_BYTES:
                    yield self._spooled(block)
        except InputError as error:
            self._problem = error
        except OSError as error:
            self._problem = InputError(f"{self.path} can't be read: {why_unreadable(error)}")
        yield self._spooled(block)

    def _spooled(self, block: bytearray) -> bytes:
        data = bytes(block)
        block.clear()
        self._size += self._spool.file.write(data)
        return data


def followed(path: Path, spool: Spool) -> FollowedFile:
    """Raises OSError."""
    lines = FollowedFile(path)
    with opened(lines.current) as file:
        return TableFile(path, spool) if is_table(file.read(256)) else lines
