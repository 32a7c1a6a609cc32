"""The one point that every model request passes through: prepare, send, retry, record."""

import asyncio
from dataclasses import dataclass
from itertools import count
from time import time
from typing import TYPE_CHECKING

from vf_engine import jsonio
from vf_engine.authoring.messages import AssistantMessage, Request, Response, ToolMessage
from vf_engine.authoring.trace import ModelCall, TimeSpan
from vf_engine.client.faults import MESSAGE_CHARS, CallFailure
from vf_engine.client.stream import ReplyBuilder
from vf_engine.errors import ProviderError
from vf_engine.events.body import request_body
from vf_engine.events.records import Error, Usage
from vf_engine.events.splice import splice
from vf_engine.events.types import CallFinished, CallStarted, Purpose, ReplyStarted, RequestPrepared
from vf_engine.jsonio import Json
from vf_engine.runner.conversation import BYTES_PER_TOKEN, Conversation, Entry
from vf_engine.runner.preparing import prepare
from vf_engine.runner.retries import Decision, backoff
from vf_engine.runner.stops import Stopped

if TYPE_CHECKING:
    from vf_engine.runner.tools import Toolbox

_CUT_OFF = Error("Cancelled", "the call was cut off before it finished")


class ContextOverflow(ProviderError):
    """The prompt doesn't fit the model's context."""


@dataclass(slots=True)
class Turn:
    entries: list[Entry]
    """The prompt as it was sent, then the reply."""
    message: AssistantMessage
    finish_reason: str | None
    usage: Usage
    """The provider's, else an estimate."""
    request: int
    node: int = -1


async def request(
    conversation: Conversation, entries: list[Entry], toolbox: "Toolbox", purpose: Purpose = "turn"
) -> Turn:
    """Ask the model to continue `entries`. Raises Stopped, ContextOverflow or ProviderError."""
    rollout = conversation.rollout
    stops = rollout.stops
    await stops.before_request()
    prompt = await prepare(conversation, entries)
    if stops.watches(Request):
        try:
            await stops.ask(_as_request(prompt, toolbox))
        except Stopped:
            conversation.commit(prompt, None)
            raise

    settings = rollout.seat.settings
    if toolbox.wire:
        settings = {**settings, "tools": toolbox.wire}
        rollout.trace.tools = toolbox.definitions
        if purpose == "summary":
            settings["tool_choice"] = "none"
    number = _announce(conversation, entries, prompt, settings, purpose)
    turn = await _Exchange(conversation, number, prompt, settings).complete()

    if stops.watches(Response):
        reason, usage = turn.finish_reason, rollout.trace.calls[-1].usage
        reply = turn.message.model_copy(deep=True)
        await stops.ask(Response(model=rollout.seat.model, message=reply, finish_reason=reason, usage=usage))
    if stops.watches(Request):
        # A stop sees each tool call, with an empty result, before any of them runs.
        for call in turn.message.tool_calls or ():
            probe = _as_request(turn.entries, toolbox)
            probe.messages.append(ToolMessage(tool_call_id=call.id, content="", name=call.name))
            await stops.ask(probe)
    return turn


def _as_request(entries: list[Entry], toolbox: "Toolbox") -> Request:
    return Request(messages=[entry.message for entry in entries], tools=toolbox.definitions or None)


def _announce(
    conversation: Conversation,
    given: list[Entry],
    prompt: list[Entry],
    settings: Json,
    purpose: Purpose,
) -> int:
    rollout = conversation.rollout
    previous, sent = conversation.last_sent, [entry.number for entry in prompt]
    number = next(rollout.recorder.request_numbers)
    rollout.emit(
        RequestPrepared,
        number,
        splice(previous, sent),
        None if prompt == given else splice(previous, [entry.number for entry in given]),
        None if settings == conversation.last_settings else settings,
        conversation.thread,
        purpose,
    )
    conversation.last_sent, conversation.last_settings = sent, settings
    return number


