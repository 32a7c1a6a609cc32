"""Taking a turn: asking the stops, preparing the prompt, and getting the model's reply."""

from dataclasses import dataclass
from operator import attrgetter

from vf_engine import jsonio
from vf_engine.errors import ProviderError
from vf_engine.events.body import request_body
from vf_engine.events.records import Usage
from vf_engine.events.splice import splice
from vf_engine.events.types import Purpose, RequestPrepared
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import CHAT
from vf_engine.llm.faults import CallFailure
from vf_engine.run.authoring.messages import AssistantMessage, Request, Response, ToolMessage
from vf_engine.run.authoring.trace import AnyTrace
from vf_engine.run.calls.recording import LIVE, Match
from vf_engine.run.calls.remarks import CUT_THE_PROMPT, PromptSize
from vf_engine.run.calls.request import ModelRequest
from vf_engine.run.rollout.conversation import Conversation, HistoryEntry
from vf_engine.run.rollout.counts import RolloutCounts
from vf_engine.run.rollout.exchange import Exchange, Prompt
from vf_engine.run.rollout.preparing import PreparePrompt, prepare
from vf_engine.run.rollout.resolved_agent import ResolvedAgent
from vf_engine.run.rollout.stops import Stopped, Stops
from vf_engine.run.rollout.toolbox import Toolbox


class ContextOverflow(ProviderError):
    """The prompt doesn't fit the model's context."""


@dataclass(slots=True)
class Turn:
    entries: list[HistoryEntry]
    """The prompt as it was sent, then the reply."""
    length: int
    """How many those are; the list itself goes on growing as the conversation."""
    message: AssistantMessage
    finish_reason: str | None
    usage: Usage
    """The provider's, else an estimate."""
    context: Usage
    """The conversation's size: `usage`, or our estimate where the server cut the prompt."""
    node: int


