"""A worker's process, from outside and on its own machine: starting it, talking to it, seeing
where it is stuck, and ending it."""

import asyncio
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from time import monotonic
from typing import NamedTuple, Protocol, cast

from vf_engine.errors import InputError
from vf_engine.events.records import Frame
from vf_engine.run.workers import board as places
from vf_engine.run.workers.board import NOBODY, Board, ThreadSlot
from vf_engine.run.workers.stacks import dumped_stacks
from vf_engine.run.workers.worker import DUMP_SIGNAL, READ_BYTES, Descriptors, work

STALL_SECONDS = 0.75
_LOOK_SECONDS = 0.1
_LONGEST_LINE = 1 << 20
_MOST_OPEN_FILES = (1 << 20, 10_240)
"""The second is macOS's ceiling, whatever it reports."""


class Stall(NamedTuple):
    """A worker whose loop isn't moving."""

    since: float
    """By its own machine's clock. It tells one stall from the next."""
    seconds: float
    episode: int | None
    """Whose doing it is, where that is known."""
    overrun: float
    """Seconds past that episode's timeout. Negative until then."""
    stack: list[Frame]


class Death(NamedTuple):
    how: str
    """The rest of a sentence about the worker."""
    suspects: list[int]
    """The episodes whose code was running."""
    stack: list[Frame]


class Connection(Protocol):
    """To a worker, wherever it runs."""

    async def open(self) -> tuple[str, int]:
        """Its node in a cluster, if any, and its process's id there."""

    def send(self, data: bytes) -> None:
        """Never waits."""

    async def receive(self) -> bytes:
        """Empty once it has ended."""

    async def let_gather(self, seconds: float) -> None:
        """What the worker sends meanwhile wakes nobody, which spares both sides."""

    async def stall(self) -> Stall | None: ...

    def kill(self) -> None: ...

    async def close(self) -> Death:
        """Once it has ended, with all that it started."""


