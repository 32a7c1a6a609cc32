"""Which files make up a saved run."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

RESULT_FILES = ("traces.jsonl", "results.jsonl")
RECORDS = re.compile(r"(.+\.(?:jsonl|ndjson))(\.zst|\.gz)?", re.IGNORECASE)
_STEP = re.compile(r"step_(\d+)")
_STEP_FILE = re.compile(r"(train|eval)_rollouts(?:_(.+))?\.jsonl")
_CHUNK = re.compile(r"(\d+\.jsonl)(\.zst)?")
_LOGS = ("*.log", "logs/*.log", "logs/attempt_*/**/*.log", "logs/*.stdout")


class Part(NamedTuple):
    """One file of records, and what its place says of them."""

    path: Path
    step: int | None = None
    kind: str | None = None
    env: str | None = None


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


@dataclass(frozen=True)
class Layout:
    path: Path
    """What the user opens: a folder, or a lone file."""
    file: Path | None = None
    stream: Path | None = None
    """prime-rl's `traces` folder."""
    steps: Path | None = None
    """prime-rl's folder of step folders, or one of them."""

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path == self.file else self.path

    @property
    def owns_its_folder(self) -> bool:
        """A config beside several files of results could be any one's."""
        if self.path != self.file or self.path.name in RESULT_FILES:
            return True
        return sum(bool(RECORDS.fullmatch(name)) for name in names_in(self.folder)) <= 1

    @property
    def name(self) -> str:
        return self.path.absolute().name

    def parts(self) -> Iterator[Part]:
        if self.file:
            yield Part(self.file)
        elif self.stream:
            yield from map(Part, _stream_files(self.stream / "stream"))
        else:
            for step, folder in self._step_folders():
                yield from _step_parts(folder, step)

    def annotations(self) -> Iterator[Path]:
        """An index where there is one, since it repeats all of a stream but its token arrays."""
        if self.stream is None:
            return
        folder = self.stream / "annotations"
        names = names_in(folder)
        # The trainer's say nothing of steps, and are by far the largest.
        for producer in sorted({name.partition(".")[0] for name in names} - {"trainer", ""}):
            if (index := f"{producer}.index.jsonl") in names:
                yield folder / index
            else:
                yield from _stream_files(folder / producer)

    def batches(self) -> Iterator[Part]:
        """The older writer's second copies of the episodes that each training step shipped."""
        for step, folder in self._step_folders() if self.steps else ():
            if {"all", "effective"} <= set(names_in(folder / "train")):
                copies = folder / "train" / "effective" / "traces.jsonl"
                if copies.exists():
                    yield Part(copies, step)

    def _step_folders(self) -> list[tuple[int, Path]]:
        assert self.steps is not None
        if own := _STEP.fullmatch(self.steps.absolute().name):
            return [(int(own[1]), self.steps)]
        matches = filter(None, map(_STEP.fullmatch, names_in(self.steps)))
        return sorted((int(match[1]), self.steps / match[0]) for match in matches)

    def modified(self) -> float:
        """When results were last written, found without listing every step."""
        paths = [self.file] if self.file else []
        if self.stream:
            paths = [self.stream / "live", self.stream / "stream"]
            paths += [part.path for part in self.parts()][-1:]
        elif self.steps:
            paths = [p.path for n, f in self._step_folders()[-2:] for p in _step_parts(f, n)]
        times = [0.0]
        for path in paths:
            with suppress(OSError):
                times.append(path.stat().st_mtime)
        return max(times)

    def logs(self) -> list[Path]:
        found = [path for pattern in _LOGS for path in self.folder.glob(pattern) if path.is_file()]
        return sorted(found, key=lambda path: path.stat().st_mtime)


def _stream_files(stream: Path) -> Iterator[Path]:
    """A sealed chunk goes by the name that it had while it was plain."""
    if (unchunked := stream.with_name(f"{stream.name}.jsonl")).exists():
        yield unchunked
    names = {match[1] for match in map(_CHUNK.fullmatch, names_in(stream)) if match}
    yield from (stream / name for name in sorted(names, key=lambda name: (len(name), name)))


def _step_parts(folder: Path, step: int) -> Iterator[Part]:
    for directory, children, files in os.walk(folder):
        # `effective` repeats a part of `all`.
        children[:] = sorted(set(children) - ({"effective"} if "all" in children else set()))
        within = Path(directory).relative_to(folder).parts
        kind = next((name for name in within if name in ("train", "eval")), None)
        for name in sorted(files):
            if match := _STEP_FILE.fullmatch(name):
                yield Part(Path(directory, name), step, match[1], match[2])
            elif name in RESULT_FILES:
                yield Part(Path(directory, name), step, kind)


def folder_layout(folder: Path, names: list[str]) -> Layout | None:
    """The run that a folder with these entries is, going by the names that its writers use."""
    for stream in ("monitors/file/traces", "file/traces", "traces", "."):
        if stream.partition("/")[0] in names or stream == ".":
            inside = names if stream == "." else names_in(folder / stream)
            is_monitor = stream.startswith("monitors") and "live" in inside
            if "stream.jsonl" in inside or is_monitor or _has_chunks(folder / stream, inside):
                return Layout(folder, stream=folder / stream)
    if folder.absolute().name == "stream" and any(map(_CHUNK.fullmatch, names)):
        return Layout(folder, stream=folder.absolute().parent)
    for steps in (folder / "rollouts", folder) if "rollouts" in names else (folder,):
        is_steps = steps != folder or any(map(_STEP.fullmatch, [*names, folder.absolute().name]))
        if is_steps and next((layout := Layout(folder, steps=steps)).parts(), None):
            return layout
    found = (n + suffix for n in RESULT_FILES for suffix in ("", ".zst", ".gz"))
    name = next((name for name in found if name in names), None)
    return Layout(folder, folder / name) if name else None


def _has_chunks(traces: Path, names: list[str]) -> bool:
    return "stream" in names and any(map(_CHUNK.fullmatch, names_in(traces / "stream")))
