"""Reading members of a zip archive, within limits.

`zipfile` lists them. Before Python 3.14 it can't unpack zstd, and it trusts what a member says of
its own size only after it has unpacked a whole read.
"""

import os
import struct
import zipfile
import zlib
from pathlib import Path
from typing import IO, NamedTuple

from vf_engine.read.formats.jsonl.compressed import zstd
from vf_engine.read.formats.jsonl.files import MAX_RECORD_BYTES, TOO_LONG
from vf_engine.read.formats.jsonl.tables import check_expansion

_LOCAL_HEADER = struct.Struct("<4s4xH4xLLLHH")
_ZIP64_SIZES = struct.Struct("<4xQQ")
_SEE_ZIP64 = 0xFFFFFFFF
_ZSTD = 93


class Member(NamedTuple):
    offset: int
    method: int
    checksum: int
    packed: int
    size: int


class Archive:
    """It holds its file open, and so outlives the writer's next copy of it."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        """Raises InputError or OSError."""
        self._file, self._size = file, os.fstat(file.fileno()).st_size
        self.is_cut_short = False
        try:
            with zipfile.ZipFile(file) as listed:
                self.members = {
                    each.filename: Member(
                        each.header_offset,
                        each.compress_type,
                        each.CRC,
                        each.compress_size,
                        each.file_size,
                    )
                    for each in listed.infolist()
                }
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            self.members, self.is_cut_short = self._walk(), True
        check_expansion(path, self._size, sum(member.size for member in self.members.values()))

    def _at(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def _walk(self) -> dict[str, Member]:
        """The directory comes last, so a copy that was cut short has only each member's header."""
        members, offset = {}, 0
        while len(header := self._at(offset, _LOCAL_HEADER.size)) == _LOCAL_HEADER.size:
            magic, method, checksum, packed, size, named, extra = _LOCAL_HEADER.unpack(header)
            rest = self._at(offset + len(header), named + extra)
            if packed == _SEE_ZIP64 and len(rest) >= named + _ZIP64_SIZES.size:
                size, packed = _ZIP64_SIZES.unpack_from(rest, named)
            end = offset + len(header) + named + extra + packed
            if magic != b"PK\x03\x04" or not packed or end > self._size:
                break
            name = rest[:named].decode(errors="replace")
            members[name], offset = Member(offset, method, checksum, packed, size), end
        return members

    def read(self, name: str) -> bytes:
        """Raises OSError or ValueError."""
        if (member := self.members.get(name)) is None:
            raise ValueError("it is not in the log")
        if max(member.size, member.packed) > MAX_RECORD_BYTES:
            raise ValueError(TOO_LONG)
        try:
            *_, named, extra = _LOCAL_HEADER.unpack(self._at(member.offset, _LOCAL_HEADER.size))
            packed = self._at(member.offset + _LOCAL_HEADER.size + named + extra, member.packed)
            data = _unpacked(packed, member.method, member.size + 1)
        except (struct.error, zlib.error, zstd.ZstdError) as error:
            raise ValueError(f"its compressed data is damaged ({error})") from None
        if len(data) != member.size or zlib.crc32(data) != member.checksum:
            raise ValueError("it is not of the size, or the checksum, that the archive states")
        return data


def _unpacked(packed: bytes, method: int, most: int) -> bytes:
    if method == zipfile.ZIP_STORED:
        return packed
    if method == zipfile.ZIP_DEFLATED:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most)
    if method != _ZSTD:
        raise ValueError(f"it is packed by zip method {method}, which Inspect doesn't use")
    frames = []
    while packed and most > 0:
        decompressor = zstd.ZstdDecompressor()
        frames.append(decompressor.decompress(packed, most))
        packed, most = decompressor.unused_data, most - len(frames[-1])
    return b"".join(frames)
