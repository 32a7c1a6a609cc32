"""A parent's events as a rescore's own."""

from copy import copy
from typing import Any

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.records import Link
from vf_engine.events.types import NUMBERS_PER_PLAY
from vf_engine.run.calls.recorder import EpisodeRecorder

_LEFT_OUT = (ev.PhaseStarted, ev.EnvHookStarted, ev.RequestDiverged, ev.ReplyAwaited)
"""They say what the parent was doing or waiting for, and a rescore does none of it."""
_NUMBERS: dict[type, tuple[str, ...]] = {
    ev.TraceStarted: ("replaces",),
    ev.MessageAdded: ("number", "parent"),
    ev.ItemAdded: ("number", "parent"),
    ev.RequestObserved: ("tip",),
    ev.RequestPrepared: ("messages", "unprepared"),
    ev.CallFinished: ("reply",),
    ev.ToolFinished: ("result",),
    ev.CompactionFinished: ("dropped", "summary"),
}
"""The fields that hold numbers of traces or messages, besides `trace` and `request`."""


class EventCopier:
    def __init__(self, recorder: EpisodeRecorder, events: list[ev.EpisodeEvent]) -> None:
        """It takes the numbers that `events` need, so that new calls get later ones."""
        self._recorder = recorder
        first = recorder.new_trace().number
        traces = [event.trace for event in events if type(event) is ev.TraceStarted]
        self.shift = first - max(traces, default=0) // NUMBERS_PER_PLAY * NUMBERS_PER_PLAY
        """Each play of an episode has its own range of numbers."""
        for _ in range(max(traces, default=0) % NUMBERS_PER_PLAY):
            recorder.new_trace()
        requests = [
            e.request for e in events if isinstance(e, ev.RequestPrepared | ev.RequestObserved)
        ]
        messages = [e.number for e in events if isinstance(e, ev.MessageAdded | ev.ItemAdded)]
        for numbers, used in (
            (recorder.request_numbers, requests),
            (recorder.message_numbers, messages),
        ):
            for _ in range(max(used, default=0) % NUMBERS_PER_PLAY + 1):
                next(numbers)

    def emit(self, saved: ev.EpisodeEvent) -> None:
        if type(saved) in _LEFT_OUT:
            return
        event: Any = copy(saved)
        event.episode, event.time = self._recorder.stamp()
        if type(event) is ev.CallFinished:
            event.source, event.is_recovered, event.is_refused = "replayed", False, False
        if self.shift:
            self._renumber(event)
        self._recorder.emit(event)

    def _renumber(self, event: Any) -> None:
        for name in ("trace", "request", *_NUMBERS.get(type(event), ())):
            if hasattr(event, name):
                setattr(event, name, self._moved(getattr(event, name)))
        if wire := getattr(event, "wire", None):
            event.wire = replace(wire, tip=self._moved(wire.tip))
        if type(event) is ev.RequestsLinked:
            event.links = [
                Link(link.request + self.shift, link.type, link.parent + self.shift)
                for link in event.links
            ]
        elif type(event) is ev.AttemptFinished:
            event.revised = {self._moved(number): each for number, each in event.revised.items()}

    def _moved(self, value: Any) -> Any:
        """A splice's pairs are positions, and stay."""
        if type(value) is list:
            return [*map(self._moved, value)]
        return value + self.shift if type(value) is int else value
