"""Sources whose episodes are JSON documents of their own: files, or members of an archive."""

import os
import stat
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.files import MAX_RECORD_BYTES, TOO_LONG
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, load, why_unreadable
from vf_engine.read.formats.saved.episode_events import events_of
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.source import EpisodeSource, SavedRecord
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor

Stamp = tuple[int, int, int]


def stamp_of(path: Path) -> Stamp | None:
    """It changes when the file does. None where there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def is_inside(path: Path, folder: Path) -> bool:
    """A run may come from anyone, so neither its links nor its paths may lead out of it."""
    try:
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
    except ValueError:
        return False


def read_inside(path: Path, folder: Path) -> bytes:
    """Raises OSError or ValueError."""
    if not is_inside(path, folder):
        raise ValueError("it lies outside the run, so it is not read")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a regular file")
    if status.st_size > MAX_RECORD_BYTES:
        raise ValueError(TOO_LONG)
    return path.read_bytes()


def document(data: bytes, redactor: Redactor) -> Json:
    """Less any secret. Raises ValueError or RecursionError."""
    record = load(data)
    return redactor.values(record) if redactor.is_in(data) else record


class DocumentSource(EpisodeSource):
    @abstractmethod
    def load(self, row: Row) -> Json:
        """Its record, less any secret. Raises OSError, or what a damaged record does."""

    @abstractmethod
    def episode(self, record: Json) -> SavedEpisode: ...

    def records(self, rows: Sequence[Row], *, as_saved: bool = False) -> Iterator[SavedRecord]:
        for row in rows:
            try:
                yield self.load(row)
            except (OSError, *UNREADABLE) as error:
                yield f"It can't be opened: {why_unreadable(error)}."

    def events(self, row: Row, record: Json) -> Iterator[Event]:
        return events_of(self.episode(record), row.number)
