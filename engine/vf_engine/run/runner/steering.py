"""Obeying the user's commands, and the run's budget."""

import asyncio
from collections.abc import Callable
from time import monotonic, time

from vf_engine.errors import InputError
from vf_engine.events import live
from vf_engine.events.bus import Bus
from vf_engine.events.types import CallFinished, RunSteered, count
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.run.hosting.crew import Crew
from vf_engine.run.runner.admission import RunAdmission
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.scheduler import Scheduler

WIND_DOWN_SECONDS = 60
"""At a budget, calls that are already paid for get this long to finish."""
_POLL_SECONDS = 0.05
_ENDING = "the run is already ending"


def rows_named(store: RunStore, typed: str) -> list[Row]:
    """As the user typed it, where "failed" is every failed one. Raises InputError."""
    if typed == "failed":
        return [row for row in store.rows if row.status == "failed"]
    if rows := store.find(typed):
        return rows
    raise InputError(f"there is no episode {typed!r}; ids look like {store.rows[0].id}")


def _which(rows: list[Row]) -> str:
    return rows[0].id if len(rows) == 1 else f"{len(rows):,} episodes"


class Steering:
    def __init__(
        self,
        store: RunStore,
        bus: Bus,
        pause: Pause,
        scheduler: Scheduler,
        budget: Budget,
        admission: RunAdmission,
        crew: Crew,
        stop: Callable[[str, bool], None],
    ) -> None:
        """`stop` takes the reason, and whether the run could not go on."""
        self._store = store
        self._bus = bus
        self._pause = pause
        self._scheduler = scheduler
        self._budget = budget
        self._admission = admission
        self._people = admission.people
        self._crew = crew
        self._stop = stop
        self.viewers = 0
        self._at_budget: asyncio.Task[None] | None = None
        self._pause_reason: str | None = None

    async def obey(self, command: live.Command) -> live.Answer:
        if self._scheduler.is_stopping:
            return live.Answer(command.action == "stop", _ENDING)
        try:
            return await self._obey(command)
        except InputError as error:
            return live.Answer(False, str(error))

    async def _obey(self, command: live.Command) -> live.Answer:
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
            case "cancel":
                return self._cancel(command.episode or "")
            case "rerun":
                return await self._rerun(command.episode or "")
        return live.Answer(False, "concurrency must be at least 1")

    def _reply(self, command: live.Command) -> live.Answer:
        typed = command.episode or ""
        rows = [row for row in self._store.find(typed) if self._people.is_waiting(row.number)]
        if len(rows) != 1:
            problem = "names several episodes that wait" if rows else "is not waiting for a reply"
            return live.Answer(False, f"{typed} {problem}")
        self._people.answer(rows[0].number, command)
        return live.Answer(True, f"replied to {rows[0].id}")

    def _cancel(self, typed: str) -> live.Answer:
        rows = [row for row in rows_named(self._store, typed) if self._scheduler.cancel(row.number)]
        if not rows:
            return live.Answer(False, f"{typed} has already ended")
        return live.Answer(True, f"cancelled {_which(rows)}")

    async def _rerun(self, typed: str) -> live.Answer:
        if not (rows := rows_named(self._store, typed)):
            return live.Answer(True, "no episode has failed")
        with self._scheduler.kept_open():
            edited = await self._crew.load_edits()
            if self._scheduler.is_stopping:
                return live.Answer(False, _ENDING)
            for row in reversed(rows):
                self._scheduler.rerun(row.number)
        code = f", and all later episodes, on the edited {', '.join(edited)}" if edited else ""
        return live.Answer(True, f"running {_which(rows)} again{code}")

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
            is_quiet = held and not self._admission.has_calls_in_flight
            if not (self.viewers or self._scheduler.is_stopping) and (
                is_quiet or monotonic() > give_up
            ):
                self._stop(f"{reason}; raise it and --resume", True)
