"""A run: every planned episode, played under the concurrency limit and recorded."""

import asyncio
import logging
from collections import deque
from time import time

from vf_engine.authoring.hooks import call
from vf_engine.authoring.task import AnyTask
from vf_engine.authoring.trace import new_id
from vf_engine.config.plugins import blame
from vf_engine.config.run import RunConfig
from vf_engine.events import live
from vf_engine.events.bus import Bus
from vf_engine.events.folder import RunFolder
from vf_engine.events.names import episode_id
from vf_engine.events.types import FORMAT_VERSION, EpisodesPlanned, RunFinished, RunStarted
from vf_engine.runner.episodes import EpisodePlayer
from vf_engine.runner.output import RunWriter, default_run_name, resolved_settings
from vf_engine.runner.plan import make_plan
from vf_engine.runner.recorder import EpisodeRecorder, RunServices
from vf_engine.runner.socket import serve_viewers
from vf_engine.runner.tools import bind_tools
from vf_engine.runner.verifiers_rows import episode_row

logger = logging.getLogger(__name__)


class Run:
    def __init__(self, config: RunConfig, *, scripted: bool = False) -> None:
        """Loads the env and its tasks, and claims the run's folder. Raises InputError."""
        self.config = config
        self.plan = make_plan(config)
        self.name = config.run.name or default_run_name(config)
        self.folder = RunFolder(config.output_dir.expanduser() / (config.run.dir or self.name))
        self._writer = RunWriter(self.folder, resolved_settings(config), self.plan.scrubber)
        self.bus = Bus(self._writer.write)
        self._scripted = scripted
        self._id = new_id()
        self._services = RunServices(
            self.bus, self.plan.scrubber, config.call_retries, [], self.bus.drain
        )
        self._queue: deque[tuple[int, AnyTask, int]] = deque()
        self._playing: dict[int, asyncio.Task[None]] = {}
        self._idle = asyncio.Event()
        self._stop_reason: str | None = None
        self.fault: str | None = None
        """Why the run could not go on, if it couldn't."""

    async def execute(self) -> RunFinished:
        delivery = asyncio.create_task(self.bus.deliver())
        try:
            async with serve_viewers(self.bus, self.plan.scrubber, self._obey) as socket:
                self._announce(socket)
                await self._play_all()
        finally:
            reason = self._stop_reason
            finished = RunFinished(
                time(), "interrupted" if reason else "finished", reason, bool(self.fault)
            )
            self.bus.publish(finished)
            self.bus.close()
            await delivery
            for seat in self.plan.seats.values():
                await seat.client.close()
            self._writer.close()
        return finished

    def stop(self, reason: str) -> None:
        """Start nothing more, and save the episodes in flight as cancelled."""
        self._stop_reason = self._stop_reason or reason
        self._queue.clear()
        for playing in self._playing.values():
            playing.cancel()

    def _abandon(self, fault: str) -> None:
        self.fault = self.fault or self.plan.scrubber.error(fault)
        self.stop(self.fault)

    def _obey(self, command: live.Command) -> live.Answer:
        self.stop("stopped on request")
        return live.Answer(True, "stopping")

    def _announce(self, socket: str) -> None:
        config, tasks = self.config, self.plan.tasks
        agents = {name: seat.spec for name, seat in self.plan.seats.items()}
        self.bus.publish(
            RunStarted(
                FORMAT_VERSION,
                time(),
                self._id,
                self.name,
                config.env.env_id,
                agents,
                config.max_concurrent,
                socket,
                self._scripted,
            )
        )
        self.bus.publish(EpisodesPlanned([task.data.idx for task in tasks], config.num_rollouts))
        rollouts = ((task, rollout) for task in tasks for rollout in range(config.num_rollouts))
        self._queue.extend((number, *planned) for number, planned in enumerate(rollouts))

    async def _play_all(self) -> None:
        env = self.plan.env
        try:
            for toolset in env.taskset.toolsets(env.taskset.config):
                await call(toolset.setup)
                self._services.shared_tools += bind_tools(toolset)
            await call(env.start)
        except Exception as error:
            logger.exception("the env failed to start")
            self._abandon(f"the env failed to start: {blame(error)}")
        try:
            self._fill()
            await self._idle.wait()
        except asyncio.CancelledError:
            self.stop("cancelled by its caller")
            await self._idle.wait()
            raise
        finally:
            try:
                await call(env.stop)
            except Exception:
                logger.exception("the env failed to stop")

    def _fill(self) -> None:
        limit = self.config.max_concurrent
        while self._queue and not self._stop_reason and (not limit or len(self._playing) < limit):
            number, task, rollout = self._queue.popleft()
            playing = self._playing[number] = asyncio.create_task(self._play(number, task, rollout))
            playing.add_done_callback(lambda done, number=number: self._played(number, done))  # type: ignore[misc]
        if not self._playing:
            self._idle.set()

    def _played(self, number: int, playing: asyncio.Task[None]) -> None:
        del self._playing[number]
        if not playing.cancelled() and (error := playing.exception()):
            logger.error("episode %d could not be recorded", number, exc_info=error)
            self._abandon(f"an episode could not be recorded: {blame(error)}")
        self._fill()

    async def _play(self, number: int, task: AnyTask, rollout: int) -> None:
        await self.bus.drain()
        recorder = EpisodeRecorder(self._services, number)
        name = episode_id(task.data.idx, rollout)
        player = EpisodePlayer(self.plan.env, self.plan.seats, task, name, recorder)
        try:
            await player.play()
        finally:
            finished = player.finished()
            if not player.cancelled:
                run = {
                    "env": {"id": self.config.env.env_id},
                    "run": {"type": "eval", "id": self._id, "name": self.name},
                }
                self._writer.add_row(episode_row(player.episode, self.plan.seats, run))
            if finished.error:
                logger.warning("episode %s failed: %s", name, finished.error)
            self.bus.publish(finished)
