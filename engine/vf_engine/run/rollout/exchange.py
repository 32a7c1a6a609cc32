"""Making each call of one request on our own engine, and putting it on the trace."""

from dataclasses import dataclass, field

from vf_engine.events.records import Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.chat import ChatReply
from vf_engine.run.authoring.messages import AssistantMessage
from vf_engine.run.authoring.trace import ModelCall, TimeSpan
from vf_engine.run.calls.call import Call, CallResult
from vf_engine.run.calls.remarks import PromptSize, remarks_on
from vf_engine.run.calls.request import ModelRequest
from vf_engine.run.rollout.conversation import Conversation, HistoryEntry
from vf_engine.run.rollout.counts import RolloutCounts
from vf_engine.run.rollout.resolved_agent import ResolvedAgent


@dataclass(slots=True)
class Prompt:
    entries: list[HistoryEntry]
    body: bytes
    """Each call sends these same bytes."""
    size: PromptSize
    tool_tokens: int

    def estimate(self, reply: HistoryEntry) -> Usage:
        prompt = self.tool_tokens + sum(entry.estimated_tokens for entry in self.entries)
        return Usage(prompt, reply.estimated_tokens)


@dataclass(slots=True)
class Exchange:
    conversation: Conversation
    agent: ResolvedAgent
    sampling: Json
    counts: RolloutCounts
    request: ModelRequest
    prompt: Prompt
    last_call: ModelCall = field(init=False)

    async def attempt(self, call: Call) -> tuple[HistoryEntry, CallResult]:
        """The reply and its usage, estimated if none was reported. Raises CallFailure."""
        try:
            if call.answer is None:
                await self.agent.client.stream(self.prompt.body, call)
            else:
                call.feed(call.answer.chat_body(self.request.settings))
            call.reply.finish()
            reply = self._record_reply(call)
        except BaseException as failure:
            partial = self._record_reply(call) if call.reply.started else None
            self._finish(call, self._result(call, partial), failure)
            raise
        reported = call.reply.usage
        result = self._result(call, reply)
        result.remarks = remarks_on(
            self.request.settings, call.finish_reason, reported, self.prompt.size
        )
        reply.counted_prompt = reported.input_tokens if reported else None
        self._finish(call, result, None)
        return reply, result

    def _record_reply(self, call: Call) -> HistoryEntry:
        assert isinstance(call.reply, ChatReply)
        return self.conversation.record(AssistantMessage.model_validate(call.reply.message()))

    def _result(self, call: Call, reply: HistoryEntry | None) -> CallResult:
        if reply is None:
            return CallResult(usage=call.reply.usage)
        assert reply.message.role == "assistant"
        return CallResult(
            reply=reply.number,
            usage=call.reply.usage or self.prompt.estimate(reply),
            estimated=call.reply.usage is None,
            raw_arguments={
                tool_call.id: tool_call.arguments
                for tool_call in reply.message.tool_calls or ()
                if tool_call.parsed_arguments() is None
            },
        )

    def _finish(self, call: Call, result: CallResult, failure: BaseException | None) -> None:
        call.finish(result, failure)
        self.last_call = ModelCall(
            model=self.agent.model,
            sampling=self.sampling,
            time=TimeSpan(call.started, call.finished or call.started),
            finish_reason=call.finish_reason,
            usage=call.reply.usage,
            error=call.error,
        )
        self.conversation.trace.calls.append(self.last_call)
        self.counts.estimated |= result.estimated
        if result.usage is not None and failure is not None:
            self.counts.lost_tokens += result.usage.completion_tokens
