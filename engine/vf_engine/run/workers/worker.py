"""A worker's process: it loads the env as the run asks, and then plays the jobs that it is sent."""

import asyncio
import atexit
import faulthandler
import io
import os
import pickle
import signal
import socket
import stat
import sys
import threading
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import uvloop

from vf_engine.errors import InputError
from vf_engine.events.bus import TokenWatcher
from vf_engine.run.authoring.calling import ThreadWatcher
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.config.importing import blame
from vf_engine.run.engines.choosing import load_config
from vf_engine.run.hosting.env import HostedEnv, TaskChoice
from vf_engine.run.hosting.host import EpisodeHost
from vf_engine.run.hosting.jobs import Job
from vf_engine.run.workers import guardian, messages
from vf_engine.run.workers.blocking import BEAT_SECONDS, BlockingLedger
from vf_engine.run.workers.board import MOVED_AT, Board
from vf_engine.run.workers.housekeeping import settle_garbage_collector, unless_exited
from vf_engine.run.workers.printing import EpisodeOutput, debug_on, start_logging
from vf_engine.run.workers.remote import RemoteRun
from vf_engine.run.workers.sampling import StackSampler, name_blockers

DUMP_SIGNAL = signal.SIGUSR2
READ_BYTES = 1 << 18
_PACKED_TASK_BYTES = 64 << 20
_BEATS_A_SAMPLE = 10


class Descriptors(NamedTuple):
    channel: int
    lifeline: int
    board: int
    dump: int
    """Where every thread's stack is written, on `DUMP_SIGNAL` and at a crash."""
    output: int
    terminal: int
    """The user's, for a debugger; or -1."""


def work(descriptors: Descriptors) -> None:
    for standard in (1, 2):
        os.dup2(descriptors.output, standard)
    os.close(descriptors.output)
    terminal = descriptors.terminal if descriptors.terminal >= 0 else None
    if terminal is None:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
    own = [descriptors.channel, *filter(None, [terminal])]
    board = Board(descriptors.board)
    Runtime.home = guardian.start_worker(descriptors.lifeline, board, own)
    for descriptor in (*own, descriptors.board, descriptors.dump):
        os.set_inheritable(descriptor, False)
    sys.stdout = sys.stderr = output = EpisodeOutput(1)
    debug_on(terminal, board)
    faulthandler.enable(descriptors.dump)
    faulthandler.register(DUMP_SIGNAL, descriptors.dump)
    with socket.socket(fileno=descriptors.channel) as channel:
        Worker(channel, board, output).run()


def _has_open_files() -> bool:
    """Our own have no name."""
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):
            status = os.fstat(int(descriptor))
            if stat.S_ISREG(status.st_mode) and status.st_nlink:
                return True
    return False


