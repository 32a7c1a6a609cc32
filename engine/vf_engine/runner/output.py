"""Writing a run's folder."""

import errno
import fcntl
import os
import re
import time
from collections.abc import Iterator
from io import FileIO
from pathlib import Path

from vf_engine import jsonio
from vf_engine.config.scrubber import Scrubber
from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.journal import encode_events
from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.readers.opening import named_run

_ROW_ID = re.compile(rb'\{"id": ?"([^"]+)"')
_LOCK_TRIES = 20
"""A viewer holds the lock for an instant to see whether the run is alive."""


class RunWriter:
    """Holds the run's lock for as long as it is open. Raises InputError."""

    def __init__(self, folder: RunFolder, scrubber: Scrubber, *, resume: bool) -> None:
        self._folder = folder
        self._scrubber = scrubber
        self._rows: list[bytes] = []
        try:
            self._journal = self._reopen() if resume else self._create()
            self._traces = folder.traces.open("a+b", buffering=0)
        except OSError as error:
            raise InputError(f"can't write to {folder.path}: {error.strerror}") from None

    def _create(self) -> FileIO:
        folder = self._folder
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            names = os.listdir(folder.path)
            if folder.config.exists() or folder.log.exists() or named_run(folder.path, names):
                raise FileExistsError
            journal = folder.journal.open("x+b", buffering=0)
        except FileExistsError:
            raise InputError(
                f"{folder.path} already holds a run; choose another --run.name, "
                "or add --resume to continue it"
            ) from None
        fcntl.flock(journal, fcntl.LOCK_EX)
        return journal

    def _reopen(self) -> FileIO:
        journal = self._folder.journal.open("a+b", buffering=0)
        for _ in range(_LOCK_TRIES):
            try:
                fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return journal
            except BlockingIOError:
                time.sleep(0.02)
        journal.close()
        raise InputError(
            f"{self._folder.path} is still running; watch it, or stop it with `vf-tui ctl`"
        )

    def save_settings(self, settings: Json) -> None:
        text = jsonio.pretty(self._scrubber.values(settings)) + "\n"
        _replace(self._folder.config, iter([text.encode(errors="backslashreplace")]))

    def repair(self) -> None:
        """Drop the half of a line that a kill or a full disk left at the end of either file."""
        for file in (self._journal, self._traces):
            end = file.seek(0, os.SEEK_END)
            while end:
                start = max(0, end - (1 << 16))
                if whole := os.pread(file.fileno(), end - start, start).rfind(b"\n") + 1:
                    end = start + whole
                    break
                end = start
            file.truncate(end)
            file.seek(end)

    def add_row(self, row: Json) -> None:
        self._rows.append(jsonio.dumps(row))

    def discard_rows(self) -> None:
        self._rows.clear()

    def write(self, events: list[Event]) -> None:
        """Raises OSError."""
        if not os.fstat(self._journal.fileno()).st_nlink:
            raise FileNotFoundError(errno.ENOENT, "it was deleted")
        # Rows first: once the journal calls an episode finished, its row is on disk.
        rows, self._rows = self._rows, []
        if rows:
            self._append(self._traces, b"\n".join([*rows, b""]))
        self._append(self._journal, encode_events(events))

    def _append(self, file: FileIO, data: bytes) -> None:
        left = memoryview(self._scrubber.records(data))
        while left:
            left = left[file.write(left) :]

    def row_offsets(self) -> dict[str, list[int]]:
        """Where each episode's rows start in `traces.jsonl`."""
        offsets: dict[str, list[int]] = {}
        offset = 0
        with self._folder.traces.open("rb") as traces:
            for line in traces:
                if line.endswith(b"}\n") and (match := _ROW_ID.match(line)):
                    offsets.setdefault(match[1].decode(), []).append(offset)
                offset += len(line)
        return offsets

    def keep_latest_rows(self) -> None:
        """One row for each episode. The errors of the rows that it replaces stay on it."""
        offsets = self.row_offsets()
        if all(len(places) == 1 for places in offsets.values()):
            return

        def latest_rows() -> Iterator[bytes]:
            with self._folder.traces.open("rb") as traces:
                for places in sorted(offsets.values(), key=lambda places: places[-1]):
                    lines = [(traces.seek(place), traces.readline())[1] for place in places]
                    yield lines[0] if len(lines) == 1 else _with_earlier_errors(lines)

        _replace(self._folder.traces, latest_rows())

    def close(self) -> None:
        self._traces.close()
        self._journal.close()


def _with_earlier_errors(lines: list[bytes]) -> bytes:
    *earlier, latest = map(jsonio.loads, lines)
    history = [e for row in earlier for part in (*row["traces"], row) for e in part["errors"]]
    return jsonio.dumps({**latest, "errors": history + latest["errors"]}) + b"\n"


def _replace(path: Path, chunks: Iterator[bytes]) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
