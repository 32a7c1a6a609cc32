"""A run's workers: starting them, giving them jobs, and replacing those that are lost."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import count
from time import time

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.events.records import Error, SourceFile
from vf_engine.events.sources import changed_files, digest_on_disk, edited_on_disk
from vf_engine.run.engines.base import CANCELLED
from vf_engine.run.hosting.crew import Crew, RunSide
from vf_engine.run.hosting.env import EnvSummary, TaskChoice, TaskKeys
from vf_engine.run.hosting.jobs import Job
from vf_engine.run.workers import messages
from vf_engine.run.workers.first import FirstWorker
from vf_engine.run.workers.link import WorkerGone, WorkerLink
from vf_engine.run.workers.machines import Machines, WorkerFailedToStart
from vf_engine.run.workers.placing import Placement
from vf_engine.run.workers.process import Connection
from vf_engine.run.workers.supervision import WORKER_LOST, Loss, loss_by_death, supervise

logger = logging.getLogger(__name__)

_TRIES_TO_START = 3
_WATCH_SECONDS = 0.05


def _cluster(address: str, env: EnvSummary, load: messages.Load) -> Machines:
    """Raises InputError."""
    if address == "local":
        raise InputError("--ray needs a running cluster's address; --workers uses this machine")
    if find_spec("ray") is None:
        raise InputError("--ray needs Ray: pip install 'vf-tui[ray]'")
    from vf_engine.run.workers.cluster import Cluster

    return Cluster(address, env, load)


@dataclass
class _Start:
    """The outcome of starting one worker."""

    done: anyio.Event = field(default_factory=anyio.Event)
    error: str | None = None


class WorkerPool(Crew):
    _run: RunSide
    _group: TaskGroup

    def __init__(self, first: FirstWorker, terminal: int | None = None) -> None:
        """The run's own process never runs any of the env's code. `terminal` is for a debugger.
        Raises InputError."""
        self._first, load = first, first.load
        self.env: EnvSummary = first.answer()
        self._task_keys, self._sources = self.env.task_keys, self.env.sources
        self._packed_tasks: bytes | None = None
        options = self.env.options
        self._machines = Machines(load, None if (options.workers or 1) > 1 else terminal)
        if options.ray:
            try:
                self._machines = _cluster(options.ray, self.env, load)
            except InputError:
                self.close()
                raise
        self._size = options.workers or self._machines.usual_workers
        self._awaiting_room: set[anyio.CancelScope] = set()
        self._links: list[WorkerLink] = []
        self._placement = Placement()
        self._numbers = count(1)
        self._has_started = self._is_ending = False

    def choose_tasks(self, choice: TaskChoice) -> TaskKeys:
        keys: TaskKeys = self._first.ask(choice)
        self._task_keys = keys
        return keys

    def close(self) -> None:
        self._first.dismiss()
        self._machines.close()

    @asynccontextmanager
    async def serving(self, run: RunSide) -> AsyncIterator[None]:
        self._run = run
        # A taskset that is drawn at random would differ in any other worker. If this one has
        # died since it loaded, it is replaced like any other.
        with suppress(InputError):
            self._packed_tasks = self._first.ask(messages.PackTasks())
        if not self._machines.is_local:
            await anyio.to_thread.run_sync(self._first.dismiss)
        async with anyio.create_task_group() as self._group:
            self._group.start_soon(self._start_all)
            watching = anyio.CancelScope()
            self._group.start_soon(self._say_when_watched, watching)
            try:
                yield
            finally:
                self._is_ending = True
                for scope in (watching, *self._awaiting_room):
                    scope.cancel()
                for link in self._links:
                    self._stop(link)
        self.close()

    async def _start_all(self) -> None:
        """No job starts before all are ready, or the first worker would get them all."""
        try:
            await self._start_workers()
        except InputError as error:
            if not self._is_ending:
                self._run.give_up(str(error))
        self._has_started = True
        self._dispatch()

    async def _start_workers(self) -> None:
        """Raises InputError."""
        starts = [_Start() for _ in range(self._size)]
        for start in starts:
            self._group.start_soon(self._keep_worker, start)
        for start in starts:
            await start.done.wait()
        if error := next((start.error for start in starts if start.error), None):
            raise InputError(error)

    async def _keep_worker(self, start: _Start) -> None:
        """One place in the pool: a worker, and each that replaces it."""
        failures = 0
        while not self._is_ending:
            try:
                if await self._live(start):
                    break
                failures = 0
            except (InputError, WorkerFailedToStart) as error:
                failures += 1
                if isinstance(error, InputError) or failures == _TRIES_TO_START:
                    if start.done.is_set() and not self._is_ending:
                        self._run.give_up(f"a lost worker could not be replaced: {error}")
                    start.error = str(error)
                    break
        start.done.set()

    async def _live(self, start: _Start) -> bool:
        """The whole life of one worker. Returns whether it needs no successor. Raises InputError
        or WorkerFailedToStart."""
        if (made := await self._new_worker()) is None:
            return True
        connection, load = made
        link = WorkerLink(next(self._numbers), connection, self._run, self._note_progress)
        host, pid = await connection.open()
        self._links.append(link)
        refusal, loss = None, None

        async def serve() -> None:
            nonlocal refusal, loss
            try:
                await self._set_up(link, load, host, pid)
            except (InputError, WorkerGone) as error:
                refusal = error
                link.send(messages.Stop())
                return
            start.done.set()
            self._dispatch()
            loss = await supervise(link, self._run, self.env)
            connection.kill()

        async with anyio.create_task_group() as group:
            group.start_soon(serve)
            if self._is_ending:
                self._stop(link)
            await link.listen()
            # So that `serve` hears the worker's last answer.
            await anyio.lowlevel.checkpoint()
            group.cancel_scope.cancel()
        death = await connection.close()
        self._links.remove(link)
        if isinstance(refusal, InputError):
            raise refusal
        if not link.has_served:
            raise WorkerFailedToStart(f"the env's process {death.how} while it was starting")
        if link.jobs or not (self._is_ending or link.is_retired):
            self._lose(link, loss or loss_by_death(link, death, self._placement.losses))
        elif link.is_retired and not self._is_ending:
            self._publish(ev.WorkerEnded(time(), link.number, "held the code from before an edit"))
        return link.is_retired

    async def _new_worker(self) -> tuple[Connection, messages.Load | None] | None:
        """With what it has yet to load. None if the run ends first."""
        if first := self._first.take():
            return first, None
        with anyio.CancelScope() as scope:
            self._awaiting_room.add(scope)
            try:
                return await self._machines.new_worker(self._sources)
            finally:
                self._awaiting_room.remove(scope)
        return None

    async def _set_up(
        self, link: WorkerLink, load: messages.Load | None, host: str, pid: int
    ) -> None:
        """Raises InputError or WorkerGone."""
        sources = self._sources
        if load is not None:
            loaded: EnvSummary = await link.ask(load)
            sources = loaded.sources
            await self._give_tasks(link, is_edited=bool(changed_files(self.env.sources, sources)))
        started = self._run.started
        # A worker removes the socket of a run that has gone, and an actor can go without its run.
        run = started if self._machines.is_local else replace(started, socket=None)
        link.is_starting_env = True
        await link.ask(messages.Serve(run, link.number))
        link.is_starting_env = False
        link.sources, link.is_ready, link.has_served = sources, True, True
        link.send(messages.Watched(self._run.is_watched()))
        edited = sources if changed_files(self.env.sources, sources) else []
        self._publish(ev.WorkerStarted(time(), link.number, pid, host, edited))

    async def _give_tasks(self, link: WorkerLink, *, is_edited: bool) -> None:
        wanted = self._task_keys
        unedited = frozenset(wanted.values()) if is_edited else None
        if len(await link.ask(TaskChoice(wanted, unedited))) == len(wanted):
            return
        if self._packed_tasks is None:
            raise InputError(
                f"{self.env.env_id} gives other tasks each time it is loaded, and they can't be "
                "copied to another worker; seed what is random in them"
            )
        await link.ask(messages.UseTasks(self._packed_tasks))

    def _lose(self, link: WorkerLink, loss: Loss) -> None:
        logger.warning("worker %d %s", link.number, loss.how)
        self._publish(ev.WorkerEnded(time(), link.number, loss.how))
        self._placement.note_loss(link.jobs - loss.blamed.keys(), loss.suspects)
        cause = Error(WORKER_LOST, f"its worker {loss.how}")
        for number in sorted(link.jobs):
            if is_to_blame := number in loss.blamed:
                self._placement.forget(number)
            self._run.outcomes.lost(number, loss.blamed.get(number, cause), is_to_blame=is_to_blame)

    def _stop(self, link: WorkerLink) -> None:
        if link.has_served or link.is_starting_env:
            link.send(messages.Stop())
        else:
            # One that is still loading has nothing to clean up.
            link.connection.kill()
        if link.is_starting_env:
            self._group.start_soon(self._kill_if_still_starting, link)

    async def _kill_if_still_starting(self, link: WorkerLink) -> None:
        with anyio.move_on_after(self.env.cleanup_seconds / 2):
            await link.ended.wait()
        if link.is_starting_env and not link.ended.is_set():
            link.connection.kill()

    async def _say_when_watched(self, scope: anyio.CancelScope) -> None:
        was_watched = False
        with scope:
            while True:
                await anyio.sleep(_WATCH_SECONDS)
                if self._run.is_watched() != was_watched:
                    was_watched = not was_watched
                    for link in self._links:
                        if link.is_ready:
                            link.send(messages.Watched(was_watched))

    def _publish(self, event: ev.Event) -> None:
        self._run.services.events.publish(event)

    def _note_progress(self, episode: int) -> None:
        if self._placement.note_progress(episode, self._links):
            self._dispatch()
        self._stop_idle_retired()

    def _stop_idle_retired(self) -> None:
        for link in self._links:
            if link.is_retired and link.is_ready and not link.jobs:
                self._stop(link)
                link.is_ready = False

    def _dispatch(self) -> None:
        if self._has_started:
            self._placement.place(self._links)
            self._run.on_room()

    @property
    def has_room(self) -> bool:
        return self._has_started and bool(self._placement.open_links(self._links))

    def play(self, job: Job) -> None:
        self._placement.waiting[job.number] = job
        self._placement.place(self._links)

    def cancel(self, number: int) -> None:
        if self._placement.waiting.pop(number, None):
            self._placement.forget(number)
            self._run.outcomes.lost(number, CANCELLED)
            self._dispatch()
        for link in self._links:
            if number in link.jobs:
                link.cancel(number)

    async def load_edits(self) -> list[str]:
        """The old workers finish what they are playing."""
        if not (edited := edited_on_disk(self._sources)):
            return []
        if not self._machines.is_local:
            raise InputError(
                f"{', '.join(edited)} changed after it was shipped to the cluster; "
                "once the run has ended, a re-run plays the new code"
            )
        old = [*self._links]
        await self._start_workers()
        self._sources = [
            SourceFile(file.name, file.path, digest_on_disk(file) or "") for file in self._sources
        ]
        for link in old:
            link.is_retired = True
        self._stop_idle_retired()
        return edited
