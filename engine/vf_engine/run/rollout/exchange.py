"""Getting a conversation's next reply, and putting each call on its trace."""

from operator import attrgetter

from vf_engine import jsonio
from vf_engine.errors import ProviderError
from vf_engine.events.body import request_body
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import CHAT
from vf_engine.llm.dialects.chat import ChatReply
from vf_engine.llm.faults import CallFailure
from vf_engine.run.authoring.messages import AssistantMessage
from vf_engine.run.authoring.trace import ModelCall, TimeSpan
from vf_engine.run.calls.call import Call, CallResult
from vf_engine.run.calls.remarks import PromptSize, remarks_on
from vf_engine.run.calls.request import ModelRequest
from vf_engine.run.rollout.conversation import Conversation, Entry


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
        self._rollout = rollout = conversation.rollout
        self._prompt = prompt
        self._tool_tokens = tool_tokens
        self._body = jsonio.dumps(request_body(settings, [entry.encoded for entry in prompt]))
        self._request = ModelRequest(
            rollout.recorder,
            trace=rollout.number,
            number=number,
            agent=rollout.seat.name,
            dialect=CHAT,
            settings=settings,
            thread=conversation.thread,
        )
        self._last_call: ModelCall | None = None

    async def complete(self) -> tuple[Entry, ModelCall, CallResult]:
        """The reply, the call that brought it, and its usage, estimated if none was reported."""
        try:
            return await self._request.send(self._attempt)
        except CallFailure as failure:
            assert self._last_call and self._last_call.error
            kind = ContextOverflow if failure.is_overflow else ProviderError
            raise kind(self._last_call.error.message, status_code=failure.status_code) from None

    async def _attempt(self, call: Call) -> tuple[Entry, ModelCall, CallResult]:
        try:
            await self._rollout.seat.client.answer(self._body, call)
            call.reply.finish()
            entry = self._record_reply(call)
        except BaseException as failure:
            partial = self._record_reply(call) if call.reply.started else None
            self._finish(call, self._result(call, partial), failure)
            raise
        result = self._result(call, entry)
        size = PromptSize(
            len(self._body),
            lambda: sum(map(attrgetter("words"), self._prompt)),
            self._conversation.counted_prefix(self._prompt),
        )
        result.remarks = remarks_on(
            self._request.settings, call.finish_reason, call.reply.usage, size
        )
        if call.reply.usage:
            entry.counted_prompt = call.reply.usage.input_tokens
        return entry, self._finish(call, result, None), result

    def _record_reply(self, call: Call) -> Entry:
        assert isinstance(call.reply, ChatReply)
        return self._conversation.record(AssistantMessage.model_validate(call.reply.message()))

    def _result(self, call: Call, entry: Entry | None) -> CallResult:
        if entry is None:
            return CallResult(usage=call.reply.usage)
        assert entry.message.role == "assistant"
        return CallResult(
            reply=entry.number,
            usage=call.reply.usage or self.estimate(entry),
            estimated=call.reply.usage is None,
            raw_arguments={
                tool_call.id: tool_call.arguments
                for tool_call in entry.message.tool_calls or ()
                if tool_call.parsed_arguments() is None
            },
        )

    def _finish(self, call: Call, result: CallResult, failure: BaseException | None) -> ModelCall:
        rollout = self._rollout
        call.finish(result, failure)
        self._last_call = ModelCall(
            rollout.seat.model,
            rollout.sampling,
            TimeSpan(call.started, call.finished or call.started),
            finish_reason=call.finish_reason,
            usage=call.reply.usage,
            error=call.error,
        )
        rollout.trace.calls.append(self._last_call)
        rollout.figures.estimated |= result.estimated
        if result.usage is not None and failure is not None:
            rollout.figures.lost_tokens += result.usage.completion_tokens
        return self._last_call

    def estimate(self, reply: Entry) -> Usage:
        prompt = self._tool_tokens + sum(entry.estimated_tokens for entry in self._prompt)
        return Usage(prompt, reply.estimated_tokens)
