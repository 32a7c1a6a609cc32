"""The user's stars and notes on a run's episodes."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from vf_engine import jsonio
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row


class Note(Struct, frozen=True):
    task: int
    episode: str
    starred: bool = False
    text: str = ""


_notes = msgspec.json.Decoder(Note)


class Notes:
    """Each change appends a line, so that two viewers never undo each other's."""

    def __init__(self, reader: RunReader) -> None:
        self._reader = reader
        self._by_task: dict[int, dict[str, Note]] = {}
        self._fingerprints: dict[Row, str] = {}
        self.version = 0
        self._load()

    def _load(self) -> None:
        with suppress(OSError):
            for line in self._reader.notes_file.read_bytes().split(b"\n"):
                with suppress(ValueError, RecursionError):
                    note = jsonio.decode(line, _notes)
                    self._by_task.setdefault(note.task, {})[note.episode] = note
        self.version += 1

    def _fingerprint(self, row: Row) -> str:
        if row not in self._fingerprints:
            (self._fingerprints[row],) = self._reader.fingerprints([row])
        return self._fingerprints[row]

    def of(self, row: Row) -> Note | None:
        notes = self._by_task.get(row.task)
        return notes.get(self._fingerprint(row)) if notes else None

    def is_starred(self, row: Row) -> bool:
        return (note := self.of(row)) is not None and note.starred

    def text(self, row: Row) -> str:
        return note.text if (note := self.of(row)) else ""

    def change(self, row: Row, *, starred: bool | None = None, text: str | None = None) -> None:
        """Raises OSError."""
        self._load()
        starred = self.is_starred(row) if starred is None else starred
        text = self.text(row) if text is None else text
        path = self._reader.notes_file
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(b"\n" + jsonio.dumps(Note(row.task, self._fingerprint(row), starred, text)))
        self._load()
