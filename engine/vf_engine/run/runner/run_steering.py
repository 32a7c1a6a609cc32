"""Obeying the commands about episodes, in a run that plays its own."""

from collections.abc import Callable

from vf_engine.errors import InputError
from vf_engine.events import live
from vf_engine.events.bus import Bus
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.run.hosting.crew import Crew
from vf_engine.run.runner.admission import RunAdmission
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.scheduler import Scheduler
from vf_engine.run.runner.steering import ENDING, Steering


def rows_named(store: RunStore, typed: str) -> list[Row]:
    """As the user typed it, where "failed" is every failed one. Raises InputError."""
    if typed == "failed":
        return [row for row in store.rows if row.status == "failed"]
    if rows := store.find(typed):
        return rows
    example = f"; ids look like {store.rows[0].id}" if store.rows else ""
    raise InputError(f"there is no episode {typed!r}{example}")


def _which(rows: list[Row]) -> str:
    return rows[0].id if len(rows) == 1 else f"{len(rows):,} episodes"


class RunSteering(Steering):
    _AFTER_A_BUDGET = "raise it and --resume"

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
        super().__init__(bus, pause, budget, stop)
        self._store = store
        self._scheduler = scheduler
        self._admission = admission
        self._people = admission.people
        self._crew = crew

    @property
    def _is_stopping(self) -> bool:
        return self._scheduler.is_stopping

    @property
    def _is_quiet(self) -> bool:
        held = all(
            self._pause.waiting[number] or self._people.is_waiting(number)
            for number in self._scheduler.playing
        )
        return held and not self._admission.has_calls_in_flight

    @property
    def _concurrency(self) -> int | None:
        return self._scheduler.limit

    def _announce(self) -> None:
        super()._announce()
        self._scheduler.fill()

    async def _obey_about_episodes(self, command: live.Command) -> live.Answer:
        match command.action:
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
            if self._is_stopping:
                return live.Answer(False, ENDING)
            for row in reversed(rows):
                self._scheduler.rerun(row.number)
        code = f", and all later episodes, on the edited {', '.join(edited)}" if edited else ""
        return live.Answer(True, f"running {_which(rows)} again{code}")
