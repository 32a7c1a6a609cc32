"""The run's end of what its episodes report."""

from collections.abc import Callable

from vf_engine.events import types as ev
from vf_engine.events.bus import Bus, CallKey, LiveText
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.calls.services import BEFORE_AUTHORED_CODE


class RunSink:
    def __init__(self, bus: Bus, redactor: Redactor, *, may_be_blocked: bool) -> None:
        """`may_be_blocked` says that the env's code runs on the run's own loop."""
        self._bus = bus
        self._redactor = redactor
        self._saved_at_once = BEFORE_AUTHORED_CODE if may_be_blocked else frozenset()
        self.on_call_finished: Callable[[ev.CallFinished], None] = lambda event: None

    def publish(self, event: ev.Event) -> None:
        self._bus.publish(event)
        if type(event) is ev.CallFinished:
            self.on_call_finished(event)
        if type(event) in self._saved_at_once:
            self._bus.flush()

    def flush(self) -> None:
        self._bus.flush()

    def start_streaming(self, call: CallKey, text: LiveText) -> None:
        self._bus.streaming[call] = text

    def stop_streaming(self, call: CallKey) -> None:
        del self._bus.streaming[call]

    def hide(self, secrets: list[str]) -> None:
        self._redactor.learn(secrets)
