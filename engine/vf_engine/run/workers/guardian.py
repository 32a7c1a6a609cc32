"""A worker's parent process, which runs none of the env's code, and leaves nothing behind.

It outlives both a worker that crashes and a run that is killed, and then ends every process that
the worker started.
"""

import ctypes
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress

from vf_engine.run.workers.board import MOVED_AT, PID, Board
from vf_engine.run.workers.housekeeping import kill_descendants

_PR_SET_CHILD_SUBREAPER = 36
_SOCKET_LINK = "socket"
_STUCK_SECONDS = 1.0
_LONGEST_CLEANUP_SECONDS = 130.0


def start_worker(lifeline: int, board: Board, worker_only: list[int]) -> str:
    """Returns only in the worker, with its scratch folder. `lifeline` closes when the run ends."""
    # The terminal's signals are for the run, which decides how its workers end.
    os.setsid()
    adopt_orphans()
    scratch = tempfile.mkdtemp(prefix="vf-worker-")
    if (worker := os.fork()) == 0:
        os.setpgid(0, 0)
        os.close(lifeline)
        return scratch
    board.numbers[PID] = worker
    for descriptor in worker_only:
        os.close(descriptor)
    threading.Thread(target=_outlive_the_run, args=(lifeline, board, scratch), daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)
    end_orphans()
    shutil.rmtree(scratch, ignore_errors=True)
    status = os.waitstatus_to_exitcode(ended[1])
    # As a shell reports it.
    os._exit(128 - status if status < 0 else status)


def remove_if_run_is_killed(socket: str, scratch: str) -> None:
    """The run's socket, and the folder that holds only that."""
    os.symlink(socket, os.path.join(scratch, _SOCKET_LINK))


def _outlive_the_run(lifeline: int, board: Board, scratch: str) -> None:
    os.read(lifeline, 1)
    with suppress(OSError):
        os.unlink(socket := os.readlink(os.path.join(scratch, _SOCKET_LINK)))
        os.rmdir(os.path.dirname(socket))
    # A worker that still moves has seen the run go too, and is stopping its sandboxes.
    began = time.monotonic()
    while (now := time.monotonic()) < began + _LONGEST_CLEANUP_SECONDS:
        if now > max(board.numbers[MOVED_AT], began) + _STUCK_SECONDS:
            break
        time.sleep(0.05)
    os.kill(int(board.numbers[PID]), signal.SIGKILL)


def adopt_orphans() -> None:
    """A process whose parent has ended, as a daemon's has, becomes our child and not init's."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_orphans() -> None:
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                kill_descendants()
                os.wait()
