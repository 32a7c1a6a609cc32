"""What one episode's rollouts report through, and what they share with the whole run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import count

from vf_engine.events import types
from vf_engine.events.bus import Bus
from vf_engine.events.records import Tally
from vf_engine.runner.secrets import Scrubber
from vf_engine.runner.tools import BoundTool


@dataclass
class RunServices:
    bus: Bus
    scrubber: Scrubber
    call_retries: int
    shared_tools: list[BoundTool]
    """The taskset's own, which every rollout of its tasks gets."""
    admit: Callable[[], Awaitable[None]]
    """Awaited before each model call."""


class EpisodeRecorder:
    def __init__(self, run: RunServices, episode: int) -> None:
        self.run = run
        self.episode = episode
        self.tally = Tally()
        self.trace_numbers = count()
        self.request_numbers = count()
        self.message_numbers = count()

    def emit(self, event: types.Event) -> None:
        types.count(self.tally, event)
        self.run.bus.publish(event)
