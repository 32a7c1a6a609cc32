"""Catching everything that the run's process prints, its children's output included."""

import contextlib
import os
import sys
import threading
from collections import deque
from pathlib import Path
from typing import BinaryIO

from vf_engine.redaction.redactor import Redactor
from vf_engine.run.workers.printing import start_logging

_END = b"\0vf-tui: end of log\0\n"
_EARLY_LINES = 10_000
_LONGEST_LINE = 1 << 20


class OutputCapture:
    """Replaces stdout and stderr at the descriptor level. Lines wait until there is a log."""

    def __init__(self) -> None:
        self.stdout, self.stderr = os.dup(1), os.dup(2)
        """The descriptors that the process began with."""
        reading, self._writing = os.pipe()
        os.dup2(self._writing, 1)
        os.dup2(self._writing, 2)
        sys.stdout = sys.stderr = os.fdopen(
            os.dup(self._writing), "w", buffering=1, encoding="utf-8", errors="backslashreplace"
        )
        self._early: deque[bytes] = deque(maxlen=_EARLY_LINES)
        self._log: BinaryIO | None = None
        self._redactor = Redactor()
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self._reader.start()

    def save_to(self, path: Path, redactor: Redactor, *, verbose: bool) -> None:
        with self._lock:
            self._log, self._redactor = path.open("ab", buffering=0), redactor
            self._write(b"".join(self._early))
        start_logging(verbose=verbose)

    def scrub(self) -> None:
        """Take out of the log what was printed before it was known to be a secret."""
        with self._lock, contextlib.suppress(OSError):
            if self._log is not None:
                printed = Path(self._log.name).read_bytes()
                if (hidden := self._redactor.log(printed)) != printed:
                    self._log.truncate(0)
                    self._log.write(hidden)

    def close(self) -> None:
        # A marker, because a child process may hold the pipe open long after the run.
        sys.stdout.flush()
        os.write(self._writing, _END)
        self._reader.join(timeout=2)

    def _read(self, descriptor: int) -> None:
        pipe = os.fdopen(descriptor, "rb")
        held = b""
        while part := pipe.readline(_LONGEST_LINE):
            data = held + part
            with self._lock:
                # Only a very long line comes in parts, and a key may lie across two.
                is_whole = part.endswith(b"\n")
                ready = len(data) if is_whole else self._redactor.settled(data)
                self._write(data[:ready].removesuffix(_END))
            if data.endswith(_END):
                return
            held = data[ready:]

    def _write(self, data: bytes) -> None:
        if self._log is None:
            self._early.append(data)
        else:
            # With a full disk the pipe must still be emptied, or a print would hang the run.
            with contextlib.suppress(OSError):
                self._log.write(self._redactor.log(data))
