"""Sending one request, and sending it again after a transient fault."""

import asyncio
from itertools import count
from time import time

from vf_engine import jsonio
from vf_engine.authoring.trace import ModelCall, TimeSpan
from vf_engine.client.faults import MESSAGE_CHARS, CallFailure
from vf_engine.client.stream import ReplyBuilder
from vf_engine.errors import ProviderError
from vf_engine.events.body import request_body
from vf_engine.events.records import Error, Usage
from vf_engine.events.types import CallFinished, CallStarted, PhaseStarted, ReplyStarted
from vf_engine.jsonio import Json
from vf_engine.rollouts.conversation import Conversation, Entry
from vf_engine.rollouts.retries import Decision, backoff

_CUT_OFF = Error("Cancelled", "the call was cut off before it finished")


class ContextOverflow(ProviderError):
    """The prompt doesn't fit the model's context."""


class Exchange:
    """One request, and its HTTP attempts. Each of them sends the same bytes."""

    def __init__(
        self,
        conversation: Conversation,
        number: int,
        prompt: list[Entry],
        settings: Json,
        tool_tokens: int,
    ) -> None:
        self._conversation = conversation
        self._rollout = conversation.rollout
        self._health = self._rollout.recorder.run.health[self._rollout.seat.name]
        self._number = number
        self._prompt = prompt
        self._tool_tokens = tool_tokens
        self._body = jsonio.dumps(request_body(settings, [entry.encoded for entry in prompt]))

    async def complete(self) -> tuple[Entry, ModelCall, Usage]:
        """The reply, the call that brought it, and its usage, estimated if none was reported."""
        rollout = self._rollout
        recorder, budget = rollout.recorder, rollout.recorder.run.call_retries
        for attempt in count():
            await self._admission()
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
                    recorder.emit(
                        decision.event(recorder.episode, "call", rollout.number, self._number)
                    )
                if wait is None:
                    kind = ContextOverflow if failure.is_overflow else ProviderError
                    raise kind(error.message, status_code=failure.status_code) from None
            await asyncio.sleep(wait)
        raise AssertionError("count() has no end")

    async def _admission(self) -> None:
        rollout = self._rollout
        run = rollout.recorder.run
        await run.bus.drain()
        if self._health.is_in_doubt:
            await self._health.settled()
        if not run.gate.is_open:
            rollout.emit(PhaseStarted, "paused", self._conversation.thread)
            await rollout.recorder.wait_out_pause()

    def _first_token(self) -> None:
        self._health.works()
        self._rollout.emit(ReplyStarted, self._number)

    def _describe(self, failure: CallFailure) -> Error:
        message = self._rollout.recorder.run.scrubber.error(str(failure))
        return Error("ProviderError", message[:MESSAGE_CHARS], failure.status_code)

    async def _attempt(self, attempt: int) -> tuple[Entry, ModelCall, Usage]:
        rollout, seat = self._rollout, self._rollout.seat
        reply = ReplyBuilder()
        call = ModelCall(seat.model, seat.sampling.sent, TimeSpan(time()))
        streaming = rollout.recorder.run.bus.streaming
        key = (rollout.recorder.episode, self._number, attempt)
        streaming[key] = reply.text
        rollout.emit(CallStarted, self._number)
        self._health.call_started()
        try:
            await seat.client.stream(self._body, reply, self._first_token)
        except BaseException as failure:
            call.error = self._describe(failure) if isinstance(failure, CallFailure) else _CUT_OFF
            self._finish(
                call, reply, self._conversation.record(reply.message()) if reply.started else None
            )
            self._health.call_ended(
                failure, is_last_try=attempt == rollout.recorder.run.call_retries
            )
            raise
        finally:
            del streaming[key]
        self._health.call_ended(None)
        entry = self._conversation.record(reply.message())
        usage = self._finish(call, reply, entry)
        assert usage is not None
        return entry, call, usage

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
        self._rollout.figures.estimated |= estimated
        if usage is not None and call.error is not None:
            self._rollout.figures.lost_tokens += usage.completion_tokens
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
        prompt = self._tool_tokens + sum(entry.estimated_tokens for entry in self._prompt)
        return Usage(prompt, reply.estimated_tokens)
