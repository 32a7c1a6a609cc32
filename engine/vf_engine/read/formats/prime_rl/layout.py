"""Which files make up a prime-rl run."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vf_engine.coerce import as_int
from vf_engine.read.formats.base import last_modified, names_in
from vf_engine.read.formats.jsonl.parsing import load
from vf_engine.read.formats.saved.results_file import PlacedFile

_RESULT_FILES = ("traces.jsonl", "results.jsonl")
_STEP = re.compile(r"step_(\d+)")
_STEP_FILE = re.compile(r"(train|eval)_rollouts(?:_(.+))?\.jsonl")
_CHUNK = re.compile(r"(\d+\.jsonl)(\.zst)?")
INDEX = "stream.index.jsonl"
_TAIL_BYTES = 1 << 16


@dataclass(frozen=True)
class Layout:
    stream: Path | None = None
    """The `traces` folder."""
    steps: Path | None = None
    """The folder of step folders, or one of them."""

    def files(self) -> Iterator[PlacedFile]:
        if self.stream:
            yield from map(PlacedFile, stream_files(self.stream / "stream"))
        elif self.steps:
            for step, folder in self._step_folders():
                yield from _step_files(folder, step)

    @property
    def metrics(self) -> Path | None:
        if self.stream:
            return self.stream.absolute().parent / "metrics.jsonl"
        is_rollouts = self.steps and self.steps.absolute().name == "rollouts"
        return (
            self.steps.absolute().parent / "metrics.jsonl" if self.steps and is_rollouts else None
        )

    def producers(self) -> Iterator[tuple[Path, Path | None]]:
        """Each one's stream of annotations, and its index if it has one."""
        if self.stream is None:
            return
        folder = self.stream / "annotations"
        names = names_in(folder)
        for producer in sorted({name.partition(".")[0] for name in names} - {""}):
            index = f"{producer}.index.jsonl"
            yield folder / producer, folder / index if index in names else None

    def annotations(self) -> Iterator[Path]:
        """An index where there is one, since it repeats all of a stream but its token arrays."""
        for stream, index in self.producers():
            # The trainer's say nothing of steps, and are by far the largest.
            if stream.name != "trainer":
                yield from [index] if index else stream_files(stream)

    def batches(self) -> Iterator[PlacedFile]:
        """The older writer's second copies of the episodes that each training step shipped."""
        for step, folder in self._step_folders() if self.steps else ():
            if {"all", "effective"} <= set(names_in(folder / "train")):
                copies = folder / "train" / "effective" / "traces.jsonl"
                if copies.exists():
                    yield PlacedFile(copies, step)

    def _step_folders(self) -> list[tuple[int, Path]]:
        assert self.steps is not None
        if own := _STEP.fullmatch(self.steps.absolute().name):
            return [(int(own[1]), self.steps)]
        matches = filter(None, map(_STEP.fullmatch, names_in(self.steps)))
        return sorted((int(match[1]), self.steps / match[0]) for match in matches)

    def modified(self) -> float:
        """When results were last written, found without listing every step."""
        if self.stream:
            last_chunk = [file.path for file in self.files()][-1:]
            return last_modified([self.stream / "live", self.stream / "stream", *last_chunk])
        latest = self._step_folders()[-2:]
        return last_modified(
            [file.path for step, folder in latest for file in _step_files(folder, step)]
        )


def stream_files(stream: Path) -> Iterator[Path]:
    """A sealed chunk goes by the name that it had while it was plain."""
    if (unchunked := stream.with_name(f"{stream.name}.jsonl")).exists():
        yield unchunked
    names = {match[1] for match in map(_CHUNK.fullmatch, names_in(stream)) if match}
    yield from (stream / name for name in sorted(names, key=lambda name: (len(name), name)))


def _step_files(folder: Path, step: int) -> Iterator[PlacedFile]:
    for directory, children, files in os.walk(folder):
        # `effective` repeats a part of `all`.
        children[:] = sorted(set(children) - ({"effective"} if "all" in children else set()))
        within = Path(directory).relative_to(folder).parts
        kind = next((name for name in within if name in ("train", "eval")), None)
        for name in sorted(files):
            if match := _STEP_FILE.fullmatch(name):
                yield PlacedFile(Path(directory, name), step, match[1], match[2])
            elif name in _RESULT_FILES:
                yield PlacedFile(Path(directory, name), step, kind)


def folder_layout(folder: Path, names: list[str]) -> Layout | None:
    """The run that a folder with these entries is, going by the names that prime-rl uses."""
    for stream in ("monitors/file/traces", "file/traces", "traces", "."):
        if stream.partition("/")[0] in names or stream == ".":
            inside = names if stream == "." else names_in(folder / stream)
            is_monitor = stream.startswith("monitors") and "live" in inside
            if "stream.jsonl" in inside or is_monitor or _has_chunks(folder / stream, inside):
                return Layout(stream=folder / stream)
    if folder.absolute().name == "stream" and any(map(_CHUNK.fullmatch, names)):
        return Layout(stream=folder.absolute().parent)
    for steps in (folder / "rollouts", folder) if "rollouts" in names else (folder,):
        is_steps = steps != folder or any(map(_STEP.fullmatch, [*names, folder.absolute().name]))
        if is_steps and next((layout := Layout(steps=steps)).files(), None):
            return layout
    return None


def _has_chunks(traces: Path, names: list[str]) -> bool:
    return "stream" in names and any(map(_CHUNK.fullmatch, names_in(traces / "stream")))


def listed_episodes(traces: Path) -> int:
    """By the index, which gives away a chunk that is missing or short. 0 where there is none.
    An episode is listed only once its record is on disk."""
    with suppress(OSError, ValueError, IndexError, RecursionError):
        with (traces / INDEX).open("rb") as index:
            index.seek(max(0, index.seek(0, os.SEEK_END) - _TAIL_BYTES))
            last = index.read(_TAIL_BYTES).split(b"\n")[-2]
        return as_int(load(last).get("line")) or 0
    return 0