def raise_open_file_limit() -> None:
    """Each call holds a socket and each kernel four descriptors; shells often allow 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for most in _MOST_OPEN_FILES:
        with suppress(ValueError, OSError):
            wanted = most if hard == resource.RLIM_INFINITY else min(most, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
            return


def print_line(line: bytes) -> None:
    with suppress(OSError), open(2, "wb", closefd=False) as stream:
        stream.write(line)


class WorkerProcess:
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    def __init__(
        self,
        *,
        by_forking: bool = False,
        terminal: int | None = None,
        variables: Mapping[str, str] | None = None,
        printed: Callable[[bytes], object] = print_line,
    ) -> None:
        """Forking spares it the engine's imports, and is safe only in a process that has no
        thread and has not loaded an env. `printed` gets its lines, on a thread. Raises
        InputError."""
        try:
            self._files = places.blank_file(), tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            raise InputError(f"a worker needs a temporary file: {error.strerror}") from None
        self._channel, channel = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        self._output, output = os.pipe()
        board, self._dump = (file.fileno() for file in self._files)
        self._board = Board(board)
        lent = -1 if terminal is None else os.dup(terminal)
        theirs = Descriptors(channel.detach(), lifeline, board, self._dump, output, lent)
        self._wait = self._fork(theirs) if by_forking else _spawn(theirs, variables)
        for descriptor in {theirs.channel, lifeline, output, lent} - {-1}:
            os.close(descriptor)
        self._dump_read = 0
        self._copying = threading.Thread(target=self._copy_output, args=[printed], daemon=True)
        self._copying.start()

    def _fork(self, theirs: Descriptors) -> Callable[[], int]:
        if pid := os.fork():
            return lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self._channel.close()
        os.close(self._lifeline)
        os.close(self._output)
        work(theirs)
        # Not os._exit: the env's files are flushed, and its exit handlers run.
        sys.exit()

    def _copy_output(self, printed: Callable[[bytes], object]) -> None:
        with open(self._output, "rb") as output:
            while line := output.readline(_LONGEST_LINE):
                printed(line)

    def tell(self, data: bytes) -> None:
        """Before `open`. If it has ended, `hear` says so."""
        with suppress(OSError):
            self._channel.sendall(data)

    def hear(self) -> bytes:
        """Before `open`. It waits, and is empty once the worker has ended."""
        with suppress(OSError):
            return self._channel.recv(READ_BYTES)
        return b""

    async def open(self) -> tuple[str, int]:
        self._reader, self._writer = await asyncio.open_connection(sock=self._channel)
        while not (pid := int(self._board.numbers[places.PID])) and not self._reader.at_eof():
            await asyncio.sleep(0.005)
        return "", pid

    def send(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    async def receive(self) -> bytes:
        with suppress(OSError):
            return await self._reader.read(READ_BYTES)
        return b""

    async def let_gather(self, seconds: float) -> None:
        transport = cast(asyncio.Transport, self._writer.transport)
        if transport.is_reading():
            transport.pause_reading()
            await asyncio.sleep(seconds)
            if not transport.is_closing():
                transport.resume_reading()

    async def stall(self) -> Stall | None:
        numbers = self._board.numbers
        since = numbers[places.MOVED_AT]
        if not since or numbers[places.IS_DEBUGGING] or monotonic() < since + STALL_SECONDS:
            return None
        before = self._cpu_by_thread()
        self._signal(DUMP_SIGNAL)
        await asyncio.sleep(_LOOK_SECONDS)
        stacks = {ident: stack for ident, _, stack in dumped_stacks(self._new_dump())}
        now, culprit = monotonic(), self._culprit(before)
        if numbers[places.MOVED_AT] != since:
            return None
        if culprit is None:
            return Stall(since, now - since, None, -inf, [])
        # The main thread is listed last.
        stack = stacks.get(culprit.ident) or next(reversed(stacks.values()), [])
        episode = None if culprit.episode == NOBODY else culprit.episode
        overrun = -inf if episode is None and not culprit.ident else now - culprit.expires_at
        return Stall(since, now - since, episode, overrun, stack)

    def _culprit(self, cpu_before: dict[int, float]) -> ThreadSlot | None:
        """The loop's own step, unless another thread is keeping Python's lock from it."""
        numbers, slots = self._board.numbers, list(self._board.slots())
        main = ThreadSlot(self._pid, 0, int(numbers[places.EPISODE]), numbers[places.EXPIRES_AT])
        if not slots or monotonic() < numbers[places.PYTHON_RAN_AT] + STALL_SECONDS / 2:
            return main
        cpu = self._cpu_by_thread()
        busy = [
            slot
            for slot in (main, *slots)
            if cpu.get(slot.native_id, 0) > cpu_before.get(slot.native_id, inf)
        ]
        if len(busy) == 1:
            return busy[0]
        return slots[0] if len(slots) == 1 and main.episode == NOBODY else None

    def _cpu_by_thread(self) -> dict[int, float]:
        import psutil

        with suppress(psutil.Error):
            threads = psutil.Process(self._pid).threads()
            return {thread.id: thread.user_time + thread.system_time for thread in threads}
        return {}

    def _new_dump(self) -> str:
        size = os.fstat(self._dump).st_size
        dump = os.pread(self._dump, size - self._dump_read, self._dump_read)
        self._dump_read = size
        return dump.decode(errors="replace")

    @property
    def _pid(self) -> int:
        return int(self._board.numbers[places.PID])

    def _signal(self, number: int) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    async def close(self) -> Death:
        self._writer.close()
        return await asyncio.to_thread(self.wait)

    def wait(self) -> Death:
        """For it to end, as it does once it finds its run gone."""
        self._channel.close()
        status = self._wait()
        os.close(self._lifeline)
        self._copying.join(timeout=1)
        numbers, slots = self._board.numbers, list(self._board.slots())
        running = {0: int(numbers[places.EPISODE]) if numbers[places.MOVED_AT] else NOBODY}
        running |= {slot.ident: slot.episode for slot in slots}
        stack: list[Frame] = []
        dump = self._new_dump().rpartition("Fatal Python error")
        for ident, is_current, frames in dumped_stacks(dump[2] if dump[1] else ""):
            if is_current:
                stack, running = frames, {ident: running.get(ident, running[0])}
        for file in self._files:
            file.close()
        return Death(_how_it_ended(status), sorted({*running.values()} - {NOBODY}), stack)


def _spawn(theirs: Descriptors, variables: Mapping[str, str] | None) -> Callable[[], int]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "vf_engine.run.workers.worker", *map(str, theirs)],
        pass_fds=[descriptor for descriptor in theirs if descriptor >= 0],
        stdout=theirs.output,
        stderr=theirs.output,
        env={**os.environ, **(variables or {})},
    )
    return process.wait


def _how_it_ended(status: int) -> str:
    number = -status if status < 0 else status - 128
    if number not in {*signal.Signals}:
        return f"exited with status {status}"
    cause = ", as when memory runs out" if number == signal.SIGKILL else ""
    return f"was ended by {signal.Signals(number).name}{cause}"
