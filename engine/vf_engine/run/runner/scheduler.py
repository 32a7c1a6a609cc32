"""Handing queued episodes to the crew, and recording how each one ends."""

import asyncio
import logging
import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import time

from vf_engine.events import types as ev
from vf_engine.events.bus import Bus
from vf_engine.events.records import Error
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.run.engines.base import CANCELLED
from vf_engine.run.hosting.crew import Crew
from vf_engine.run.hosting.jobs import Played
from vf_engine.run.runner.briefing import Briefing
from vf_engine.run.runner.output import RunWriter
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.unplayed import unplayed

logger = logging.getLogger(__name__)
_RECOVERY = "played again from its recorded calls"


class Scheduler:
    def __init__(
        self,
        crew: Crew,
        store: RunStore,
        *,
        briefing: Briefing,
        bus: Bus,
        pause: Pause,
        writer: RunWriter,
        give_up: Callable[[str], None],
    ) -> None:
        self._crew = crew
        self._store = store
        self._briefing = briefing
        self._bus = bus
        self._pause = pause
        self._writer = writer
        self._give_up = give_up
        self.limit = store.concurrency
        self.queue: OrderedDict[int, None] = OrderedDict()
        self.cut_off: set[int] = set()
        """Queued episodes that go on from their recorded calls. A re-run starts afresh."""
        self.playing: set[int] = set()
        self._cancelling: set[int] = set()
        self._again: set[int] = set()
        """Episodes that are being cancelled in order to run again."""
        self.room_for_episodes: Callable[[], float] = lambda: math.inf
        """How many more a busy server leaves room for."""
        self._expected = 0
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
        while self.queue and self._crew.has_room and not (self._pause.is_on or self._is_stopping):
            if self.limit and len(self.playing) >= self.limit:
                break
            if self.playing and room <= 0:
                break
            room -= 1
            number, _ = self.queue.popitem(last=False)
            self._hand_over(number, recovers=number in self.cut_off)
            self.cut_off.discard(number)
        if not self.playing and (self._is_stopping or not (self.queue or self._expected)):
            self._is_stopping = True
            self.finished.set()

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """The run doesn't finish meanwhile, since more may be queued."""
        self._expected += 1
        try:
            yield
        finally:
            self._expected -= 1
            self.fill()

    def _hand_over(self, number: int, *, recovers: bool) -> None:
        self.playing.add(number)
        try:
            job = self._briefing.job(self._store.rows[number], recovers=recovers)
        except OSError as error:
            self.broke(number, f"its recorded calls can't be read: {error.strerror}")
        else:
            self._crew.play(job)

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
            self._save_killed_episodes()
            for number in list(self.playing):
                self._cancel_playing(number)
        self.fill()

    def _save_killed_episodes(self) -> None:
        """Those that a kill cut off have no row, and now their turn won't come."""
        rows = [self._store.rows[number] for number in self.queue]
        # A folder that can't be read can't be written either, which is reported there.
        with suppress(OSError):
            for row in rows:
                if row.plays and not row.is_finished and not self._writer.has_row(row):
                    del self.queue[row.number]
                    self._record(self._unplayed(row, CANCELLED))

    def cancel(self, number: int) -> bool:
        self._again.discard(number)
        if number in self.playing:
            self._cancel_playing(number)
        elif number in self.queue:
            del self.queue[number]
            self._record(self._unplayed(self._store.rows[number], CANCELLED))
            self.fill()
        else:
            return False
        return True

    def _cancel_playing(self, number: int) -> None:
        self._cancelling.add(number)
        self._crew.cancel(number)

    def rerun(self, number: int) -> None:
        """It goes to the front of the queue, since someone is waiting to see it."""
        self.cut_off.discard(number)
        if number in self.playing:
            self._again.add(number)
            self._cancel_playing(number)
            return
        if number not in self.queue:
            self._bus.publish(ev.EpisodeRequeued(number, time()))
            self.queue[number] = None
        self.queue.move_to_end(number, last=False)

    def played(self, played: Played) -> None:
        number = played.finished.episode
        self._record(played)
        self._release(number)

    def lost(self, number: int, cause: Error, *, is_to_blame: bool = False) -> None:
        row, is_cancelled = self._store.rows[number], number in self._cancelling
        # Until an attempt has started, there is nothing to tell of.
        has_begun = row.progress is not None and row.progress.now is not None
        if has_begun:
            self._bus.publish(ev.AttemptLost(number, time(), cause))
        if is_cancelled or is_to_blame:
            self.played(self._unplayed(row, CANCELLED if is_cancelled else cause))
            return
        if has_begun:
            count = row.tally.lost_attempts
            self._bus.publish(
                ev.RetryDecided(number, time(), "episode", cause, _RECOVERY, count, None, 0.0)
            )
        self._bus.flush()
        self._hand_over(number, recovers=row.progress is not None or row.plays > 0)

    def broke(self, number: int, why: str) -> None:
        self.playing.discard(number)
        self._give_up(f"episode {self._store.rows[number].id} could not be recorded: {why}")
        self.fill()

    def _release(self, number: int) -> None:
        self.playing.discard(number)
        self._cancelling.discard(number)
        if number in self._again and not self._is_stopping:
            self._again.remove(number)
            self.rerun(number)
        self.fill()

    def _unplayed(self, row: Row, cause: Error) -> Played:
        lines: list[bytes] = []
        if row.plays or row.progress:
            self._bus.flush()
            with suppress(OSError):
                lines = self._briefing.own_lines(row)
        return unplayed(self._store, row, lines, cause)

    def _record(self, played: Played) -> None:
        finished = played.finished
        row = self._store.rows[finished.episode]
        if row.status == "running" and row.started:
            # A worker knows nothing of the time that the episode spent on one that was lost.
            finished.started = min(finished.started, row.started)
        try:
            self._save_row(row, played)
        except OSError as error:
            self._give_up(f"episode {row.id} could not be recorded: {error}")
            return
        self._has_cut_short |= self._is_stopping and finished.status == "cancelled"
        if finished.error:
            logger.warning("episode %s failed: %s", row.id, finished.error)
        self._bus.publish(finished)

    def _save_row(self, row: Row, played: Played) -> None:
        """A play that was cancelled replaces no result, and no transcript with an empty one."""
        if played.finished.status == "cancelled" and row.plays:
            # The earlier row may still be waiting to be written.
            self._bus.flush()
            if row.is_finished or (not played.has_traces and self._writer.has_row(row)):
                self._writer.restate_row(row, played.finished.tally)
                return
        self._writer.add_row(played.row)