class _Exchange:
    """One request, and its HTTP attempts. Each of them sends the same bytes."""

    def __init__(
        self, conversation: Conversation, number: int, prompt: list[Entry], settings: Json
    ) -> None:
        self._conversation = conversation
        self._rollout = conversation.rollout
        self._number = number
        self._prompt = prompt
        self._settings = settings
        self._body = jsonio.dumps(request_body(settings, [entry.encoded for entry in prompt]))

    async def complete(self) -> Turn:
        rollout = self._rollout
        recorder, budget = rollout.recorder, rollout.recorder.run.call_retries
        for attempt in count():
            await recorder.run.admit()
            try:
                return await self._attempt(attempt)
            except CallFailure as failure:
                error = self._describe(failure)
                retries = failure.is_transient and attempt < budget
                wait = backoff(attempt, failure.retry_after) if retries else None
                if retries or attempt:
                    rule = "--call-retries" if failure.is_transient else "not a transient fault"
                    if retries and failure.retry_after is not None:
                        rule += f", after Retry-After: {failure.retry_after:.3g}"
                    decision = Decision(error, rule, attempt + retries, budget, wait)
                    recorder.emit(decision.event(recorder.episode, "call", rollout.number, self._number))
                if wait is None:
                    kind = ContextOverflow if failure.is_overflow else ProviderError
                    raise kind(error.message, status_code=failure.status_code) from None
            await asyncio.sleep(wait)
        raise AssertionError("count() has no end")

    def _describe(self, failure: CallFailure) -> Error:
        message = self._rollout.recorder.run.scrubber.error(str(failure))
        return Error("ProviderError", message[:MESSAGE_CHARS], failure.status_code)

    async def _attempt(self, attempt: int) -> Turn:
        rollout, seat = self._rollout, self._rollout.seat
        reply = ReplyBuilder()
        call = ModelCall(seat.model, seat.sampling.sent, TimeSpan(time()))
        streaming = rollout.recorder.run.bus.streaming
        key = (rollout.recorder.episode, self._number, attempt)
        streaming[key] = reply.text
        rollout.emit(CallStarted, self._number)
        try:
            await seat.client.stream(self._body, reply, lambda: rollout.emit(ReplyStarted, self._number))
        except BaseException as failure:
            call.error = self._describe(failure) if isinstance(failure, CallFailure) else _CUT_OFF
            self._finish(call, reply, self._conversation.record(reply.message()) if reply.started else None)
            raise
        finally:
            del streaming[key]
        message = reply.message()
        entry = self._conversation.record(message)
        usage = self._finish(call, reply, entry)
        assert usage is not None
        turn = Turn([*self._prompt, entry], message, reply.finish_reason, usage, self._number)
        turn.node = call.node = self._conversation.commit(turn.entries, usage)
        return turn

    def _finish(self, call: ModelCall, reply: ReplyBuilder, entry: Entry | None) -> Usage | None:
        call.time.end, call.finish_reason, call.usage = time(), reply.finish_reason, reply.usage
        self._rollout.trace.calls.append(call)
        usage, raw_arguments = reply.usage, {}
        if entry is not None:
            usage = usage or self._estimate(entry)
            raw_arguments = {
                tool_call.id: tool_call.arguments
                for tool_call in getattr(entry.message, "tool_calls", None) or ()
                if tool_call.parsed_arguments() is None
            }
        estimated = usage is not reply.usage
        self._rollout.estimated |= estimated and call.error is None
        self._rollout.emit(
            CallFinished,
            self._number,
            entry and entry.number,
            reply.finish_reason,
            usage,
            estimated,
            call.error,
            raw_arguments,
        )
        return usage

    def _estimate(self, reply: Entry) -> Usage:
        tools = len(jsonio.dumps(self._settings.get("tools", ""))) // BYTES_PER_TOKEN
        prompt = tools + sum(entry.estimated_tokens for entry in self._prompt)
        return Usage(prompt, reply.estimated_tokens)
