"""Writing a run's folder."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.journal import encode_events
from vf_engine.events.logprobs import set_aside
from vf_engine.events.records import Tally
from vf_engine.events.rows import with_tally
from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.read.formats.journal.unplayed import is_unplayed
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.runner.saved_rows import SavedRows

_LOCK_TRIES = 20
"""A viewer holds the lock for an instant to see whether the run is alive."""


def still_running(folder: RunFolder) -> InputError:
    return InputError(f"{folder.path} is still running; watch it, or stop it with `vf-tui ctl`")


class RunWriter:
    """Holds the run's lock for as long as it is open. Raises InputError."""

    def __init__(
        self, folder: RunFolder, redactor: Redactor, *, resume: bool, can_resume: bool = True
    ) -> None:
        self._can_resume = can_resume
        self._folder = folder
        self._logprobs = folder.logprobs
        self._redactor = redactor
        self._rows: list[bytes] = []
        self._saved = SavedRows(folder.traces)
        if resume and not folder.path.exists():
            raise InputError(f"{folder.path} does not exist")
        try:
            is_begun = resume and folder.journal.exists()
            self._journal = self._reopen() if is_begun else self._create()
            self._traces = folder.traces.open("a+b", buffering=0)
        except OSError as error:
            raise InputError(f"can't write to {folder.path}: {error.strerror}") from None

    def _create(self) -> FileIO:
        """A launch that got to no episode left nothing to lose, so its folder is used again."""
        folder = self._folder
        resume = ", or add --resume to continue it" if self._can_resume else ""
        taken = InputError(f"{folder.path} already holds a run; choose another --run.name{resume}")
        folder.path.mkdir(parents=True, exist_ok=True)
        names = set(os.listdir(folder.path))
        if is_unplayed(folder):
            names -= {p.name for p in (folder.journal, folder.traces, folder.config, folder.log)}
        if names & {folder.config.name, folder.log.name} or _is_a_run(folder.path, names):
            raise taken
        if (journal := self._locked_journal()) is None:
            raise taken
        # Another launch may have come and gone since the look above.
        if not is_unplayed(folder):
            journal.close()
            raise taken
        journal.truncate(0)
        folder.config.unlink(missing_ok=True)
        folder.log.unlink(missing_ok=True)
        return journal

    def _reopen(self) -> FileIO:
        if (journal := self._locked_journal()) is None:
            raise still_running(self._folder)
        return journal

    def _locked_journal(self) -> FileIO | None:
        """None while another process writes it."""
        journal = self._folder.journal.open("a+b", buffering=0)
        for _ in range(_LOCK_TRIES):
            try:
                fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return journal
            except BlockingIOError:
                time.sleep(0.02)
        journal.close()
        return None

    def clear_journal(self) -> None:
        self._journal.truncate(0)

    def save_settings(self, settings: Json, path: Path | None = None) -> None:
        path = path or self._folder.config
        path.parent.mkdir(parents=True, exist_ok=True)
        text = jsonio.pretty(self._redactor.values(settings)) + "\n"
        _replace(path, iter([text.encode(errors="backslashreplace")]))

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

    def add_row(self, line: bytes) -> None:
        self._rows.append(line)

    def has_row(self, row: Row) -> bool:
        """Of those that have been written. Raises OSError."""
        self._saved.catch_up()
        return self._saved.holds(row)

    def restate_row(self, row: Row, tally: Tally) -> None:
        """Add the episode's written row again, with what it has spent since. Raises OSError."""
        self._saved.catch_up()
        if record := self._saved.record_of(row):
            self._rows.append(jsonio.dumps(with_tally(record, tally)))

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
        self._append(self._journal, encode_events(set_aside(events, self._logprobs)))

    def _append(self, file: FileIO, data: bytes) -> None:
        left = memoryview(self._redactor.records(data))
        while left:
            left = left[file.write(left) :]

    def settle_rows(self, rows: list[Row]) -> None:
        """Leave one row for each episode, as the journal has it. Nothing is added after this."""
        self._saved.catch_up()
        if not self._saved.is_settled(rows):
            _replace(self._folder.traces, self._saved.settled_lines(rows))

    def save_rows(self, lines: Iterator[bytes]) -> None:
        """All of `traces.jsonl` at once. Raises OSError."""
        _replace(self._folder.traces, map(self._redactor.records, lines))

    def sync(self) -> None:
        """So that a run which has ended outlasts its machine, on a disk that can promise that."""
        with suppress(OSError):
            os.fsync(self._traces.fileno())
            os.fsync(self._journal.fileno())

    def close(self) -> None:
        self._traces.close()
        self._journal.close()


def _is_a_run(folder: Path, names: set[str]) -> bool:
    if not names:
        return False
    # Imported here, so that a run in a new folder starts without every format.
    from vf_engine.read.formats.opening import named_run

    return named_run(folder, [*names]) is not None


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
