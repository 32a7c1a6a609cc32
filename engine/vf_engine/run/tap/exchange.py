"""Recording one model call, from the bytes that pass."""

import asyncio
from collections.abc import Callable, Mapping

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_int
from vf_engine.events import types as ev
from vf_engine.events.messages import Message, images_of, tool_calls_of
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.chat import ChatReply
from vf_engine.llm.faults import CallFailure, status_failure
from vf_engine.llm.sse import MAX_REPLY_BYTES
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.run.calls.call import Call
from vf_engine.run.calls.observed import ObservedRequest
from vf_engine.run.engines.base import CANCELLED
from vf_engine.run.rollout.conversation import BYTES_PER_TOKEN, IMAGE_TOKENS
from vf_engine.run.tap.encodings import Unpacker
from vf_engine.run.tap.episode import TappedTrace
from vf_engine.run.tap.lineage import Ending, Lineage
from vf_engine.run.tap.prompts import Prompt

_ERROR_BODY_BYTES = 1 << 16


class Exchange:
    def __init__(
        self,
        trace: TappedTrace,
        request: ObservedRequest,
        prompt: Prompt,
        lineage: Lineage[TappedTrace],
        on_failure: Callable[[], None],
    ) -> None:
        self._trace, self._request, self._prompt = trace, request, prompt
        self._lineage = lineage
        self._on_failure = on_failure
        self._call: Call | None = None
        self._status = 200
        self._headers: Mapping[str, str] = {}
        self._unpacker = Unpacker("", 0)
        self._refusal = b""
        self._failure: CallFailure | None = None
        self._ending: Ending[TappedTrace] | None = None
        self._has_ended = False

    async def start(self) -> None:
        """Waits out a pause."""
        self._call = self._request.call = await self._request.model_request.start_admitted()
        if isinstance(reply := self._call.reply, ChatReply):
            reply.has_many_choices = (as_int(self._prompt.body.get("n")) or 1) > 1

    def answered(self, status: int, headers: Mapping[str, str]) -> None:
        self._status, self._headers = status, headers
        self._unpacker = Unpacker(headers.get("content-encoding", ""), MAX_REPLY_BYTES)

    def heard(self, data: bytes) -> None:
        """Before the program does, since it may answer at once."""
        if self._call is None or self._has_ended or self._failure:
            return
        try:
            data = self._unpacker.unpack(data)
            if self._status == 200:
                self._call.feed(data)
            else:
                self._refusal += data[: _ERROR_BODY_BYTES - len(self._refusal)]
        except ValueError as error:
            self._failure = CallFailure(f"the tap can't read the reply: {error}")
        except CallFailure as failure:
            self._failure = failure
        if self._call.finish_reason and self._ending is None and not self._failure:
            self._ending = self._remember(self._call, chat_message(self._call.reply.message()))
            self._ending.settle = self.ended

    def cut_off(self) -> None:
        """The program hung up. Many do, once they have the whole reply."""
        has_verdict = self._ending or self._failure or self._status != 200
        self.ended(None if has_verdict else asyncio.CancelledError())

    def ended(self, failure: BaseException | None = None) -> None:
        if self._has_ended:
            return
        self._has_ended, call = True, self._call
        if self._ending is not None:
            self._ending.settle = None
        try:
            if call is not None:
                self._finish(call, failure := failure or self._failure_of(call))
        finally:
            if call is not None:
                # It is finished already, unless recording it went wrong.
                self._request.cut_off()
            if error := call.error if call else CANCELLED:
                self._on_failure()
            is_lasting = isinstance(failure, CallFailure) and not failure.is_transient
            self._trace.episode.request_ended(error, may_be_retried=bool(error) and not is_lasting)

    def _failure_of(self, call: Call) -> CallFailure | None:
        if self._status != 200:
            return status_failure(self._status, self._refusal, self._headers)
        try:
            if self._failure is None:
                call.reply.finish()
        except CallFailure as failure:
            return failure
        return self._failure

    def _finish(self, call: Call, failure: BaseException | None) -> None:
        has_reply = failure is None or call.reply.started
        reply = chat_message(call.reply.message()) if has_reply else None
        estimate = self._estimate(reply) if reply and call.reply.usage is None else None
        number = self._request.finish(reply, None, failure, estimate)
        if isinstance(failure, CallFailure) or reply is None:
            if self._ending is not None:
                self._lineage.forget(self._ending)
            return
        # A program that stopped reading may go on from the part that it had.
        ending = self._ending or self._remember(call, reply)
        ending.number = number
        self._trace.episode.replied(ending, call.finish_reason)
        if failure is None and (tools := tool_calls_of(reply)):
            recorder = self._trace.observed.recorder
            recorder.emit(ev.ToolStarted(*recorder.stamp(), tools[0].id, tools[0].name))

    def _remember(self, call: Call, reply: Json) -> Ending[TappedTrace]:
        episode, prompt = self._trace.episode, self._prompt
        return self._lineage.add(
            self._trace,
            prompt,
            reply,
            episode_name=episode.name,
            opening=episode.opening,
            ids=prompt.dialect.kept_as(prompt.body, as_dict(call.reply.response)),
        )

    def _estimate(self, reply: Json) -> Usage:
        """A stream holds no usage unless its request asks, and a budget must still count it."""
        tools = self._prompt.body.get("tools")
        offered = len(jsonio.dumps(tools)) // BYTES_PER_TOKEN if tools else 0
        return Usage(offered + sum(map(_tokens, self._prompt.messages)), _tokens(reply))


def _tokens(message: Json) -> int:
    words = max(1, len(Message(message).full_text) // BYTES_PER_TOKEN)
    return words + len(images_of(message)) * IMAGE_TOKENS
