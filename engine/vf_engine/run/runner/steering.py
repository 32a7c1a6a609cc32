"""Obeying the user's commands, and the run's budget."""

import asyncio
from collections.abc import Callable
from time import monotonic, time

from vf_engine.errors import InputError
from vf_engine.events import live
from vf_engine.events.bus import Bus
from vf_engine.events.sources import edited_on_disk
from vf_engine.events.types import CallFinished, RunSteered, count
from vf_engine.read.store.run import RunStore
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.people import People
from vf_engine.run.runner.scheduler import Scheduler

WIND_DOWN_SECONDS = 60
"""At a budget, calls that are already paid for get this long to finish."""
_POLL_SECONDS = 0.05


class Steering:
    def __init__(
        self,
        store: RunStore,
        bus: Bus,
        pause: Pause,
        scheduler: Scheduler,
        budget: Budget,
        people: People,
        stop: Callable[[str, bool], None],
    ) -> None:
        """`stop` takes the reason, and whether the run could not go on."""
        self._store = store
        self._bus = bus
        self._pause = pause
        self._scheduler = scheduler
        self._budget = budget
        self._people = people
        self._stop = stop
        self.viewers = 0
        self._at_budget: asyncio.Task[None] | None = None
        self._pause_reason: str | None = None

    def obey(self, command: live.Command) -> live.Answer:
        if self._scheduler.is_stopping:
            return live.Answer(command.action == "stop", "the run is already ending")
        match command.action:
            case "stop":
                self._stop("stopped on request", False)
                return live.Answer(True, "stopping")
            case "pause":
                self._begin_pause(self._pause_reason)
                return live.Answer(True, "paused: calls in flight finish, and no new one starts")
            case "resume":
                return self._resume()
            case "concurrency" if command.number and command.number > 0:
                self._scheduler.limit = command.number
                self._announce()
                return live.Answer(True, f"concurrency is {command.number:,}")
            case "reply":
                return self._reply(command)
            case "cancel" | "rerun":
                return self._on_episodes(command.action, command.episode or "")
        return live.Answer(False, "concurrency must be at least 1")

    def _reply(self, command: live.Command) -> live.Answer:
        typed = command.episode or ""
        rows = [row for row in self._store.find(typed) if self._people.is_waiting(row.number)]
        if len(rows) != 1:
            problem = "names several episodes that wait" if rows else "is not waiting for a reply"
            return live.Answer(False, f"{typed} {problem}")
        try:
            self._people.answer(rows[0].number, command)
        except InputError as error:
            return live.Answer(False, str(error))
        return live.Answer(True, f"replied to {rows[0].id}")

    def _on_episodes(self, action: str, typed: str) -> live.Answer:
        store, scheduler = self._store, self._scheduler
        if action == "rerun" and typed == "failed":
            rows = [row for row in store.rows if row.status == "failed"]
            if not rows:
                return live.Answer(True, "no episode has failed")
        elif not (rows := store.find(typed)):
            return live.Answer(
                False, f"there is no episode {typed!r}; ids look like {store.rows[0].id}"
            )
        if action == "cancel" and not (
            rows := [row for row in rows if scheduler.cancel(row.number)]
        ):
            return live.Answer(False, f"{typed} has already ended")
        if action == "rerun":
            if edited := edited_on_disk(store.started.sources):
                return live.Answer(
                    False,
                    f"{', '.join(edited)} changed after the run loaded it, so the old code would "
                    "run again; `vf-tui replay RUN --live` plays today's",
                )
            for row in reversed(rows):
                scheduler.rerun(row.number)
            scheduler.fill()
        which = rows[0].id if len(rows) == 1 else f"{len(rows):,} episodes"
        return live.Answer(
            True, f"cancelled {which}" if action == "cancel" else f"running {which} again"
        )

    def _begin_pause(self, reason: str | None) -> None:
        self._pause.begin()
        self._pause_reason = reason
        self._announce()

    def _resume(self) -> live.Answer:
        if self._at_budget is not None:
            self._at_budget.cancel()
        allowed = self._budget.extend()
        self._at_budget = self._pause_reason = None
        self._pause.end()
        self._announce()
        return live.Answer(True, f"resumed, for {allowed}" if allowed else "resumed")

    def _announce(self) -> None:
        paused, scheduler = self._pause.is_on, self._scheduler
        self._bus.publish(RunSteered(time(), paused, scheduler.limit, self._pause_reason))
        scheduler.fill()

    def call_finished(self, event: CallFinished) -> None:
        count(self._budget.spent, event)
        if self._at_budget is None and (reason := self._budget.exceeded):
            self._begin_pause(reason)
            self._at_budget = asyncio.create_task(self._stop_once_unwatched(reason))

    async def _stop_once_unwatched(self, reason: str) -> None:
        give_up, pause = monotonic() + WIND_DOWN_SECONDS, self._pause
        while not self._scheduler.is_stopping:
            await asyncio.sleep(_POLL_SECONDS)
            held = all(
                pause.waiting[number] or self._people.is_waiting(number)
                for number in self._scheduler.playing
            )
            is_quiet = held and not self._bus.streaming
            if not (self.viewers or self._scheduler.is_stopping) and (
                is_quiet or monotonic() > give_up
            ):
                self._stop(f"{reason}; raise it and --resume", True)
