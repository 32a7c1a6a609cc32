"""Doing the parts of one job on every core, in forked copies of this process.

A fork has the run's rows, open files and patterns already, so only results have to be sent.
"""

import gc
import os
import signal
import sys
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar

from vf_engine.read.disk_cache import CacheEntry
from vf_engine.read.packing import Packer

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

P = TypeVar("P")
T = TypeVar("T")
WORTH_BYTES = 16 << 20
"""Less of a run than this is read in a moment, with no other process and no cache."""
PART_BYTES = 8 << 20
"""Several frames of a compressed file, so that few are unpacked by two processes."""
_MOST_PROCESSES = 16
"""One process takes in their results, and can't keep up with more."""
_WAIT_SECONDS = 0.002
_END = b""
"""Of a part."""


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Fork:
    def __init__(self, pid: int, parts: range) -> None:
        self.pid = pid
        self.parts = deque(parts)
        """Those that it has yet to finish."""


class ParallelJob(Generic[P, T]):
    def __init__(
        self,
        work: Callable[[Sequence[P]], Iterator[Iterable[T]]],
        parts: Sequence[P],
        packer: Packer[T],
    ) -> None:
        """`work` takes some of the parts, in order, and gives each one's results. It must give the
        same ones if it is asked again."""
        self._work, self._parts, self._packer = work, parts, packer
        self.is_fork = False
        self._forks: dict[Connection, _Fork] = {}
        self._left_over: dict[int, Iterator[tuple[int, Iterable[T]]]] = {}
        self._received: dict[int, deque[bytes]] = defaultdict(deque)

    def run(self, entry: CacheEntry[T] | None) -> Iterator[T | None]:
        """From `start` to `close`, with the `results` of every part."""
        with closing(self):
            yield from self.start()
            for part in range(len(self._parts)):
                yield from self.results(part, entry)

    def start(self) -> Iterator[None]:
        """Whoever starts it must `close` it."""
        from multiprocessing.connection import Pipe

        count = min(_cores(), _MOST_PROCESSES, len(self._parts))
        for first in range(count):
            parts = range(first, len(self._parts), count)
            try:
                ours, theirs = Pipe()
                # The fork only parses, and takes none of the locks of the screen's threads.
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    pid = os.fork()
            except OSError:
                return
            with theirs:
                if pid == 0:
                    self._serve(theirs, parts, others=[ours, *self._forks])
            self._forks[ours] = _Fork(pid, parts)
            yield

    def _serve(self, pipe: "Connection", parts: range, others: list["Connection"]) -> NoReturn:
        """Any error ends it in silence. Its parent then does the part, and meets the error."""
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            # Collecting an abandoned job here would end processes that are the parent's.
            gc.freeze()
            self.is_fork = True
            for other in others:
                other.close()
            # The screen comes first.
            os.nice(5)
            for results in self._work([self._parts[number] for number in parts]):
                for result in results:
                    pipe.send_bytes(self._packer.pack(result))
                pipe.send_bytes(_END)
        finally:
            os._exit(0)

    def results(self, part: int, entry: CacheEntry[T] | None) -> Iterator[T | None]:
        """Ask for the parts in order. None is a moment to pause at. The results are added to
        `entry` too."""
        received, taken = self._received[part], 0
        while received or any(part in fork.parts for fork in self._forks.values()):
            if not received:
                self._receive()
                yield None
            elif (message := received.popleft()) == _END:
                return
            else:
                try:
                    result = self._packer.unpack(message)
                except ValueError:
                    break
                taken += 1
                if entry:
                    entry.add(message)
                yield result
        if entry:
            # Whatever stopped the fork may not happen the next time.
            entry.abandon()
        yield from islice(self._done_here(part), taken, None)

    def _done_here(self, part: int) -> Iterable[T]:
        """The parts that one fork left are done in one go, as it would have done them."""
        for number, results in self._left_over.pop(part, ()):
            if number == part:
                return results
        return next(self._work([self._parts[part]]))

    def _receive(self) -> None:
        from multiprocessing.connection import wait

        ready = wait(self._forks, _WAIT_SECONDS)
        for pipe in [each for each in self._forks if each in ready]:
            fork = self._forks[pipe]
            try:
                message = pipe.recv_bytes()
            except (EOFError, OSError):
                self._end(pipe)
                if left := list(fork.parts):
                    work = self._work([self._parts[number] for number in left])
                    self._left_over |= dict.fromkeys(left, zip(left, work, strict=False))
                continue
            self._received[fork.parts[0]].append(message)
            if message == _END:
                fork.parts.popleft()

    def _end(self, *pipes: "Connection") -> None:
        pids = [self._forks.pop(pipe).pid for pipe in pipes]
        # All are killed before any is waited for, since each takes a while to free its memory.
        for pid, pipe in zip(pids, pipes, strict=True):
            pipe.close()
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid in pids:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)

    def close(self) -> None:
        self._end(*self._forks)
