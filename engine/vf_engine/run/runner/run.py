"""A run: its folder, its plan, and the parts that play and steer it."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager
from time import time
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.events.folder import RunFolder
from vf_engine.events.signature import sign
from vf_engine.read.formats.journal.unplayed import has_no_start
from vf_engine.read.store.run import RunStore
from vf_engine.run.authoring.trace import new_id
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.config.run import RunConfig
from vf_engine.run.engines.base import OtherEngineConfig
from vf_engine.run.hosting.crew import Crew, RunSide, ThisProcess
from vf_engine.run.hosting.env import EnvSummary, TaskChoice, TaskKeys
from vf_engine.run.runner.admission import RunAdmission
from vf_engine.run.runner.base import BaseRun
from vf_engine.run.runner.briefing import Briefing
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.output import RunWriter
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.run_steering import RunSteering, rows_named
from vf_engine.run.runner.saved_rows import rows_to_run_again
from vf_engine.run.runner.scheduler import Scheduler
from vf_engine.run.runner.sink import RunSink
from vf_engine.run.runner.socket import ViewerSocket
from vf_engine.run.workers.first import FirstWorker
from vf_engine.run.workers.pool import WorkerPool
from vf_engine.run.workers.process import WorkerProcess

if TYPE_CHECKING:
    # A new run starts without what a resumed or derived one needs, which includes the readers.
    from vf_engine.run.replay.deriving import DerivedRun
    from vf_engine.run.runner.parent import ParentRun


def run_folder(env: EnvSummary) -> RunFolder:
    return RunFolder(env.options.folder(env.default_name))


def _crew_for(config: RunConfig | OtherEngineConfig) -> Crew:
    """A program has its env in its own process already, and gets workers only by asking."""
    if config.workers or config.ray:
        return WorkerPool(FirstWorker(config.given, WorkerProcess()))
    return ThisProcess(config)


class Run(BaseRun):
    def __init__(
        self,
        config: RunConfig | OtherEngineConfig | Crew,
        *,
        scripted: bool = False,
        watched: bool = False,
        derived: "DerivedRun | None" = None,
        reruns: Sequence[str] = (),
    ) -> None:
        """Loads the env and its tasks, and claims the run's folder. A resume with `reruns` plays
        just those episodes. Raises InputError."""
        self.crew = config if isinstance(config, Crew) else _crew_for(config)
        self.env = env = self.crew.env
        self.options = env.options
        self.folder = run_folder(env)
        self._started = ev.RunStarted(
            format=ev.FORMAT_VERSION,
            time=time(),
            id=new_id(),
            name=self.options.run.name or env.default_name,
            env=env.env_id,
            agents=env.specs,
            concurrency=self.options.max_concurrent,
            scripted=scripted,
            workdir=os.getcwd(),
            engine=env.engine,
            engine_path="" if derived and derived.derivation.kind == "rescore" else env.engine_path,
            derivation=derived.derivation if derived else None,
            sources=env.sources,
        )
        self._watched = watched
        self._derived = derived
        self.on_stop: Callable[[bool], None] = lambda is_fault: None
        with ExitStack() as on_failure:
            on_failure.callback(self.crew.close)
            self._task_keys = self._derived_tasks(derived) if derived else env.task_keys
            if derived:
                derived.make_room(self.folder, env.cleanup_seconds)
            self._writer = RunWriter(self.folder, env.redactor, resume=self.options.resume)
            on_failure.callback(self._writer.close)
            try:
                self.store = self._take_up() if self.options.resume else RunStore(self._started)
                self._reruns = [row for typed in reruns for row in rows_named(self.store, typed)]
                parent = self._open_parent()
                self._briefing = Briefing(self.folder, parent)
                self._save_settings(parent)
            except OSError as error:
                raise InputError(f"can't write to {self.folder.path}: {error.strerror}") from None
            on_failure.pop_all()
        super().__init__(self.folder, self._writer, self.store, env.redactor)
        self._scheduler: Scheduler | None = None

    def _derived_tasks(self, derived: "DerivedRun") -> TaskKeys:
        unedited = frozenset(derived.parent.store.task_keys.values())
        keys = self.crew.choose_tasks(
            TaskChoice(derived.task_keys, unedited, derived.only_selected)
        )
        derived.keep_found_tasks(keys, self.env.env_id)
        return keys

    def _open_parent(self) -> "ParentRun | None":
        if (derivation := self._started.derivation) is None:
            return None
        from vf_engine.run.runner.parent import ParentRun

        return ParentRun(self.store, derivation, self._derived.parent if self._derived else None)

    def _save_settings(self, parent: "ParentRun | None") -> None:
        settings, started = self.env.settings, self._started
        if parent:
            settings = parent.pass_on_endpoints(settings, started)
        if self.env.verifiers_settings is not None:
            self._writer.save_settings(self.env.verifiers_settings, self.folder.verifiers_config)
        self._writer.save_settings({**settings, "run": {**settings["run"], "name": started.name}})
        started.signature = sign(self.folder, started)

    def _take_up(self) -> RunStore:
        from vf_engine.run.runner.resuming import resumable_store

        if has_no_start(self.folder):
            self._writer.clear_journal()
            return RunStore(self._started)
        store = resumable_store(self.folder, self.crew, scripted=self._started.scripted)
        self._writer.repair()
        self._started = replace(
            self._started,
            id=store.started.id,
            name=store.started.name,
            derivation=store.started.derivation,
        )
        return store

    def _write_failed(self, error: OSError) -> None:
        self._stop = None
        self._give_up(f"can't write to the run's folder ({error.strerror}); fix that and --resume")

    def stop(self, reason: str, is_fault: bool = False) -> None:
        """Start nothing more, and save the episodes in flight as cancelled."""
        self._stop = self._stop or (self.env.redactor.error(reason), is_fault)
        self.on_stop(self._stop[1])
        if self._scheduler is not None:
            self._scheduler.stop()

    def _give_up(self, fault: str) -> None:
        self.stop(fault, is_fault=True)

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[ev.Event]]:
        """Plays the run, and gives each event once it is on disk. Leaving early stops the run."""
        batches = self.bus.subscribe()
        playing = asyncio.create_task(self.execute())
        try:
            async with batches, aclosing(e async for batch in batches for e in batch) as events:
                yield events
        finally:
            if self.store.ended is None:
                self.stop("stopped by its caller")
            await playing

    async def _play(self, socket: ViewerSocket) -> None:
        options, store, crew = self.options, self.store, self.crew
        self._announce(socket)
        pause = Pause()
        scheduler = self._scheduler = Scheduler(
            crew,
            store,
            briefing=self._briefing,
            bus=self.bus,
            pause=pause,
            writer=self._writer,
            give_up=self._give_up,
        )
        self._queue_episodes(scheduler)
        admission = RunAdmission(store, self.bus, pause, self._give_up, is_resumed=options.resume)
        admission.on_room = scheduler.fill
        scheduler.room_for_episodes = admission.room_for_episodes
        sink = RunSink(self.bus, self.env.redactor, may_be_blocked=isinstance(crew, ThisProcess))
        budget = Budget(options.max_cost, options.max_run_tokens, replace(store.spent))
        steering = RunSteering(
            store, self.bus, pause, scheduler, budget, admission, crew, self.stop
        )
        sink.on_call_finished = steering.call_finished
        socket.serve(steering, awaits_viewer=self._watched)
        run_side = RunSide(
            store.started,
            EpisodeServices(sink, admission, self.env.redactor, options.call_retries),
            outcomes=scheduler,
            on_room=scheduler.fill,
            give_up=self._give_up,
            is_watched=lambda: steering.viewers > 0,
        )
        try:
            async with crew.serving(run_side):
                await self._play_all(scheduler)
        except InputError as error:
            self._give_up(str(error))
        # A run too small to fail fast still learns which flag to change.
        if admission.diagnosis and store.totals.failed == store.totals.episodes:
            self._give_up(admission.diagnosis)

    def _announce(self, socket: ViewerSocket) -> None:
        self.bus.publish(replace(self._started, time=time(), socket=socket.path))
        if not self.store.rows:
            keys, derived = self._task_keys, self._derived.episodes if self._derived else []
            rollouts = self.options.num_rollouts
            self.bus.publish(ev.EpisodesPlanned([*keys], [*keys.values()], rollouts, derived))

    def _queue_episodes(self, scheduler: Scheduler) -> None:
        store = self.store
        if self._reruns:
            for row in reversed(self._reruns):
                scheduler.rerun(row.number)
            return
        for row in rows_to_run_again(self.folder.traces, store) if self.options.resume else ():
            scheduler.cut_off.add(row.number)
            self.bus.publish(ev.EpisodeRequeued(row.number, time()))
        awaited = self._derived.play_first if self._derived else []
        first = [row.number for name in awaited for row in store.find(name)]
        scheduler.queue.update(dict.fromkeys([*first, *sorted(store.queued)]))

    async def _play_all(self, scheduler: Scheduler) -> None:
        if self._stop:
            scheduler.stop()
        scheduler.start()
        try:
            await scheduler.finished.wait()
        except asyncio.CancelledError:
            self.stop("cancelled by its caller")
            await scheduler.finished.wait()
            raise

    async def _conclude(self) -> ev.RunFinished:
        if self.is_saved and any(row.plays > 1 or self.options.resume for row in self.store.rows):
            try:
                await asyncio.to_thread(self._writer.settle_rows, self.store.rows)
            except OSError as error:
                self._give_up(
                    f"can't rewrite traces.jsonl ({error.strerror}); fix that and --resume"
                )
        reason, is_fault = self._stop or (None, False)
        is_whole = (
            self.is_saved
            and self.store.totals.episodes == len(self.store.rows)
            and not (self._scheduler and self._scheduler.has_work_left)
        )
        if self._reruns and not (reason or is_whole):
            reason = "only some episodes were run again; --resume plays what is missing"
        status: Literal["finished", "interrupted"] = (
            "interrupted" if reason and not is_whole else "finished"
        )
        return ev.RunFinished(time(), status, reason, is_fault)
