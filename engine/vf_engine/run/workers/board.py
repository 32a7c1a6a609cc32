"""Memory that a worker shares with its supervisor, to say what it is running.

It can be read while the worker is stuck, and after it has died. Times are `time.monotonic()`'s,
which all of a machine's processes share.
"""

import mmap
import tempfile
from collections.abc import Iterator
from typing import IO, NamedTuple

NOBODY = -1
THREAD_SLOTS = 2048
# The places of the numbers. After them come the slots.
PID, MOVED_AT, EPISODE, EXPIRES_AT, PYTHON_RAN_AT, IS_DEBUGGING = range(6)
"""MOVED_AT is when the loop last began a step, and EPISODE is whose step is running. No thread has
run any Python since PYTHON_RAN_AT. EXPIRES_AT is when that episode's first timeout is due."""
_FIRST_SLOT = 6


class ThreadSlot(NamedTuple):
    """A plain function that is running on a thread."""

    native_id: int
    ident: int
    episode: int
    expires_at: float


_SLOT_SIZE = len(ThreadSlot._fields)
_BYTES = 8 * (_FIRST_SLOT + THREAD_SLOTS * _SLOT_SIZE)


def blank_file() -> IO[bytes]:
    """For a board. It is written in full, so a full disk shows now. Raises OSError."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(bytes(_BYTES))
    file.flush()
    return file


class Board:
    def __init__(self, descriptor: int) -> None:
        self.numbers = memoryview(mmap.mmap(descriptor, _BYTES)).cast("d")

    def set_slot(self, index: int, slot: ThreadSlot | None) -> None:
        start = _FIRST_SLOT + index * _SLOT_SIZE
        for offset, number in enumerate(slot or (0,)):
            self.numbers[start + offset] = number

    def slots(self) -> Iterator[ThreadSlot]:
        for start in range(_FIRST_SLOT, len(self.numbers), _SLOT_SIZE):
            if self.numbers[start]:
                native_id, ident, episode, expires_at = self.numbers[start : start + _SLOT_SIZE]
                yield ThreadSlot(int(native_id), int(ident), int(episode), expires_at)
