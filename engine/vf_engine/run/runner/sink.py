"""The run's end of what its episodes report."""

from collections.abc import Callable

from vf_engine.events import types as ev
from vf_engine.events.bus import Bus, CallKey, LiveText

_BEFORE_AUTHORED_CODE = {ev.PhaseStarted, ev.ToolStarted, ev.TraceFinished, ev.EnvHookStarted}
"""Saved at once: if what follows blocks the loop, the journal still says where it is stuck."""


class RunSink:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self.on_call_finished: Callable[[ev.CallFinished], None] = lambda event: None

    def publish(self, event: ev.Event) -> None:
        self._bus.publish(event)
        if type(event) is ev.CallFinished:
            self.on_call_finished(event)
        elif type(event) in _BEFORE_AUTHORED_CODE:
            self._bus.flush()

    def start_streaming(self, call: CallKey, text: LiveText) -> None:
        self._bus.streaming[call] = text

    def stop_streaming(self, call: CallKey) -> None:
        del self._bus.streaming[call]
