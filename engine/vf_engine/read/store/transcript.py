"""A thread's requests as the conversation that a person reads."""

from dataclasses import dataclass

from vf_engine.jsonio import Json
from vf_engine.read.store.echoes import is_echo
from vf_engine.read.store.episode import EpisodeDetail, RecordedRequest


@dataclass(frozen=True)
class Input:
    number: int
    message: Json
    from_hook: bool
    """`prepare_prompt` added or changed it."""


def new_inputs(detail: EpisodeDetail, request: RecordedRequest, shown: set[int]) -> list[Input]:
    """The messages that `request` is the first to carry. Call it on a thread's requests in
    order, with one `shown`; replies and tool results appear where they were made."""
    previous = request.previous
    if previous is not None:
        shown.update(
            call.end.reply for call in previous.calls if call.end and call.end.reply is not None
        )
        shown.update(tool.end.result for tool in previous.tools if tool.end)
    event = request.event
    given = event.messages if event.unprepared is None else event.unprepared
    unchanged = {part for part in given if isinstance(part, int)}
    fresh = [part for part in event.messages if isinstance(part, int) and part not in shown]
    shown.update(fresh)
    messages = detail.messages
    if request.thread.trace.is_observed and any(messages[n]["role"] == "assistant" for n in fresh):
        echoes = _echoes(detail, request, set(fresh))
        fresh = [number for number in fresh if number not in echoes]
    return [Input(number, messages[number], number not in unchanged) for number in fresh]


def _echoes(detail: EpisodeDetail, request: RecordedRequest, fresh: set[int]) -> set[int]:
    """The harness's copies of what the request before held at the same place, or got in reply."""
    if (previous := request.previous) is None:
        return set()
    before = request.thread.sent(previous)
    if previous.result and previous.result.reply is not None:
        before = [*before, previous.result.reply]
    return {
        new
        for new, old in zip(request.thread.sent(request), before, strict=False)
        if new in fresh and is_echo(detail.messages[new], detail.messages[old])
    }
