"""A thread's requests as the conversation that a person reads."""

from dataclasses import dataclass

from vf_engine.jsonio import Json
from vf_engine.store.episode import EpisodeDetail, Request


@dataclass(frozen=True)
class Input:
    number: int
    message: Json
    from_hook: bool
    """`prepare_prompt` added or changed it."""


def new_inputs(detail: EpisodeDetail, request: Request, shown: set[int]) -> list[Input]:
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
    return [Input(number, detail.messages[number], number not in unchanged) for number in fresh]
