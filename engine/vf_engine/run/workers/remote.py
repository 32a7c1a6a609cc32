"""Inside a worker: its run, as the services and the outcomes that an episode's host needs."""

import asyncio
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Any

from vf_engine import jsonio
from vf_engine.events import types as ev
from vf_engine.events.bus import CallKey, LiveText
from vf_engine.events.records import Error
from vf_engine.jsonio import Json
from vf_engine.llm.faults import CallFailure
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.calls.services import BEFORE_AUTHORED_CODE, Hold, Permit
from vf_engine.run.hosting.jobs import Played
from vf_engine.run.workers import messages
from vf_engine.run.workers.messages import FromWorker


@dataclass(slots=True)
class _Wait:
    answer: asyncio.Future[Any]
    held: Callable[[Hold], None] | None


class RemoteRun:
    def __init__(self, channel: socket.socket, redactor: Redactor) -> None:
        """The channel blocks, so a run that falls behind slows its workers."""
        self._channel = channel
        self._redactor = redactor
        self._loop = asyncio.get_running_loop()
        self._unsent: list[FromWorker] = []
        self._is_flush_due = False
        self._tickets = count()
        self._waits: dict[int, _Wait] = {}
        self.streaming: dict[CallKey, LiveText] = {}
        self._heard_at: dict[int, float] = {}
        self._open_calls: Counter[int] = Counter()
        self.on_ended: Callable[[int], None] = lambda episode: None

    def send(self, message: FromWorker) -> None:
        """With whatever else this turn of the loop has to say."""
        self._unsent.append(message)
        if not self._is_flush_due:
            self._is_flush_due = True
            self._loop.call_soon(self._flush_when_due)

    def _flush_when_due(self) -> None:
        self._is_flush_due = False
        self.flush()

    def flush(self) -> None:
        if batch := self._unsent:
            self._unsent = []
            # If the run has gone, reading from it says so.
            with suppress(ConnectionError):
                self._channel.sendall(messages.packed(batch))

    @property
    def quiet_since(self) -> dict[int, float]:
        """Of the episodes that wait for no model, no person and no admission."""
        return {n: at for n, at in self._heard_at.items() if not self._open_calls[n]}

    def publish(self, event: ev.Event) -> None:
        self.send(jsonio.dumps(event))
        if isinstance(event, ev.EpisodeEvent) and type(event) is not ev.StackSampled:
            self._heard_at[event.episode] = monotonic()
        if type(event) in BEFORE_AUTHORED_CODE:
            self.flush()

    def start_streaming(self, call: CallKey, text: LiveText) -> None:
        self.streaming[call] = text
        self._open_calls[call[0]] += 1

    def stop_streaming(self, call: CallKey) -> None:
        del self.streaming[call]
        self._open_calls[call[0]] -= 1

    def hide(self, secrets: list[str]) -> None:
        if self._redactor.learn(secrets):
            self.send(messages.Secrets(secrets))
            self.flush()

    async def admit(self, episode: int, agent: str | None, held: Callable[[Hold], None]) -> Permit:
        ticket = next(self._tickets)
        is_contested = await self._ask(messages.Admit(ticket, episode, agent), held)
        return _RemotePermit(self, ticket, is_contested)

    async def ask_person(self, episode: int, request: int, settings: Json) -> Json:
        question = messages.AskPerson(next(self._tickets), episode, request, settings)
        reply: Json = await self._ask(question, None)
        return reply

    async def _ask(
        self, question: messages.Admit | messages.AskPerson, held: Callable[[Hold], None] | None
    ) -> Any:
        wait = self._waits[question.ticket] = _Wait(self._loop.create_future(), held)
        self._open_calls[question.episode] += 1
        self.send(question)
        try:
            return await wait.answer
        except asyncio.CancelledError:
            self.send(messages.Released(question.ticket, messages.CUT_OFF, {}, False))
            raise
        finally:
            del self._waits[question.ticket]
            self._open_calls[question.episode] -= 1

    def answer(self, ticket: int, answer: object) -> None:
        if (wait := self._waits.get(ticket)) and not wait.answer.done():
            wait.answer.set_result(answer)

    def hold(self, ticket: int, reason: Hold) -> None:
        if (wait := self._waits.get(ticket)) and wait.held and not wait.answer.done():
            wait.held(reason)

    def played(self, played: Played) -> None:
        self._end(played.finished.episode, played)

    def lost(self, number: int, cause: Error, *, is_to_blame: bool = False) -> None:
        self._end(number, messages.Lost(number, cause))

    def broke(self, number: int, why: str) -> None:
        self._end(number, messages.Broke(number, why))

    def _end(self, episode: int, outcome: FromWorker) -> None:
        self._heard_at.pop(episode, None)
        self._open_calls.pop(episode, None)
        self.on_ended(episode)
        self.send(outcome)


@dataclass(slots=True)
class _RemotePermit:
    run: RemoteRun
    ticket: int
    is_contested: bool

    def replying(self) -> None:
        self.run.send(messages.Replying(self.ticket))

    def release(self, failure: BaseException | None, settings: Json, *, is_last_try: bool) -> None:
        # The run needs the settings only to say which of them a server refused.
        if not isinstance(failure, CallFailure):
            failure, settings = failure and messages.CUT_OFF, {}
        self.run.send(messages.Released(self.ticket, failure, settings, is_last_try))
