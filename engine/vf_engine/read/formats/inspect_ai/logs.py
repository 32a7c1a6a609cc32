"""The two forms of a log. Each has a header and samples, and an archive has their summaries."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import msgspec

from vf_engine import jsonio
from vf_engine.jsonio import Json
from vf_engine.read.formats.inspect_ai.archive import Archive
from vf_engine.read.formats.inspect_ai.messages import pooled
from vf_engine.read.formats.jsonl.files import MAX_RECORD_BYTES, TOO_LONG
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, load
from vf_engine.read.formats.jsonl.stream import JsonStream

SampleKey = tuple[str, int]
"""A sample's id, and its epoch."""
_JOURNAL = re.compile(r"_journal/summaries/(\d+)\.json")
_MEMBER = re.compile(r"samples/(.+)_epoch_(\d+)(?:/sample)?\.json", re.DOTALL)
_CHUNK = re.compile(r"(samples/.+_epoch_\d+)/(messages|events|calls|attachments)/(\d+)\.json")


def key_of(sample: Json) -> SampleKey:
    """Raises ValueError or LookupError."""
    if type(epoch := sample.get("epoch", 1)) is not int:
        raise ValueError("its epoch is not a whole number")
    return str(sample["id"]), epoch


class Log(ABC):
    """A file as it was when it was opened. Its methods raise what a damaged record does."""

    header: Json
    has_summaries: bool
    """Otherwise the samples stand for them."""
    damage: str | None = None

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self.size = os.fstat(self._file.fileno()).st_size

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    @abstractmethod
    def summaries(self, already: set[object]) -> Iterator[bytes]:
        """`already` is its own note of what it need not give again, kept from copy to copy."""

    @abstractmethod
    def sample(self, key: SampleKey) -> bytes: ...

    @abstractmethod
    def size_of(self, key: SampleKey) -> int: ...

    def keys(self) -> list[SampleKey]:
        """Of the samples that can be found without their summaries."""
        return []


class ArchiveLog(Log):
    has_summaries = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        archive = self._archive = Archive(path, self._file)
        if archive.is_cut_short:
            self.damage = "the archive is cut short, so any later samples are lost"
        name = "header.json" if "header.json" in archive.members else "_journal/start.json"
        if name not in archive.members:
            raise ValueError("it has no header, so it is no Inspect log, or is cut short")
        self.header = load(archive.read(name))
        self._chunks: dict[str, list[tuple[str, int, str]]] = {}
        for name in archive.members:
            if name.count("/") > 2 and (chunk := _CHUNK.fullmatch(name)):
                self._chunks.setdefault(chunk[1], []).append((chunk[2], int(chunk[3]), name))

    def summaries(self, already: set[object]) -> Iterator[bytes]:
        members, names = self._archive.members, ["summaries.json"]
        if names[0] not in members:
            journal = filter(None, map(_JOURNAL.fullmatch, members))
            names = [each[0] for each in sorted(journal, key=lambda each: int(each[1]))]
        for name in names:
            if (mark := (name, members[name].checksum)) not in already:
                yield from _items(self._archive.read(name))
                already.add(mark)

    def keys(self) -> list[SampleKey]:
        found = filter(None, map(_MEMBER.fullmatch, self._archive.members))
        return [(each[1], int(each[2])) for each in found]

    def sample(self, key: SampleKey) -> bytes:
        stem = _stem(key)
        if f"{stem}/sample.json" in self._archive.members:
            return jsonio.dumps(self._joined(stem))
        return self._archive.read(f"{stem}.json")

    def size_of(self, key: SampleKey) -> int:
        stem, members = _stem(key), self._archive.members
        names = [f"{stem}.json", *(name for *_, name in self._chunks.get(stem, ()))]
        return sum(members[name].size for name in names if name in members)

    def _joined(self, stem: str) -> Json:
        """A sample that was split into chunks, as it would be in one piece."""
        read, members = self._archive.read, self._archive.members
        chunks = sorted(self._chunks.get(stem, ()))
        if sum(members[name].size for *_, name in chunks) > MAX_RECORD_BYTES:
            raise ValueError(TOO_LONG)
        lists: Json = {"messages": [], "events": [], "calls": [], "attachments": []}
        for sequence, _, name in chunks:
            lists[sequence] += load(b'{"items":' + read(name) + b"}")["items"]
        sample = load(read(f"{stem}/sample.json"))
        if f"{stem}/metadata.json" in members:
            sample["metadata"] = load(read(f"{stem}/metadata.json"))
        return sample | {
            "messages": pooled(lists["messages"], sample.pop("message_refs", None)),
            "events": lists["events"],
            "events_data": {"messages": lists["messages"], "calls": lists["calls"]},
            "attachments": {str(n): text for n, text in enumerate(lists["attachments"])},
        }


class Place(NamedTuple):
    offset: int
    size: int


class JsonLog(Log):
    has_summaries = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._stream = JsonStream(self._file, MAX_RECORD_BYTES)
        self._keys = self._stream.keys()
        self.places: dict[SampleKey, Place] = {}
        self.header = {}
        self._has_samples = self._read_header()

    def _read_header(self) -> bool:
        """As far as the samples. Returns whether it came to them."""
        for key in self._keys:
            if key == "samples" and self._stream.peek() == "[":
                return True
            if key == "reductions" and self._stream.peek() == "[":
                for _ in self._stream.items():
                    pass
            else:
                self.header[key] = load(b'{"value":' + self._stream.value() + b"}")["value"]
        return False

    @cached_property
    def unread(self) -> Iterator[Place]:
        """Each sample's place, once. The rest of the header is read after the last."""
        if self._has_samples:
            for data in self._stream.items():
                yield Place(self._stream.offset - len(data), len(data))
            self._read_header()

    def summaries(self, already: set[object]) -> Iterator[bytes]:
        return map(self.found, self.unread)

    def found(self, place: Place) -> bytes:
        """The sample that is there, which its key then finds too."""
        data = self.at(place)
        with suppress(*UNREADABLE):
            self.places[key_of(load(data, _only_key))] = place
        return data

    def at(self, place: Place) -> bytes:
        return os.pread(self._file.fileno(), place.size, place.offset)

    def skip_past(self, place: Place) -> None:
        """The samples as far as this one are known already. One must have been read."""
        self._stream.skip_to(place.offset + place.size)

    def sample(self, key: SampleKey) -> bytes:
        if key not in self.places:
            raise ValueError("it is not in the log")
        return self.at(self.places[key])

    def size_of(self, key: SampleKey) -> int:
        return self.places[key].size if key in self.places else 0


class _Key(TypedDict, total=False):
    id: Any
    epoch: Any


_only_key = msgspec.json.Decoder(_Key)
_raw_items = msgspec.json.Decoder(list[msgspec.Raw])


def _items(data: bytes) -> Iterator[bytes]:
    try:
        return map(bytes, _raw_items.decode(data))
    except ValueError:
        # Inspect writes NaN for a score that is missing.
        return JsonStream(BytesIO(data), MAX_RECORD_BYTES).items()


def _stem(key: SampleKey) -> str:
    return f"samples/{key[0]}_epoch_{key[1]}"
