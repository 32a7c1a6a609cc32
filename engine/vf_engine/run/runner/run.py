"""A run: its folder, its plan, and the parts that play and steer it."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from time import time
from typing import Literal

from msgspec.structs import replace

from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.events.bus import Bus
from vf_engine.events.folder import RunFolder
from vf_engine.events.signature import sign
from vf_engine.read.formats.journal.unplayed import has_no_start
from vf_engine.read.store.run import RunStore
from vf_engine.run.authoring.trace import new_id
from vf_engine.run.calls.current import Playing, playing
from vf_engine.run.calls.listening import listen
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.config.flags import read_config_file
from vf_engine.run.config.importing import blame, loading
from vf_engine.run.config.run import RunConfig
from vf_engine.run.engines.base import OtherEngineConfig, Plan
from vf_engine.run.engines.choosing import make_plan
from vf_engine.run.replay.deriving import DerivedRun, bind_tasks
from vf_engine.run.replay.endpoints import with_recorded_hosts, with_saved_endpoints
from vf_engine.run.replay.replacing import discard_replay
from vf_engine.run.runner.admission import RunAdmission
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.output import RunWriter
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.players import Players
from vf_engine.run.runner.resuming import resumable_store, rows_to_run_again
from vf_engine.run.runner.scheduler import Scheduler
from vf_engine.run.runner.sink import RunSink
from vf_engine.run.runner.socket import ViewerSocket
from vf_engine.run.runner.steering import Steering

logger = logging.getLogger(__name__)

VIEWER_SECONDS = 30
"""How long a monitor that is still starting counts as watching."""


def run_folder(config: RunConfig | OtherEngineConfig, plan: Plan) -> RunFolder:
    name = config.run.dir or config.run.name or plan.default_name
    return RunFolder((config.output_dir.expanduser() / name).absolute())


class Run:
    def __init__(
        self,
        config: RunConfig | OtherEngineConfig,
        *,
        scripted: bool = False,
        watched: bool = False,
        derived: DerivedRun | None = None,
    ) -> None:
        """Loads the env and its tasks, and claims the run's folder. Raises InputError."""
        self.config = config
        self.plan = make_plan(config)
        with loading(self.plan.env_id, self.plan.redactor.error):
            if derived is not None:
                bind_tasks(self.plan, derived)
            self._keys = [*map(self.plan.identity, self.plan.tasks)]
        name = config.run.name or self.plan.default_name
        self.folder = run_folder(config, self.plan)
        self._started = ev.RunStarted(
            format=ev.FORMAT_VERSION,
            time=time(),
            id=new_id(),
            name=name,
            env=self.plan.env_id,
            agents=self.plan.specs,
            concurrency=config.max_concurrent,
            scripted=scripted,
            workdir=os.getcwd(),
            engine=self.plan.engine,
            derivation=derived.derivation if derived else None,
            sources=self.plan.sources,
        )
        self._watched = watched
        self._derived = derived
        self.on_stop: Callable[[bool], None] = lambda is_fault: None
        if derived and derived.replaces:
            discard_replay(self.folder, derived.replaces, self.plan.cleanup_seconds)
        self._writer = RunWriter(self.folder, self.plan.redactor, resume=config.resume)
        try:
            self.store = self._take_up() if config.resume else RunStore(self._started)
            """The run's rows and totals. Of an episode in flight it knows only that it is."""
            self._players = Players(
                self.plan,
                self.store,
                self.folder,
                is_resumed=config.resume,
                parent=derived.parent if derived else None,
            )
            self._save_settings()
        except BaseException as error:
            self._writer.close()
            if isinstance(error, OSError):
                raise InputError(f"can't write to {self.folder.path}: {error.strerror}") from None
            raise
        self.bus = Bus(self._save, self._note)
        self._stop: tuple[str, bool] | None = None
        self._scheduler: Scheduler | None = None
        self.is_saved = True
        """False once a write has failed."""

    def _save_settings(self) -> None:
        settings, started = self.plan.settings, self._started
        if (parent := self._players.parent) and not parent.derivation.goes_live:
            settings = with_saved_endpoints(settings, read_config_file(parent.reader.folder.config))
            started.agents = with_recorded_hosts(started.agents, parent.reader.store.started.agents)
        self._writer.save_settings({**settings, "run": {**settings["run"], "name": started.name}})
        started.signature = sign(self.folder, started)

    def _take_up(self) -> RunStore:
        if has_no_start(self.folder):
            self._writer.clear_journal()
            return RunStore(self._started)
        store = resumable_store(
            self.folder, self.plan, self.config, scripted=self._started.scripted
        )
        self._writer.repair()
        self._started = replace(
            self._started,
            id=store.started.id,
            name=store.started.name,
            derivation=store.started.derivation,
        )
        return store

    def _note(self, event: ev.Event) -> None:
        # An episode's last event sums up all its others. Its first tells a failure that is being
        # run again from one that is not.
        if not isinstance(event, ev.EpisodeEvent) or type(event) in (
            ev.AttemptStarted,
            ev.EpisodeFinished,
            ev.EpisodeRequeued,
        ):
            self.store.apply(event)

    def _save(self, events: list[ev.Event]) -> None:
        if self.is_saved:
            try:
                self._writer.write(events)
            except OSError as error:
                # The journal stays a true prefix of the run, which is what resuming needs.
                self.is_saved, self._stop = False, None
                self._give_up(
                    f"can't write to the run's folder ({error.strerror}); fix that and --resume"
                )

    def stop(self, reason: str, is_fault: bool = False) -> None:
        """Start nothing more, and save the episodes in flight as cancelled."""
        self._stop = self._stop or (self.plan.redactor.error(reason), is_fault)
        self.on_stop(self._stop[1])
        if self._scheduler is not None:
            self._scheduler.stop()

    def close_files(self) -> None:
        self._writer.close()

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

    async def execute(self) -> RunStore:
        delivery = asyncio.create_task(self.bus.deliver())
        try:
            async with ViewerSocket(self.bus, self.plan.redactor) as socket:
                try:
                    await self._play(socket)
                finally:
                    await self._conclude()
                    if not self.is_saved and self._stop:
                        await socket.tell_viewers(self._stop[0])
        finally:
            self.bus.close()
            await delivery
            self._writer.sync()
            self._writer.close()
        return self.store

    async def _play(self, socket: ViewerSocket) -> None:
        config, store, plan = self.config, self.store, self.plan
        self._announce(socket)
        pause = Pause()
        admission = RunAdmission(store, self.bus, pause, self._give_up, is_resumed=config.resume)
        sink = RunSink(self.bus)
        scheduler = self._scheduler = Scheduler(
            self._players.new,
            store,
            services=EpisodeServices(sink, admission, plan.redactor, config.call_retries),
            bus=self.bus,
            pause=pause,
            writer=self._writer,
            give_up=self._give_up,
        )
        admission.on_room = scheduler.fill
        scheduler.room_for_episodes = admission.room_for_episodes
        awaited = self._derived.play_first if self._derived else []
        first = [row.number for name in awaited for row in store.find(name)]
        scheduler.queue.update(dict.fromkeys([*first, *sorted(store.queued)]))
        budget = Budget(config.max_cost, config.max_run_tokens, replace(store.spent))
        steering = Steering(store, self.bus, pause, scheduler, budget, admission.people, self.stop)
        sink.on_call_finished = steering.call_finished
        socket.serve(steering, VIEWER_SECONDS if self._watched else 0)
        derivation = store.started.derivation
        listen()
        token = playing.set(Playing(None, not derivation or derivation.goes_live, plan.calls))
        scheduler.outside = playing.get()
        try:
            async with plan.serving(store.started):
                await self._play_all(scheduler)
        except Exception as error:
            step = "stop" if scheduler.finished.is_set() else "start"
            logger.exception("the env failed to %s", step)
            if step == "start":
                self._give_up(f"the env failed to start: {blame(error)}")
        finally:
            playing.reset(token)
        # A run too small to fail fast still learns which flag to change.
        if admission.diagnosis and store.totals.failed == store.totals.episodes:
            self._give_up(admission.diagnosis)

    def _announce(self, socket: ViewerSocket) -> None:
        self.bus.publish(replace(self._started, time=time(), socket=socket.path))
        if not self.store.rows:
            indices = [task.data.idx for task in self.plan.tasks]
            derived = self._derived.episodes if self._derived else []
            rollouts = self.config.num_rollouts
            self.bus.publish(ev.EpisodesPlanned(indices, self._keys, rollouts, derived))
        elif self.config.resume:
            for row in rows_to_run_again(self.folder, self.store):
                self.bus.publish(ev.EpisodeRequeued(row.number, time()))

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

    async def _conclude(self) -> None:
        self.bus.flush()
        if self.is_saved and any(row.plays > 1 or self.config.resume for row in self.store.rows):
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
        status: Literal["finished", "interrupted"] = (
            "interrupted" if reason and not is_whole else "finished"
        )
        finished = ev.RunFinished(time(), status, reason, is_fault)
        self.bus.publish(finished)
        self.bus.flush()
        if not self.is_saved:
            with suppress(OSError):
                self._writer.repair()
                self._writer.discard_rows()
                self._writer.write([finished])
            if reason is None and self._stop:
                self.store.apply(ev.RunFinished(time(), "interrupted", *self._stop))