class _Limited(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() > _PACKED_TASK_BYTES:
            raise OverflowError
        return super().write(data)


class Worker:
    _env: HostedEnv

    def __init__(self, channel: socket.socket, board: Board, output: EpisodeOutput) -> None:
        self._channel = channel
        self._board = board
        self._output = output
        self._unpacker = messages.Unpacker()
        self._is_watched = False
        self._ids: dict[int, str] = {}

    def run(self) -> None:
        if (serve := self._load()) is None:
            return
        if serve.run.socket and Runtime.home:
            guardian.remove_if_run_is_killed(serve.run.socket, Runtime.home)
        start_logging(verbose=self._env.summary.options.verbose)
        settle_garbage_collector()
        (uvloop.run if self._env.plan.runs_on_uvloop else asyncio.run)(self._serve(serve))
        self._prepare_to_exit()

    def _prepare_to_exit(self) -> None:
        """Python's own exit is slow, and waits for ever on a plain function that was given up. It
        is needed only to finish the env's threads and close its files."""
        unless_exited(self._env.summary.cleanup_seconds / 2, lambda: os._exit(0))
        self._board.numbers[MOVED_AT] = 0
        is_held_up = any(call.thread for call in list(self._ledger.calls))
        has_threads = any(not each.daemon for each in threading.enumerate()[1:])
        if is_held_up or not (has_threads or _has_open_files()):
            atexit._run_exitfuncs()
            self._output.flush()
            os._exit(0)

    def _receive(self) -> list[messages.ToWorker] | None:
        """None once the run has gone."""
        with suppress(ConnectionError):
            if data := self._channel.recv(READ_BYTES):
                return self._unpacker.feed(data)
        return None

    def _load(self) -> messages.Serve | None:
        """Answers the run's questions, which come one at a time, until it is told to serve."""
        while (received := self._receive()) is not None:
            for question in received:
                if isinstance(question, messages.Serve):
                    return question
                if isinstance(question, messages.Stop):
                    return None
                answer: messages.FromWorker
                try:
                    answer = self._answer(question)
                except InputError as error:
                    answer = messages.Refused(str(error))
                except (Exception, SystemExit) as error:
                    answer = messages.Refused(f"the run could not be set up: {blame(error)}")
                with suppress(ConnectionError):
                    self._channel.sendall(messages.packed([answer]))
        return None

    def _answer(self, question: messages.ToWorker) -> messages.Done:
        match question:
            case messages.Load():
                os.chdir(question.folder)
                sys.path += [path for path in question.import_paths if path not in sys.path]
                self._env = HostedEnv(load_config(question.settings))
                return messages.Done(self._env.summary)
            case TaskChoice():
                return messages.Done(self._env.choose_tasks(question))
            case messages.PackTasks():
                # Tasks may hold anything, and most can be loaded again instead.
                with suppress(Exception), _Limited() as packed:
                    pickle.dump(self._env.tasks, packed, pickle.HIGHEST_PROTOCOL)
                    return messages.Done(packed.getvalue())
            case messages.UseTasks():
                self._env.tasks = pickle.loads(question.packed)
        return messages.Done()

    async def _serve(self, serve: messages.Serve) -> None:
        loop, summary = asyncio.get_running_loop(), self._env.summary
        self._ledger = ThreadWatcher.current = ledger = BlockingLedger(self._board)
        loop.set_task_factory(ledger.new_task)
        self._run = run = RemoteRun(self._channel, summary.redactor)
        run.on_ended = self._ended
        services = EpisodeServices(
            run, run, summary.redactor, summary.options.call_retries, ledger, serve.worker
        )
        self._host = EpisodeHost(self._env, serve.run, services, outcomes=run)
        self._stopped = asyncio.Event()
        own_files = {file.path for file in summary.sources}
        beating = asyncio.create_task(self._beat(StackSampler(ledger, own_files, run.publish)))
        loop.add_reader(self._channel, self._read)
        # uvloop has just made it otherwise, and half of a batch would be lost.
        self._channel.setblocking(True)
        try:
            async with self._host.serving():
                name_blockers(self._board, own_files, run.publish)
                run.send(messages.Done())
                await self._stopped.wait()
                await self._cancel_all()
        except InputError as error:
            run.send(messages.Refused(str(error)))
        run.flush()
        loop.remove_reader(self._channel)
        beating.cancel()

    async def _cancel_all(self) -> None:
        """There are some only where the run was killed."""
        if tasks := [play.task for play in self._host.plays.values()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=self._env.summary.cleanup_seconds)

    async def _beat(self, sampler: StackSampler) -> None:
        tokens = TokenWatcher(self._run.streaming)
        for beats in count():
            await asyncio.sleep(BEAT_SECONDS)
            self._ledger.beat()
            if self._is_watched and (deltas := tokens.take()):
                self._run.send(messages.Tokens(deltas))
            if beats % _BEATS_A_SAMPLE == 0:
                sampler.sample(self._run.quiet_since)

    def _read(self) -> None:
        if (received := self._receive()) is None:
            asyncio.get_running_loop().remove_reader(self._channel)
            self._stopped.set()
        for message in received or ():
            match message:
                case messages.Admitted(ticket, answer) | messages.Typed(ticket, answer):
                    self._run.answer(ticket, answer)
                case Job():
                    self._ids[message.number] = message.id
                    self._host.play(message)
                case messages.Held():
                    self._run.hold(message.ticket, message.reason)
                case messages.Cancel():
                    self._host.cancel(message.episode)
                case messages.Watched():
                    self._is_watched = message.is_watched
                case messages.Stop():
                    self._stopped.set()

    def _ended(self, episode: int) -> None:
        self._ledger.forget(episode)
        self._output.end_episode(self._ids.pop(episode))


if __name__ == "__main__":
    work(Descriptors(*map(int, sys.argv[1:])))
