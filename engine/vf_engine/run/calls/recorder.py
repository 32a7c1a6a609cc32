"""What one episode's rollouts report through, and what they share with the whole run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from vf_engine.events import types
from vf_engine.events.bus import Bus
from vf_engine.events.records import Tally
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.calls.admission import Admission
from vf_engine.run.calls.deadline import Deadline
from vf_engine.run.runner.pause import Gate

NUMBERS_PER_PLAY = 10**9
"""A re-run numbers its traces, requests and messages from its own multiple of this."""
_BEFORE_AUTHORED_CODE = {
    types.PhaseStarted,
    types.ToolStarted,
    types.TraceFinished,
    types.EnvHookStarted,
}
"""Saved at once: if what follows blocks the loop, the journal still says where it is stuck."""


@dataclass
class RunServices:
    bus: Bus
    redactor: Redactor
    call_retries: int
    gate: Gate
    admission: Admission
    call_finished: Callable[[types.CallFinished], None]


class EpisodeRecorder:
    def __init__(
        self, run: RunServices, episode: int, rollout: int, earlier: Tally, plays: int
    ) -> None:
        """`earlier` is what the episode spent in the `plays` times that it has run before."""
        self.run = run
        self.episode = episode
        self.rollout = rollout
        """Which of its task's rollouts the episode is, from 0."""
        self.tally = replace(earlier)
        self.trace_numbers = count(plays * NUMBERS_PER_PLAY)
        self.request_numbers = count(plays * NUMBERS_PER_PLAY)
        self.message_numbers = count(plays * NUMBERS_PER_PLAY)
        self.deadlines: list[Deadline] = []
        """The timeouts that are running, of the episode and of its rollouts."""

    def emit(self, event: types.Event) -> None:
        types.count(self.tally, event)
        self.run.bus.publish(event)
        if type(event) is types.CallFinished:
            self.run.call_finished(event)
        elif type(event) in _BEFORE_AUTHORED_CODE:
            self.run.bus.flush()

    def deadline(self, seconds: float | None) -> Deadline:
        deadline = Deadline(seconds)
        if seconds is not None:
            self.deadlines = [*(kept for kept in self.deadlines if kept.is_ticking), deadline]
        return deadline

    @contextmanager
    def timeouts_held(self) -> Iterator[None]:
        """A pause, or a wait for a busy server, is not the episode's doing."""
        with ExitStack() as holds:
            for deadline in self.deadlines:
                holds.enter_context(deadline.held())
            yield
