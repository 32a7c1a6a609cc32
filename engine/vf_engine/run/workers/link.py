"""The run's end of one worker: what it is playing, and what it asks of the run."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any

from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.events.bus import CallKey, LiveText
from vf_engine.events.journal import decode_event
from vf_engine.events.records import SourceFile
from vf_engine.run.calls.services import Permit
from vf_engine.run.hosting.crew import RunSide
from vf_engine.run.hosting.jobs import Job, Played
from vf_engine.run.workers import messages
from vf_engine.run.workers.process import Connection

_BUSY_JOBS = 16
_GATHER_SECONDS = 0.002
_LARGE_BATCH_BYTES = 1 << 16


class WorkerGone(Exception):
    """It ended before it answered."""


class WorkerLink:
    def __init__(
        self, number: int, connection: Connection, run: RunSide, on_progress: Callable[[int], None]
    ) -> None:
        """`on_progress` hears of each episode that gets a live reply, or ends."""
        self.number = number
        self.connection = connection
        self.sources: list[SourceFile] = []
        self.is_starting_env = self.has_served = self.is_ready = False
        self.is_retired = False
        """It gets no more jobs, and stops after its last."""
        self.jobs: set[int] = set()
        self.cancelled_at: dict[int, float] = {}
        self.alone: int | None = None
        """An episode that has the worker to itself."""
        self._run = run
        self._on_progress = on_progress
        self._unsent: list[messages.ToWorker] = []
        self._answer: asyncio.Future[Any] | None = None
        self.ended = asyncio.Event()
        self._waits: dict[int, asyncio.Task[None]] = {}
        self._permits: dict[int, Permit] = {}
        self._streams: dict[tuple[int, int], tuple[CallKey, LiveText]] = {}
        """By episode and request."""

    def send(self, message: messages.ToWorker) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(message)

    def _flush(self) -> None:
        batch, self._unsent = self._unsent, []
        if not self.ended.is_set():
            self.connection.send(messages.packed(batch))

    async def ask(self, question: messages.Question) -> Any:
        """Raises InputError if it refuses, or WorkerGone."""
        if self.ended.is_set():
            raise WorkerGone
        self._answer = asyncio.get_running_loop().create_future()
        self.send(question)
        return await self._answer

    def play(self, job: Job) -> None:
        self.jobs.add(job.number)
        self.send(job)

    def cancel(self, number: int) -> None:
        self.cancelled_at.setdefault(number, monotonic())
        self.send(messages.Cancel(number))

    async def listen(self) -> None:
        """Until the worker ends."""
        unpacker = messages.Unpacker()
        try:
            while data := await self.connection.receive():
                for message in unpacker.feed(data):
                    if type(message) is bytes:
                        self._publish(decode_event(message))
                    else:
                        self._take(message)
                # The reader may never have to wait, and the journal and viewers need their turn.
                await asyncio.sleep(0)
                # With this many, the worker has others to get on with while one waits for us.
                if len(self.jobs) >= _BUSY_JOBS and len(data) < _LARGE_BATCH_BYTES:
                    await self.connection.let_gather(_GATHER_SECONDS)
        finally:
            self._let_go()

    def _publish(self, event: ev.Event) -> None:
        self._run.services.events.publish(event)
        if type(event) is ev.CallFinished:
            if self._streams:
                self._stop_streaming((event.episode, event.request))
            if event.source == "live" and event.error is None:
                self._on_progress(event.episode)

    def _take(self, message: messages.FromWorker) -> None:
        match message:
            case messages.Admit():
                self._waits[message.ticket] = asyncio.create_task(self._admit(message))
            case messages.Replying():
                self._permits[message.ticket].replying()
            case messages.Released(ticket, failure, settings, is_last_try):
                if permit := self._permits.pop(ticket, None):
                    permit.release(failure, settings, is_last_try=is_last_try)
                elif wait := self._waits.pop(ticket, None):
                    wait.cancel()
            case Played():
                self._end_job(message.finished.episode)
                self._run.outcomes.played(message)
            case messages.Tokens():
                self._stream(message.deltas)
            case messages.AskPerson():
                self._waits[message.ticket] = asyncio.create_task(self._ask_person(message))
            case messages.Secrets():
                self._run.services.events.hide(message.secrets)
            case messages.Lost():
                self._end_job(message.episode)
                self._run.outcomes.lost(message.episode, message.cause)
            case messages.Broke():
                self._end_job(message.episode)
                self._run.outcomes.broke(message.episode, message.why)
            case messages.Done() if self._answer and not self._answer.done():
                self._answer.set_result(message.answer)
            case messages.Refused() if self._answer and not self._answer.done():
                self._answer.set_exception(InputError(message.why))

    async def _admit(self, asked: messages.Admit) -> None:
        permit = await self._run.services.admission.admit(
            asked.episode,
            asked.agent,
            lambda reason: self.send(messages.Held(asked.ticket, reason)),
        )
        del self._waits[asked.ticket]
        self._permits[asked.ticket] = permit
        self.send(messages.Admitted(asked.ticket, permit.is_contested))

    async def _ask_person(self, asked: messages.AskPerson) -> None:
        admission = self._run.services.admission
        reply = await admission.ask_person(asked.episode, asked.request, asked.settings)
        del self._waits[asked.ticket]
        self.send(messages.Typed(asked.ticket, reply))

    def _stream(self, deltas: list[ev.TokensStreamed]) -> None:
        for delta in deltas:
            if (request := (delta.episode, delta.request)) not in self._streams:
                self._streams[request] = (*request, delta.call), LiveText()
                self._run.services.events.start_streaming(*self._streams[request])
            text = self._streams[request][1]
            text.content.append(delta.content)
            text.reasoning.append(delta.reasoning)
            text.tool_calls.append(delta.tool_calls)

    def _stop_streaming(self, request: tuple[int, int]) -> None:
        if stream := self._streams.pop(request, None):
            self._run.services.events.stop_streaming(stream[0])

    def _end_job(self, number: int) -> None:
        self.jobs.discard(number)
        self.cancelled_at.pop(number, None)
        for request in [request for request in self._streams if request[0] == number]:
            self._stop_streaming(request)
        self._on_progress(number)

    def _let_go(self) -> None:
        self.ended.set()
        self.is_ready = False
        for wait in self._waits.values():
            wait.cancel()
        for permit in self._permits.values():
            permit.release(messages.CUT_OFF, {}, is_last_try=False)
        for request in list(self._streams):
            self._stop_streaming(request)
        if self._answer and not self._answer.done():
            self._answer.set_exception(WorkerGone())
