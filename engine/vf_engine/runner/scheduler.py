"""Playing the queued episodes, a limited number at a time, and recording how each ends."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from time import time
from typing import Any

from vf_engine.config.importing import blame
from vf_engine.events.types import EpisodeRequeued
from vf_engine.jsonio import Json
from vf_engine.rollouts.recorder import EpisodeRecorder, RunServices
from vf_engine.runner.plan import Plan, Player
from vf_engine.store.run import RunStore

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(
        self,
        plan: Plan,
        store: RunStore,
        services: RunServices,
        save_row: Callable[[Json], None],
        give_up: Callable[[str], None],
    ) -> None:
        self._plan = plan
        self._store = store
        self._services = services
        self._save_row = save_row
        self._give_up = give_up
        self._tasks: dict[int, Any] = {task.data.idx: task for task in plan.tasks}
        self.limit = store.concurrency
        self.queue: OrderedDict[int, None] = OrderedDict()
        self.playing: dict[int, asyncio.Task[None]] = {}
        self._again: set[int] = set()
        """Episodes that are being cancelled in order to run again."""
        self._is_stopping = False
        self._is_started = False
        self.finished = asyncio.Event()

    def start(self) -> None:
        self._is_started = True
        self.fill()

    def fill(self) -> None:
        if not self._is_started:
            return
        gate = self._services.gate
        while self.queue and gate.is_open and not self._is_stopping:
            if self.limit and len(self.playing) >= self.limit:
                break
            number, _ = self.queue.popitem(last=False)
            if player := self._player(number):
                playing = self.playing[number] = asyncio.create_task(player.play())
                playing.add_done_callback(partial(self._played, number, player))
        if not self.playing and (self._is_stopping or not self.queue):
            self._is_stopping = True
            self.finished.set()

    @property
    def is_stopping(self) -> bool:
        return self._is_stopping

    def stop(self) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            for playing in self.playing.values():
                playing.cancel()
        self.fill()

    def cancel(self, number: int) -> bool:
        self._again.discard(number)
        if number in self.playing:
            return self.playing[number].cancel()
        if number not in self.queue:
            return False
        del self.queue[number]
        if player := self._player(number):
            player.cancelled = True
            self._record(number, player)
        self.fill()
        return True

    def rerun(self, number: int) -> None:
        """It goes to the front of the queue, since someone is waiting to see it."""
        if number in self.playing:
            self.playing[number].cancel()
            self._again.add(number)
            return
        if number not in self.queue:
            self._services.bus.publish(EpisodeRequeued(number, time()))
            self.queue[number] = None
        self.queue.move_to_end(number, last=False)

    def _player(self, number: int) -> Player | None:
        row = self._store.rows[number]
        recorder = EpisodeRecorder(self._services, number, row.rollout, row.tally, row.plays)
        try:
            return self._plan.player(self._tasks[row.task], row.id, recorder)
        except Exception as error:
            self._fail(row.id, error)
            return None

    def _played(self, number: int, player: Player, playing: asyncio.Task[None]) -> None:
        del self.playing[number]
        player.cancelled |= playing.cancelled()
        if not playing.cancelled() and (error := playing.exception()):
            self._fail(self._store.rows[number].id, error)
        else:
            self._record(number, player)
        if number in self._again and not self._is_stopping:
            self._again.remove(number)
            self.rerun(number)
        self.fill()

    def _record(self, number: int, player: Player) -> None:
        name = self._store.rows[number].id
        try:
            finished, row = player.finish(self._store.started)
            self._save_row(row)
        except Exception as error:
            self._fail(name, error)
            return
        if finished.error:
            logger.warning("episode %s failed: %s", name, finished.error)
        self._services.bus.publish(finished)

    def _fail(self, episode: str, error: BaseException) -> None:
        logger.error("episode %s could not be recorded", episode, exc_info=error)
        self._give_up(f"episode {episode} could not be recorded: {blame(error)}")
