"""Obeying the user's commands, and the run's budget."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from time import monotonic, time

from vf_engine.errors import InputError
from vf_engine.events import live
from vf_engine.events.bus import Bus
from vf_engine.events.types import CallFinished, RunSteered, count
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.pause import Pause

WIND_DOWN_SECONDS = 60
"""At a budget, calls that are already paid for get this long to finish."""
_POLL_SECONDS = 0.05
ENDING = "the run is already ending"


class Steering(ABC):
    _AFTER_A_BUDGET: str
    """What to do about a run that its budget stopped."""

    def __init__(
        self, bus: Bus, pause: Pause, budget: Budget, stop: Callable[[str, bool], None]
    ) -> None:
        """`stop` takes the reason, and whether the run could not go on."""
        self._bus = bus
        self._pause = pause
        self._budget = budget
        self._stop = stop
        self.viewers = 0
        self._at_budget: asyncio.Task[None] | None = None
        self._pause_reason: str | None = None

    @property
    @abstractmethod
    def _is_stopping(self) -> bool: ...

    @property
    @abstractmethod
    def _is_quiet(self) -> bool:
        """In a pause, whether all that was under way has come to rest."""

    @abstractmethod
    async def _obey_about_episodes(self, command: live.Command) -> live.Answer:
        """Raises InputError."""

    async def obey(self, command: live.Command) -> live.Answer:
        if self._is_stopping:
            return live.Answer(command.action == "stop", ENDING)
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
        return await self._obey_about_episodes(command)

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

    @property
    def _concurrency(self) -> int | None:
        return None

    def _announce(self) -> None:
        steered = RunSteered(time(), self._pause.is_on, self._concurrency, self._pause_reason)
        self._bus.publish(steered)

    def call_finished(self, event: CallFinished) -> None:
        count(self._budget.spent, event)
        if self._at_budget is None and (reason := self._budget.exceeded):
            self._begin_pause(reason)
            self._at_budget = asyncio.create_task(self._stop_once_unwatched(reason))

    async def _stop_once_unwatched(self, reason: str) -> None:
        give_up = monotonic() + WIND_DOWN_SECONDS
        while not self._is_stopping:
            await asyncio.sleep(_POLL_SECONDS)
            is_due = self._is_quiet or monotonic() > give_up
            if is_due and not (self.viewers or self._is_stopping):
                self._stop(f"{reason}; {self._AFTER_A_BUDGET}", True)
