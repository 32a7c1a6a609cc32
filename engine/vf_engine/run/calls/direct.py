"""A model call that an env's own code makes, as a judge inside a reward does.

Its sender may be on any thread, and may block. The recording is always done on the run's loop.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from types import ModuleType
from typing import Any

import httpx

from vf_engine.errors import Diverged
from vf_engine.events import types as ev
from vf_engine.events.records import DIVERGED, AgentSpec, Error, Outcome
from vf_engine.events.sampling import set_by_caller
from vf_engine.jsonio import Json
from vf_engine.llm.faults import status_failure
from vf_engine.redaction.settings import public_url, sent_secrets
from vf_engine.run.calls.answers import HttpAnswer, refusal
from vf_engine.run.calls.call import Call
from vf_engine.run.calls.current import Playing
from vf_engine.run.calls.observed import ObservedRequest, ObservedTrace
from vf_engine.run.calls.overhearing import overheard
from vf_engine.run.calls.recorder import EpisodeRecorder, TraceRecorder

_NO_EPISODE = Error(DIVERGED, "a call outside any episode is never recorded; --live allows it")
_TOO_LATE = Error("Cancelled", "the episode ended before this call could start")


class DirectCall:
    """It is recorded as a trace of one call. Requests and responses are those of `library`."""

    def __init__(
        self, owner: Playing, name: str, library: ModuleType, sent: httpx.Request, body: Json
    ) -> None:
        self._owner, self._name, self._library = owner, name, library
        self._sent, self._body = sent, body
        self._recorded: tuple[TraceRecorder, ObservedRequest] | None = None
        """None before it begins, after it ends, and for a call of no episode."""
        self._refusal: tuple[httpx.Response, bytearray] | None = None

    async def send(self, upstream: Callable[[Any], Awaitable[Any]]) -> Any:
        try:
            if threading.get_ident() == self._owner.thread:
                answer = await self._start()
            else:
                answer = await asyncio.wrap_future(self._start_from_a_thread())
            return self._overheard(self._given(answer) if answer else await upstream(self._sent))
        except BaseException as error:
            self.ended(error)
            raise

    def send_blocking(self, upstream: Callable[[Any], Any]) -> Any:
        try:
            if threading.get_ident() == self._owner.thread:
                answer = self._start_at_once()
            else:
                answer = self._start_from_a_thread().result()
            return self._overheard(self._given(answer) if answer else upstream(self._sent))
        except BaseException as error:
            self.ended(error)
            raise

    def _start_from_a_thread(self) -> "Future[HttpAnswer | None]":
        return asyncio.run_coroutine_threadsafe(self._start(), self._owner.loop)

    async def _start(self) -> HttpAnswer | None:
        """Returns the answer, where it is not to come from the endpoint."""
        if (request := self._begin()) is None:
            return self._unrecorded()

        async def admitted(call: Call) -> HttpAnswer | None:
            request.call = call
            return request.given_answer()

        with request.starting:
            try:
                return await request.model_request.send(admitted)
            except Diverged as error:
                return self._diverged(error)
        return refusal(_TOO_LATE)

    def _start_at_once(self) -> HttpAnswer | None:
        """Its sender blocks the loop, so it can't wait out a pause. It counts in the budget."""
        if (request := self._begin()) is None:
            return self._unrecorded()
        try:
            request.call = request.model_request.start_unadmitted()
        except Diverged as error:
            return self._diverged(error)
        return request.given_answer()

    def _unrecorded(self) -> HttpAnswer | None:
        return None if self._owner.may_call_a_model else refusal(_NO_EPISODE)

    def _diverged(self, error: Diverged) -> HttpAnswer:
        self._close()
        return refusal(Error(DIVERGED, str(error)))

    def _begin(self) -> ObservedRequest | None:
        episode, url = self._owner.recorder, str(self._sent.url)
        if episode is None:
            return None
        # The env's own code chose its keys, so no config names them.
        episode.learn_secrets(sent_secrets(self._sent.headers, url))
        if not episode.is_in_attempt:
            return None
        trace = _new_trace(episode, self._name, url, self._body)
        request = ObservedTrace(trace, agent=None).begin(url, self._body)
        self._recorded = trace, request
        episode.before_attempt_ends.append(self._close)
        return request

    def _given(self, answer: HttpAnswer) -> Any:
        return self._library.Response(
            answer.status, headers=answer.headers, content=answer.body, request=self._sent
        )

    def _overheard(self, response: httpx.Response) -> Any:
        if response.status_code != 200:
            self._refusal = response, bytearray()
        return overheard(response, self, self._library)

    def heard(self, data: bytes) -> None:
        self._on_loop(self._hear, data)

    def ended(self, error: BaseException | None) -> None:
        self._on_loop(self._end, error)

    def _on_loop(self, work: Callable[[Any], None], argument: object) -> None:
        if threading.get_ident() == self._owner.thread:
            work(argument)
        else:
            # A thread may outlive its run.
            with suppress(RuntimeError):
                self._owner.loop.call_soon_threadsafe(work, argument)

    def _hear(self, data: bytes) -> None:
        if self._refusal is not None:
            self._refusal[1].extend(data)
        elif self._recorded is not None:
            self._recorded[1].heard(data)

    def _end(self, error: BaseException | None) -> None:
        request = self._recorded[1] if self._recorded else None
        if request and request.call and (error is None or isinstance(error, Exception)):
            if self._refusal is None:
                request.ended(error)
            else:
                response, body = self._refusal
                request.failure = status_failure(
                    response.status_code, bytes(body), response.headers
                )
            reply = None if request.failure else request.call.reply.message_so_far()
            request.finish(reply, None, request.failure)
        self._close()

    def _close(self) -> None:
        if self._recorded is None:
            return
        (trace, request), self._recorded = self._recorded, None
        request.cut_off()
        call = request.call
        errors = [call.error] if call and call.error else []
        outcome = Outcome(ok=call is not None and not errors, stop=None, errors=errors)
        trace.emit(ev.TraceFinished(*trace.stamp(), outcome))


def _new_trace(episode: EpisodeRecorder, name: str, url: str, body: Json) -> TraceRecorder:
    trace = episode.new_trace()
    spec = AgentSpec(str(body.get("model")), public_url(url), "none", set_by_caller(body))
    trace.emit(
        ev.TraceStarted(
            *trace.stamp(), id="", agent=name, trainable=False, is_direct_call=True, spec=spec
        )
    )
    return trace
