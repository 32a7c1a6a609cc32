"""Playing the queued episodes, a limited number at a time, and recording how each ends."""

import asyncio
import logging
import math
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import time

from vf_engine.events.bus import Bus
from vf_engine.events.types import EpisodeFinished, EpisodeRequeued
from vf_engine.jsonio import Json
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.run.calls import current
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.config.importing import blame
from vf_engine.run.engines.base import Player
from vf_engine.run.runner.output import RunWriter
from vf_engine.run.runner.pause import Pause

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(
        self,
        new_player: Callable[[Row, EpisodeRecorder], Player],
        store: RunStore,
        *,
        services: EpisodeServices,
        bus: Bus,
        pause: Pause,
        writer: RunWriter,
        give_up: Callable[[str], None],
    ) -> None:
        self._new_player = new_player
        self._store = store
        self._services = services
        self._bus = bus
        self._pause = pause
        self._writer = writer
        self._give_up = give_up
        self.limit = store.concurrency
        self.queue: OrderedDict[int, None] = OrderedDict()
        self.playing: dict[int, asyncio.Task[None]] = {}
        self._again: set[int] = set()
        """Episodes that are being cancelled in order to run again."""
        self.room_for_episodes: Callable[[], float] = lambda: math.inf
        """How many more a busy server leaves room for."""
        self.outside = current.Playing(None, True, None)
        self._is_stopping = False
        self._is_started = False
        self._has_cut_short = False
        self.finished = asyncio.Event()

    def start(self) -> None:
        self._is_started = True
        self.fill()

    def fill(self) -> None:
        if not self._is_started:
            return
        room = self.room_for_episodes()
        while self.queue and not (self._pause.is_on or self._is_stopping):
            if self.limit and len(self.playing) >= self.limit:
                break
            if self.playing and room <= 0:
                break
            room -= 1
            number, _ = self.queue.popitem(last=False)
            if player := self._player(number):
                playing = self.playing[number] = asyncio.create_task(self._play(player, self._last))
                playing.add_done_callback(partial(self._played, number, player))
        if not self.playing and (self._is_stopping or not self.queue):
            self._is_stopping = True
            self.finished.set()

    async def _play(self, player: Player, recorder: EpisodeRecorder) -> None:
        current.playing.set(replace(self.outside, recorder=recorder))
        await self._bus.drain()
        await player.play()

    @property
    def is_stopping(self) -> bool:
        return self._is_stopping

    @property
    def has_work_left(self) -> bool:
        """Whether a stop kept some episode from ending, even one whose earlier result stands."""
        return self._has_cut_short or bool(self.queue)

    def stop(self) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            for playing in self.playing.values():
                playing.cancel()
            self._save_killed_episodes()
        self.fill()

    def _save_killed_episodes(self) -> None:
        """Those that a kill cut off have no row, and now their turn won't come."""
        rows = [self._store.rows[number] for number in self.queue]
        # A folder that can't be read can't be written either, which is reported there.
        with suppress(OSError):
            for row in rows:
                if row.plays and not row.is_finished and not self._writer.has_row(row):
                    self._cancel_queued(row.number)

    def cancel(self, number: int) -> bool:
        self._again.discard(number)
        if number in self.playing:
            return self.playing[number].cancel()
        if number not in self.queue:
            return False
        self._cancel_queued(number)
        self.fill()
        return True

    def _cancel_queued(self, number: int) -> None:
        del self.queue[number]
        if player := self._player(number):
            player.cancelled = True
            self._record(number, player)

    def rerun(self, number: int) -> None:
        """It goes to the front of the queue, since someone is waiting to see it."""
        if number in self.playing:
            self.playing[number].cancel()
            self._again.add(number)
            return
        if number not in self.queue:
            self._bus.publish(EpisodeRequeued(number, time()))
            self.queue[number] = None
        self.queue.move_to_end(number, last=False)

    def _player(self, number: int) -> Player | None:
        row = self._store.rows[number]
        recorder = self._last = EpisodeRecorder(
            self._services, number, rollout=row.rollout, spent=row.tally, plays=row.plays
        )
        try:
            return self._new_player(row, recorder)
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
        row = self._store.rows[number]
        try:
            finished, record = player.finish(self._store.started)
            self._save_row(row, finished, record)
        except Exception as error:
            self._fail(row.id, error)
            return
        self._has_cut_short |= self._is_stopping and finished.status == "cancelled"
        if finished.error:
            logger.warning("episode %s failed: %s", row.id, finished.error)
        self._bus.publish(finished)

    def _save_row(self, row: Row, finished: EpisodeFinished, record: Json) -> None:
        """A play that was cancelled replaces no result, and no transcript with an empty one."""
        if finished.status == "cancelled" and row.plays:
            # The earlier row may still be waiting to be written.
            self._bus.flush()
            if row.is_finished or (not record["traces"] and self._writer.has_row(row)):
                if finished.tally != row.tally:
                    self._writer.restate_row(row, finished.tally)
                return
        self._writer.add_row(record, finished)

    def _fail(self, episode: str, error: BaseException) -> None:
        logger.error("episode %s could not be recorded", episode, exc_info=error)
        self._give_up(f"episode {episode} could not be recorded: {blame(error)}")
