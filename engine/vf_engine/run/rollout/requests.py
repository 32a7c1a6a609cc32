"""The one point that every model request passes through: prepare, send, retry, record."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from vf_engine.events.records import Usage
from vf_engine.events.splice import splice
from vf_engine.events.types import Purpose, RequestPrepared
from vf_engine.jsonio import Json
from vf_engine.run.authoring.messages import AssistantMessage, Request, Response, ToolMessage
from vf_engine.run.calls.remarks import CUT_THE_PROMPT
from vf_engine.run.rollout.conversation import Conversation, Entry
from vf_engine.run.rollout.exchange import Exchange
from vf_engine.run.rollout.preparing import prepare
from vf_engine.run.rollout.stops import Stopped

if TYPE_CHECKING:
    from vf_engine.run.rollout.tools import Toolbox


@dataclass(slots=True)
class Turn:
    entries: list[Entry]
    """The prompt as it was sent, then the reply."""
    length: int
    """How many those are; the list itself goes on growing as the conversation."""
    message: AssistantMessage
    finish_reason: str | None
    usage: Usage
    """The provider's, else an estimate."""
    node: int
    context: Usage
    """The conversation's size: `usage`, or our estimate where the server cut the prompt."""


async def request(
    conversation: Conversation, entries: list[Entry], toolbox: "Toolbox", purpose: Purpose = "turn"
) -> Turn:
    """Ask the model to continue `entries`. Raises Stopped, ContextOverflow or ProviderError."""
    rollout = conversation.rollout
    stops = rollout.stops
    async with conversation.gate:
        await stops.before_request()
        # Counted before it is sent, so that sub-agents can't all spend a budget's last turn.
        rollout.figures.turns_started += purpose == "turn"
        rollout.figures.in_flight += 1
        try:
            turn = await _prepare_and_send(conversation, entries, toolbox, purpose)
        finally:
            rollout.figures.in_flight -= 1
    if stops.watches(Response):
        reply = turn.message.model_copy(deep=True)
        await stops.ask(
            Response(
                model=rollout.seat.model,
                message=reply,
                finish_reason=turn.finish_reason,
                usage=turn.usage,
            )
        )
    if stops.watches(Request) and purpose == "turn":
        # A stop sees each tool call, with an empty result, before any of them runs.
        for call in turn.message.tool_calls or ():
            probe = _as_request(turn.entries, toolbox)
            probe.messages.append(ToolMessage(tool_call_id=call.id, content="", name=call.name))
            await stops.ask(probe)
    return turn


async def _prepare_and_send(
    conversation: Conversation, entries: list[Entry], toolbox: "Toolbox", purpose: Purpose
) -> Turn:
    rollout = conversation.rollout
    prompt = await prepare(conversation, entries)
    if rollout.stops.watches(Request):
        try:
            await rollout.stops.ask(_as_request(prompt, toolbox))
        except Stopped:
            conversation.commit(prompt, None)
            raise
    settings = rollout.settings
    if toolbox.wire:
        settings = {**settings, "tools": toolbox.wire}
        rollout.trace.tools = toolbox.definitions
        if purpose == "summary":
            settings["tool_choice"] = "none"
    number = _announce(conversation, entries, prompt, settings, purpose)
    exchange = Exchange(conversation, number, prompt, settings, toolbox.estimated_tokens)
    reply, call, result = await exchange.complete()
    usage = context = result.usage
    assert reply.message.role == "assistant" and usage and context
    if CUT_THE_PROMPT in result.remarks:
        context = max(usage, exchange.estimate(reply), key=lambda each: each.total_tokens)
    entries = [*prompt, reply]
    call.node = conversation.commit(entries, usage, purpose)
    rollout.figures.peak_context = max(rollout.figures.peak_context, context.total_tokens)
    return Turn(entries, len(entries), reply.message, call.finish_reason, usage, call.node, context)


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
    conversation.last_request = number
    return number
