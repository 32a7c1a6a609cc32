"""What a format must say for its runs to be found and opened, and asking which one fits."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import ClassVar, Self

from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.sniffing import first_known_line
from vf_engine.read.reader import RunReader

JSON_LINES_NAME = re.compile(r".+\.(jsonl|ndjson)(\.zst|\.gz)?", re.IGNORECASE)

ROWS_NAME = re.compile(r".+\.((jsonl?|ndjson)(\.zst|\.gz)?|parquet)", re.IGNORECASE)

Formats = Sequence[type["Format"]]


@dataclass(frozen=True)
class Format(ABC):
    """The class recognises a format's files. An instance is one run that was found, unread."""

    path: Path
    """What the user opens: a folder, or a lone file."""
    file: Path | None = None
    """The one file that holds its episodes, where that file's content decides the format."""

    FILE_NAMES: ClassVar[re.Pattern[str]] = JSON_LINES_NAME
    """The files that are worth looking into when a folder is searched for runs."""
    MAIN_FILE: ClassVar[str | None] = None
    """The usual name of that one file."""
    LAYOUT: ClassVar[str | None] = None
    """What else marks a folder as a run, in words, for one who opens a folder that isn't."""
    COMPANIONS: ClassVar[tuple[str, ...]] = ()
    """Other files in a run's folder. To open one is to open the run."""

    @classmethod
    def in_folder(cls, folder: Path, names: list[str]) -> Self | None:
        """The run that a folder with these entries is, going by their names."""
        usual = [cls.MAIN_FILE + suffix for suffix in ("", ".zst", ".gz")] if cls.MAIN_FILE else []
        return next((cls(folder, folder / name) for name in usual if name in names), None)

    @classmethod
    def recognises_file(cls, path: Path) -> bool:
        """By content, for a format that is not JSON lines. Raises InputError."""
        return False

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        """By one line, for a format that is JSON lines."""
        return False

    @classmethod
    def why_not_a_run(cls, record: Json) -> str | None:
        """For a line from one of the format's files that hold no episodes."""
        return None

    @abstractmethod
    def open(self, formats: Formats) -> RunReader:
        """`formats` are all that are known, since one format's folder may hold another's files.
        Raises InputError."""

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path == self.file else self.path

    def is_listed(self) -> bool:
        """Whether a lone file counts as a run when its folder is searched."""
        return self.FILE_NAMES.fullmatch(self.path.name) is not None

    def modified(self) -> float:
        """When episodes were last written. It must be quick. Raises OSError."""
        return last_modified([self.file or self.path])

    def has_writer(self) -> bool | None:
        """Whether a process is writing the run. None where only its growth can tell."""
        return None


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def head_of(path: Path, size: int) -> bytes:
    """A file's first bytes, or none if it can't be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def last_modified(paths: Sequence[Path]) -> float:
    """0 if none of them is there."""
    latest = 0.0
    for path in paths:
        try:
            latest = max(latest, path.stat().st_mtime)
        except OSError:
            continue
    return latest


def run_in_folder(folder: Path, names: list[str], formats: Formats) -> Format | None:
    for format in formats:
        if run := format.in_folder(folder, names):
            return run
    return None


def format_of_file(path: Path, formats: Formats) -> type[Format] | None:
    """None while the file has no whole line. Raises InputError, which says what else it is."""
    for format in formats:
        if format.recognises_file(path):
            return format
    found = format_of_lines(path, formats)
    return found[0] if found else None


def format_of_lines(path: Path, formats: Formats) -> tuple[type[Format], bytes] | None:
    """As `format_of_file`, for JSON lines, and with the line that decided it."""

    def identify(record: Json) -> type[Format] | str:
        for format in formats:
            if format.recognises_record(record):
                return format
        for format in formats:
            if why := format.why_not_a_run(record):
                return why
        keys = ", ".join(islice(record, 6))[:120] or "none"
        lacking = "its rows have no conversation, traces or reward"
        return f"holds no results: {lacking} (their keys: {keys})"

    return first_known_line(path, identify)


def by_content(run: Format, formats: Formats) -> Format:
    """What a file holds overrules its name. Raises InputError."""
    format = format_of_file(run.file, formats) if run.file else None
    return format(run.path, run.file) if format else run
