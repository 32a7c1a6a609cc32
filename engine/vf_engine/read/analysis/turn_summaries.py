"""A long thread at a glance: what each turn did, what came of it, and where it repeats itself."""

from collections.abc import Hashable
from functools import cached_property

from vf_engine.events.messages import Message
from vf_engine.read.analysis.content.loops import Move, action_of, loops_in, repeats_itself
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedRequest, Thread
from vf_engine.read.store.tool_errors import inferred_error


class TurnSummary:
    def __init__(self, detail: EpisodeDetail, request: RecordedRequest) -> None:
        self.request = request
        self.reply = detail.last_reply(request) if request.result else None
        self.results: list[Message] = [
            detail.messages[u.end.result] for u in request.tools if u.end
        ]

    @cached_property
    def action(self) -> Hashable:
        """Equal for turns that do the same. One that has more to show is like no other."""
        request = self.request
        is_plain = len(request.calls) == 1 and not any(use.subagents for use in request.tools)
        is_plain &= not (request.compaction or request.divergence)
        return action_of(self.reply) if self.reply and is_plain else request

    @cached_property
    def has_tool_error(self) -> bool:
        if self.request.thread.trace.is_observed:
            return any(inferred_error(result.text) for result in self.results)
        return any(use.end and use.end.error for use in self.request.tools)

    @property
    def has_error(self) -> bool:
        calls = self.request.calls
        return self.has_tool_error or any(call.end and call.end.error for call in calls)

    @cached_property
    def repeats_itself(self) -> bool:
        reply = self.reply
        return bool(reply and (repeats_itself(reply.text) or repeats_itself(reply.reasoning)))


class TurnSummaries:
    """Of one episode. A turn is summed up once, when the next has begun."""

    def __init__(self, detail: EpisodeDetail) -> None:
        self.detail = detail
        self._settled: dict[RecordedRequest, TurnSummary] = {}
        self._repeats: dict[Thread, tuple[int, dict[RecordedRequest, list[RecordedRequest]]]] = {}

    def of(self, request: RecordedRequest) -> TurnSummary:
        summary = self._settled.get(request) or TurnSummary(self.detail, request)
        if request is not request.thread.requests[-1]:
            self._settled[request] = summary
        return summary

    def repeats(self, thread: Thread) -> dict[RecordedRequest, list[RecordedRequest]]:
        """For each turn of a stretch that repeats, all of the stretch."""
        version, found = self._repeats.get(thread, (-1, {}))
        if version != self.detail.version:
            requests, found = thread.requests, {}
            for places in loops_in([Move(self.of(request).action, ()) for request in requests]):
                stretch = requests[places.start : places.stop]
                found |= dict.fromkeys(stretch, stretch)
            self._repeats[thread] = self.detail.version, found
        return found

    def starts_a_loop(self, request: RecordedRequest) -> bool:
        stretch = self.repeats(request.thread).get(request)
        return stretch[0] is request if stretch else self.of(request).repeats_itself
