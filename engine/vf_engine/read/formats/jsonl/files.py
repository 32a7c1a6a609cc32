"""A file of records, plain or compressed, followed by polling."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, NamedTuple

from vf_engine.read.formats.jsonl.compressed import Frame, Unpacked, codec_of

MAX_RECORD_BYTES = 256 << 20
TOO_LONG = f"it is over the limit of {MAX_RECORD_BYTES >> 20} MB for one record"
BLOCK_BYTES = 1 << 17
"""Small enough to stay in the processor's cache between being read and being parsed."""
_SAMPLE_BYTES = 1024
_SKIP_BYTES = 4 << 20


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Raises OSError."""
    with path.open("rb") as raw:
        yield _unpacked(raw, [])


def _unpacked(raw: BufferedReader, frames: list[Frame]) -> IO[bytes]:
    codec = codec_of(raw.name, os.pread(raw.fileno(), 4, 0))
    return BufferedReader(Unpacked(raw.fileno(), codec, frames), 1 << 16) if codec else raw


def blocks(
    file: IO[bytes], size: int = BLOCK_BYTES, until: int | None = None
) -> Iterator[bytes | int]:
    """Whole lines, but for the file's last: all, or those that start before `until`. A line over
    the limit comes as its length."""
    while block := file.read(size if until is None else max(0, min(size, until - file.tell()))):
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


class Stamp(NamedTuple):
    path: Path
    inode: int
    size: int
    modified: int
    head: bytes = b""
    """Where it was sampled. A file that is written anew may keep its inode, and be larger."""


class Stretch(NamedTuple):
    """The lines that start in one part of a plain file, or all those of a compressed one."""

    stamp: Stamp
    start: int
    end: int | None

    @contextmanager
    def opened(self, frames: list[Frame]) -> Iterator[tuple[int, Iterator[bytes | int]]]:
        """Where its first line starts, and its `blocks`. Raises OSError or Replaced."""
        with self.stamp.path.open("rb") as raw:
            _check_unreplaced(self.stamp, raw)
            file = _unpacked(raw, frames)
            if self.end is None:
                yield 0, blocks(file)
                return
            if self.start:
                file.seek(self.start - 1)
                file.readline(self.end - self.start + 1)
            yield file.tell(), blocks(file, until=self.end)


def stretches(path: Path, size: int) -> list[Stretch]:
    """Of about that size, where the file can be entered anywhere. Raises OSError."""
    with path.open("rb") as raw:
        stamp = _stamp(path, raw)._replace(head=os.pread(raw.fileno(), _SAMPLE_BYTES, 0))
        if _unpacked(raw, []) is not raw:
            return [Stretch(stamp, 0, None)]
    return [Stretch(stamp, at, min(at + size, stamp.size)) for at in range(0, stamp.size, size)]


def _check_unreplaced(earlier: Stamp, raw: BufferedReader) -> None:
    now = _stamp(earlier.path, raw)._replace(head=os.pread(raw.fileno(), len(earlier.head), 0))
    has_grown = (now.inode, now.head) == (earlier.inode, earlier.head) and now.size > earlier.size
    if now != earlier and not has_grown:
        raise Replaced


class FollowedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        """Where the next line starts, in uncompressed bytes."""
        self.count = 0
        """Of the lines that have been read."""
        self._seen: Stamp | None = None
        """The file as it was when reading last began."""
        self._is_read = False
        self._frames: list[Frame] = []
        self._head = self._tail = b""

    @property
    def current(self) -> Path:
        """A writer may compress a full file, and then remove the plain one."""
        packed = self.path.with_name(f"{self.path.name}.zst")
        return self.path if self.path.exists() or not packed.exists() else packed

    @contextmanager
    def reopened(self) -> Iterator[IO[bytes]]:
        """To go back to lines that were read. Raises OSError or Replaced."""
        path = self.current
        with path.open("rb") as raw:
            yield self._checked(raw, _stamp(path, raw))

    def new_blocks(self) -> Iterator[bytes | int]:
        """As `blocks`, from `offset`, which the caller moves on with `passed` and `skipped`.
        An empty block is a moment to pause at. Raises OSError or Replaced."""
        path = self.current
        # Opened, not only looked at, since that makes a network disk refresh what it has cached.
        with path.open("rb") as raw:
            stamp = _stamp(path, raw)
            if stamp == self._seen and self._is_read:
                return
            file = self._checked(raw, stamp)
            self._seen, self._is_read = stamp, False
            tail_start = self.offset - len(self._tail)
            if file is not raw:
                for place in range(_SKIP_BYTES, tail_start, _SKIP_BYTES):
                    file.seek(place)
                    yield b""
            file.seek(tail_start)
            if file.read(len(self._tail)) != self._tail:
                raise Replaced
            for block in blocks(file):
                yield block
                if isinstance(block, bytes) and block and not block.endswith(b"\n"):
                    break
            self._is_read = True

    def new_lines(self) -> Iterator[list[bytes]]:
        """Only whole ones, a block at a time. Raises OSError or Replaced."""
        for block in self.new_blocks():
            if isinstance(block, int):
                self.skipped(block)
                continue
            self.passed(block, block.rfind(b"\n") + 1)
            lines = block.split(b"\n")[:-1]
            self.count += len(lines)
            yield lines

    def _checked(self, raw: BufferedReader, stamp: Stamp) -> IO[bytes]:
        """All that a file may do is grow while it is plain, and then be sealed."""
        if not self.offset:
            self._frames = []
        file, seen = _unpacked(raw, self._frames), self._seen
        if seen is None or stamp == seen or not self.offset:
            return file
        is_plain = file is raw and not self._frames
        has_grown = is_plain and stamp.inode == seen.inode and stamp.size > seen.size
        was_sealed = seen.path == self.path != stamp.path
        if not (has_grown or was_sealed) or file.read(len(self._head)) != self._head:
            raise Replaced
        return file

    @contextmanager
    def read_elsewhere(self, stamp: Stamp) -> Iterator[IO[bytes]]:
        """While its `stretches` are read by others. Tell `passed_to` how far they have come.
        Raises OSError or Replaced."""
        with stamp.path.open("rb") as raw:
            _check_unreplaced(stamp, raw)
            self._seen, self._is_read = stamp._replace(head=b""), False
            self._head = stamp.head
            yield _unpacked(raw, self._frames)
            self._is_read = True

    def passed_to(self, offset: int, frames: list[Frame], file: IO[bytes]) -> None:
        known = self._frames[-1].unpacked if self._frames else -1
        self._frames += [frame for frame in frames if frame.unpacked > known]
        # A compressed file can't grow, so it needs no samples.
        if not self._frames:
            size = min(offset, _SAMPLE_BYTES)
            self._tail = os.pread(file.fileno(), size, offset - size)
        self.offset = offset

    def passed(self, block: bytes, length: int) -> None:
        """The first `length` bytes of the next block have been read."""
        if length:
            self._head = self._head if self.offset else block[: min(length, _SAMPLE_BYTES)]
            self._tail = block[max(0, length - _SAMPLE_BYTES) : length]
            self.offset += length

    def skipped(self, length: int) -> None:
        self.offset, self._tail = self.offset + length, b""
        self.count += 1


def _stamp(path: Path, file: BufferedReader) -> Stamp:
    status = os.fstat(file.fileno())
    return Stamp(path, status.st_ino, status.st_size, status.st_mtime_ns)
