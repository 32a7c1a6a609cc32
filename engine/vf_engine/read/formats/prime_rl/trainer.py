"""prime-rl's metrics, its index of episodes, and the token arrays in its annotations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from vf_engine.coerce import as_float, as_int
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.files import FollowedFile, Replaced, blocks, opened
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, load
from vf_engine.read.formats.prime_rl.layout import INDEX, Layout, stream_files
from vf_engine.read.training import StepSums, TrainerFiles

T = TypeVar("T")
_NOT_METRICS = ("step", "time", "producer")
_SEEK_BYTES = 4 << 20


class _Stamp(Struct, gc=False):
    step: int


class _Info(Struct, gc=False):
    ship: _Stamp | None = None


class _Shipment(Struct, gc=False):
    trace_id: str
    info: _Info


class _Listed(Struct, gc=False):
    trace_ids: tuple[str, ...] = ()
    kind: str | None = None
    env: str | None = None
    ok: bool | None = None
    reward: float | None = None
    truncated: bool | None = None


def _blocks(path: Path) -> Iterator[bytes]:
    """A file that can't be read has none. The run's own reader reports it."""
    with suppress(OSError), opened(FollowedFile(path).current) as file:
        yield from (block for block in blocks(file) if isinstance(block, bytes))


def _decoded(path: Path, decoder: msgspec.json.Decoder[T]) -> Iterator[list[T]]:
    for block in _blocks(path):
        try:
            yield decoder.decode_lines(block)
        except UNREADABLE:
            some = []
            for line in block.split(b"\n"):
                with suppress(*UNREADABLE):
                    some.append(decoder.decode(line))
            yield some


class PrimeRlFiles(TrainerFiles):
    metrics: dict[str, dict[int, float]]

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._layout = layout
        self._file = FollowedFile(path) if (path := layout.metrics) else None
        self._step = 0

    def metrics_stamp(self) -> object:
        with suppress(OSError):
            return self._file and self._file.path.stat().st_size
        return None

    def read_metrics(self) -> Iterator[None]:
        if self._file is None:
            return
        try:
            for lines in self._file.new_lines():
                for line in lines:
                    with suppress(*UNREADABLE):
                        self._take_metrics(load(line))
                yield
        except Replaced:
            self._file, self.metrics, self._step = FollowedFile(self._file.path), {}, 0
            yield from self.read_metrics()
        except OSError:
            return

    def _take_metrics(self, row: Json) -> None:
        """A row that goes by the clock counts under the step that was logged before it. After a
        resume a step is logged again, and the later value stands."""
        if (step := as_int(row.get("step"))) is not None:
            self._step = step
        for name, value in row.items():
            is_number = type(value) in (int, float) and name not in _NOT_METRICS
            if is_number and (number := as_float(value)) is not None:
                self.metrics.setdefault(name, {})[self._step] = number

    def read_sketch(self) -> Iterator[None]:
        """The index has no steps, so an episode that no batch took goes with the one before it."""
        if self._layout.stream is None:
            return
        steps: dict[str, int] = {}
        shipments = (
            some
            for path in self._layout.annotations()
            for some in _decoded(path, msgspec.json.Decoder(_Shipment))
        )
        for shipped in shipments:
            steps |= {each.trace_id: each.info.ship.step for each in shipped if each.info.ship}
            yield
        if not steps:
            return
        sketch: dict[tuple[str, int], StepSums] = defaultdict(StepSums)
        self.sketch, step = sketch, next(iter(steps.values()))
        for listed in _decoded(self._layout.stream / INDEX, msgspec.json.Decoder(_Listed)):
            for each in listed:
                if each.kind != "train":
                    continue
                step = steps.get(each.trace_ids[0], step) if each.trace_ids else step
                sums = sketch[each.env or "", step]
                sums.episodes += 1
                if each.truncated:
                    sums.truncated += 1
                if each.ok is False:
                    sums.failed += 1
                elif each.reward is not None:
                    sums.scored += 1
                    sums.reward += each.reward
            yield

    def read_annotations(self, trace_ids: Sequence[str], found: list[Json]) -> Iterator[None]:
        for stream, index in self._layout.producers():
            if index is None:
                for path in stream_files(stream):
                    yield from _find(path, trace_ids, found)
                continue
            places: list[Json] = []
            yield from _find(index, trace_ids, places)
            for place in places:
                yield from _fetch(stream, place, found)


def _find(path: Path, trace_ids: Sequence[str], found: list[Json]) -> Iterator[None]:
    needles = [name.encode(errors="replace") for name in trace_ids]
    for block in _blocks(path):
        if any(needle in block for needle in needles):
            for line in block.split(b"\n"):
                with suppress(*UNREADABLE):
                    if any(needle in line for needle in needles):
                        _keep(load(line), trace_ids, found)
        yield


def _keep(record: Json, trace_ids: Sequence[Any], found: list[Json]) -> None:
    if record.get("trace_id") in trace_ids:
        found.append(record)


def _fetch(stream: Path, place: Json, found: list[Json]) -> Iterator[None]:
    chunk, offset = as_int(place.get("chunk")), as_int(place.get("offset")) or 0
    path = stream.with_suffix(".jsonl") if chunk is None else stream / f"{chunk:05}.jsonl"
    with suppress(OSError, *UNREADABLE), opened(FollowedFile(path).current) as file:
        # A sealed chunk is unpacked on the way there.
        for passed in range(0, offset, _SEEK_BYTES):
            file.seek(passed)
            if not file.read(1):
                return
            yield
        file.seek(offset)
        _keep(load(file.readline()), [place["trace_id"]], found)
