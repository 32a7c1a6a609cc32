"""Sending one request, and sending it again after a transient fault."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TypeVar

import anyio

from vf_engine.errors import Diverged
from vf_engine.events.records import HUMAN
from vf_engine.events.types import ReplyAwaited, RequestDiverged, RetryDecided
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect
from vf_engine.llm.faults import CallFailure
from vf_engine.run.calls.answers import Answer
from vf_engine.run.calls.backoff import LONGEST_WAIT_SECONDS, backoff
from vf_engine.run.calls.call import Call
from vf_engine.run.calls.recorder import TraceRecorder
from vf_engine.run.calls.recording import LIVE, Match
from vf_engine.run.calls.services import FreePermit, Hold, Permit

T = TypeVar("T")


@dataclass(slots=True)
class ModelRequest:
    recorder: TraceRecorder
    number: int
    agent: str | None
    """None for a call that the env's own code makes."""
    dialect: Dialect
    settings: Json
    """The body without its messages."""
    thread: int = 0
    match: Match = LIVE
    """What the episode's recording makes of it."""
    calls: int = 0
    """How many have been started."""

    async def send(self, attempt: Callable[[Call], Awaitable[T]]) -> T:
        """`attempt` makes one call. If it raises CallFailure, it has finished that call.
        Raises Diverged."""
        self._report_divergence()
        if answer := self.match.answer or await self._typed_answer():
            # It needs no room at any server, but it still waits out a pause.
            call = self._new_call(await self._admission(None))
            call.answer = answer
            return await attempt(call)
        budget, retries = self._budget, 0
        while True:
            call = self._new_call(await self._admission(self.agent))
            call.is_last_try = retries == budget
            try:
                return await attempt(call)
            except CallFailure as failure:
                is_free = failure.is_busy and call.permit.is_contested and budget > 0
                if not failure.is_transient or (call.is_last_try and not is_free):
                    self._give_up(call, failure, retries)
                    raise
                wait = backoff(retries, failure.retry_after)
                if not is_free:
                    retries += 1
                await self._wait_to_retry(call, failure, wait, None if is_free else retries)

    def _report_divergence(self) -> None:
        """Raises Diverged, where the request may not go on."""
        if divergence := self.match.divergence:
            recorder = self.recorder
            difference = divergence.error.message
            recorder.emit(
                RequestDiverged(*recorder.stamp(), self.number, difference, divergence.nearest)
            )
            self.match = replace(self.match, divergence=None)
        if self.match.refusal is not None:
            raise Diverged(self.match.refusal.message)

    async def _typed_answer(self) -> Answer | None:
        if self.settings.get("model") != HUMAN:
            return None
        episode = self.recorder.episode
        self.recorder.emit(ReplyAwaited(*self.recorder.stamp(), self.number))
        with episode.clock.held():
            admission = episode.services.admission
            message = await admission.ask_person(episode.episode, self.number, self.settings)
        return Answer("typed", message)

    @property
    def _budget(self) -> int:
        return self.recorder.episode.services.call_retries

    async def _admission(self, agent: str | None) -> Permit:
        episode = self.recorder.episode
        with ExitStack() as holds:

            def held(reason: Hold) -> None:
                self.recorder.phase(reason, self.thread)
                holds.enter_context(episode.clock.held())

            admission = episode.services.admission
            return await admission.admit(episode.episode, agent, held)

    async def start_admitted(self) -> Call:
        """For a call that only its sender may answer or repeat."""
        return self._new_call(await self._admission(self.agent))

    def start_unadmitted(self) -> Call:
        """For a call that can't wait, or was made already. Raises Diverged."""
        self._report_divergence()
        call = self._new_call(FreePermit())
        call.answer = self.match.answer
        return call

    def _new_call(self, permit: Permit) -> Call:
        self.calls += 1
        return Call(
            self.recorder,
            self.number,
            self.calls - 1,
            self.dialect.new_reply(),
            permit,
            self.settings,
        )

    async def _wait_to_retry(
        self, call: Call, failure: CallFailure, wait: float, retries: int | None
    ) -> None:
        """`retries` is None for one that is not charged to the budget."""
        budget: int | None = self._budget
        rule = "--call-retries"
        if retries is None:
            rule, retries, budget = "free, as the server is taking other calls", self.calls, None
        if failure.retry_after is not None:
            rule += f", after Retry-After: {failure.retry_after:.5g}"
        self.record_retry(call, rule, number=retries, budget=budget, wait=wait)
        with ExitStack() as holds:
            if failure.is_busy:
                holds.enter_context(self.recorder.episode.clock.held())
            # The run stops sooner than wait longer, and this call is then cancelled.
            await anyio.sleep(min(wait, 2 * LONGEST_WAIT_SECONDS))

    def _give_up(self, call: Call, failure: CallFailure, retries: int) -> None:
        if self.calls > 1:
            rule = "--call-retries" if failure.is_transient else "not a transient fault"
            budget = self._budget
            self.record_retry(call, rule, number=retries, budget=budget, wait=None)

    def record_retry(
        self, failed: Call, rule: str, *, number: int, budget: int | None, wait: float | None
    ) -> None:
        assert failed.error is not None and failed.finished is not None
        self.recorder.emit(
            RetryDecided(
                episode=self.recorder.episode.episode,
                time=failed.finished,
                level="call",
                cause=failed.error,
                rule=rule,
                number=number,
                budget=budget,
                wait=wait,
                trace=self.recorder.number,
                request=self.number,
            )
        )