@dataclass
class TurnTaker:
    """Every request of one rollout passes here: its turns, its summaries and its sub-agents'."""

    agent: ResolvedAgent
    trace: AnyTrace
    stops: Stops
    counts: RolloutCounts
    prepare_prompt: PreparePrompt | None
    seed: int | None

    async def take(
        self,
        conversation: Conversation,
        entries: list[HistoryEntry],
        toolbox: Toolbox,
        purpose: Purpose = "turn",
    ) -> Turn:
        """Ask the model to continue `entries`. Raises Stopped, ContextOverflow or ProviderError."""
        async with conversation.gate:
            await self.stops.before_request()
            if purpose == "turn":
                # Counted before it is sent, so that sub-agents can't all spend the last turn.
                self.counts.turns_started += 1
            self.counts.in_flight += 1
            try:
                prompt = await self._prepare(conversation, entries, toolbox)
                settings = self._settings(toolbox, purpose)
                match = self._match(conversation, prompt, settings)
                if match.settings is not None:
                    settings = {k: v for k, v in match.settings.items() if k != "messages"}
                if match.last_message is not None:
                    edited = prompt[-1].message.model_copy(update={"content": match.last_message})
                    was_prepared = prompt != entries
                    prompt = [*prompt[:-1], conversation.record(edited)]
                    entries = entries if was_prepared else prompt
                request = _announce(conversation, entries, prompt, settings, purpose, self.agent)
                request.match = match
                turn = await self._send(conversation, request, prompt, toolbox, purpose)
            finally:
                self.counts.in_flight -= 1
        await self._ask_stops_about(turn, toolbox, purpose)
        return turn

    async def _prepare(
        self, conversation: Conversation, entries: list[HistoryEntry], toolbox: Toolbox
    ) -> list[HistoryEntry]:
        if self.prepare_prompt is not None:
            entries = await prepare(self.prepare_prompt, conversation, entries, self.trace.state)
        if self.stops.watches(Request):
            try:
                await self.stops.ask(_as_request(entries, toolbox))
            except Stopped:
                conversation.commit(entries, None)
                raise
        return entries

    def _match(
        self, conversation: Conversation, prompt: list[HistoryEntry], settings: Json
    ) -> Match:
        if (recording := conversation.recorder.episode.recording) is None:
            return LIVE
        return recording.match(self.agent.name, CHAT, _body(settings, prompt))

    def _with_seed(self, settings: Json) -> Json:
        return settings if self.seed is None else {**settings, "seed": self.seed}

    def _settings(self, toolbox: Toolbox, purpose: Purpose) -> Json:
        """Every key of the body but its messages."""
        settings = self._with_seed(self.agent.settings)
        if toolbox.wire:
            settings = {**settings, "tools": toolbox.wire}
            self.trace.tools = toolbox.definitions
            if purpose == "summary":
                settings["tool_choice"] = "none"
        return settings

    async def _send(
        self,
        conversation: Conversation,
        request: ModelRequest,
        entries: list[HistoryEntry],
        toolbox: Toolbox,
        purpose: Purpose,
    ) -> Turn:
        body = _body(request.settings, entries)
        size = PromptSize(
            body_bytes=len(body),
            words=lambda: sum(map(attrgetter("words"), entries)),
            previous_tokens=conversation.counted_prefix(entries),
        )
        prompt = Prompt(entries, body, size, toolbox.estimated_tokens)
        sampling = self._with_seed(self.agent.sampling.sent)
        exchange = Exchange(conversation, self.agent, sampling, self.counts, request, prompt)
        try:
            reply, result = await request.send(exchange.attempt)
        except CallFailure as failure:
            kind = ContextOverflow if failure.is_overflow else ProviderError
            error = exchange.last_call.error
            assert error is not None
            raise kind(error.message, status_code=failure.status_code) from None
        usage = context = result.usage
        assert reply.message.role == "assistant" and usage and context
        if CUT_THE_PROMPT in result.remarks:
            context = max(usage, prompt.estimate(reply), key=lambda each: each.total_tokens)
        self.counts.peak_context = max(self.counts.peak_context, context.total_tokens)
        entries = [*entries, reply]
        node = exchange.last_call.node = conversation.commit(entries, usage, purpose)
        return Turn(
            entries=entries,
            length=len(entries),
            message=reply.message,
            finish_reason=exchange.last_call.finish_reason,
            usage=usage,
            context=context,
            node=node,
        )

    async def _ask_stops_about(self, turn: Turn, toolbox: Toolbox, purpose: Purpose) -> None:
        if self.stops.watches(Response):
            response = Response(
                model=self.agent.model,
                message=turn.message.model_copy(deep=True),
                finish_reason=turn.finish_reason,
                usage=turn.usage,
            )
            await self.stops.ask(response)
        if self.stops.watches(Request) and purpose == "turn":
            # A stop sees each tool call, with an empty result, before any of them runs.
            for call in turn.message.tool_calls or ():
                probe = _as_request(turn.entries, toolbox)
                probe.messages.append(ToolMessage(tool_call_id=call.id, content="", name=call.name))
                await self.stops.ask(probe)


def _body(settings: Json, entries: list[HistoryEntry]) -> bytes:
    return jsonio.dumps(request_body(settings, [entry.encoded for entry in entries]))


def _as_request(entries: list[HistoryEntry], toolbox: Toolbox) -> Request:
    return Request(messages=[entry.message for entry in entries], tools=toolbox.definitions or None)


def _announce(
    conversation: Conversation,
    given: list[HistoryEntry],
    prompt: list[HistoryEntry],
    settings: Json,
    purpose: Purpose,
    agent: ResolvedAgent,
) -> ModelRequest:
    recorder = conversation.recorder
    previous, sent = conversation.last_sent, [entry.number for entry in prompt]
    number = next(recorder.episode.request_numbers)
    recorder.emit(
        RequestPrepared(
            *recorder.stamp(),
            request=number,
            messages=splice(previous, sent),
            unprepared=None if prompt == given else splice(previous, [e.number for e in given]),
            settings=None if settings == conversation.last_settings else settings,
            thread=conversation.thread,
            purpose=purpose,
        )
    )
    conversation.last_sent, conversation.last_settings = sent, settings
    conversation.last_request = number
    return ModelRequest(recorder, number, agent.name, CHAT, settings, conversation.thread)
