"""Deciding when each call may start: not in a pause, nor on a server that is full or refusing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import time

from vf_engine.events.bus import Bus
from vf_engine.events.types import CallsLimited
from vf_engine.jsonio import Json
from vf_engine.llm.faults import CallFailure
from vf_engine.read.store.run import RunStore
from vf_engine.run.calls.backoff import LONGEST_WAIT_SECONDS
from vf_engine.run.calls.services import FreePermit, Hold, Permit
from vf_engine.run.runner.health import EndedCall, EndpointHealth
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.people import People
from vf_engine.run.runner.throttle import Throttle


class RunAdmission:
    def __init__(
        self,
        store: RunStore,
        bus: Bus,
        pause: Pause,
        give_up: Callable[[str], None],
        *,
        is_resumed: bool,
    ) -> None:
        self._store = store
        self._bus = bus
        self._pause = pause
        self.people = People()
        self.on_room: Callable[[], None] = lambda: None
        """Called when a limit leaves room for more episodes."""
        self._health: dict[str, EndpointHealth] = {}
        self._throttles: dict[str, Throttle] = {}
        """By agent. Those on one endpoint and model share theirs."""
        shared: dict[tuple[str, str], Throttle] = {}
        for name, spec in store.started.agents.items():
            self._health[name] = EndpointHealth(name, spec, give_up, is_resumed=is_resumed)
            self._throttles[name] = shared.setdefault(
                (spec.url, spec.model), Throttle(self._announce_limits)
            )

    @property
    def diagnosis(self) -> str | None:
        return next(filter(None, (health.diagnosis for health in self._health.values())), None)

    @property
    def has_calls_in_flight(self) -> bool:
        return any(throttle.in_flight for throttle in self._throttles.values())

    def room_for_episodes(self) -> float:
        """An episode that only waits may hold a sandbox. So under a limit they start only as fast
        as that can rise: by one for a reply that makes room, and one more."""
        throttles = self._throttles.values()
        if any(throttle.has_waiting_calls for throttle in throttles):
            return 0
        return 2 if any(throttle.limit for throttle in throttles) else math.inf

    async def admit(self, episode: int, agent: str | None, held: Callable[[Hold], None]) -> Permit:
        await self._bus.drain()
        if agent is None:
            await self._wait_out_pause(episode, held)
            return FreePermit()
        health, throttle = self._health[agent], self._throttles[agent]
        await throttle.ease_in()
        while True:
            if health.is_in_doubt:
                held("throttled")
                await health.settled()
            await self._wait_out_pause(episode, held)
            if throttle.is_full:
                held("throttled")
            await throttle.acquire()
            # Either may have changed while the call waited for its turn.
            if not (self._pause.is_on or health.is_in_doubt):
                break
            throttle.release()
        health.call_started()
        return _AgentPermit(
            health,
            throttle,
            self.on_room,
            task=self._store.rows[episode].task,
            is_contested=throttle.is_taking_calls,
            started_in_doubt=health.diagnosis is not None,
        )

    async def ask_person(self, episode: int, request: int, settings: Json) -> Json:
        return await self.people.ask(episode, request, settings)

    async def _wait_out_pause(self, episode: int, held: Callable[[Hold], None]) -> None:
        if self._pause.is_on:
            held("paused")
            await self._pause.wait(episode)

    def _announce_limits(self) -> None:
        limits = {name: each.limit for name, each in self._throttles.items() if each.limit}
        self._bus.publish(CallsLimited(time(), limits))


@dataclass(slots=True)
class _AgentPermit:
    health: EndpointHealth
    throttle: Throttle
    on_room: Callable[[], None]
    task: int
    is_contested: bool
    started_in_doubt: bool

    def replying(self) -> None:
        self.health.works(self.started_in_doubt)

    def release(self, failure: BaseException | None, settings: Json, *, is_last_try: bool) -> None:
        throttle = self.throttle
        was_limited = throttle.limit is not None
        if failure is None:
            throttle.release_answered()
        elif isinstance(failure, CallFailure) and failure.is_busy:
            is_told_to_wait_long = (failure.retry_after or 0) > LONGEST_WAIT_SECONDS
            if throttle.rested_seconds > LONGEST_WAIT_SECONDS and not is_told_to_wait_long:
                self.health.refused_for_too_long(failure)
            throttle.release_refused(failure.retry_after)
        else:
            throttle.release()
        self.health.call_ended(
            EndedCall(self.task, settings, failure, is_last_try, self.started_in_doubt)
        )
        if was_limited and not throttle.has_waiting_calls:
            self.on_room()
