"""Steering a tap, which can hold a program's calls but not play its episodes."""

from collections.abc import Callable

from vf_engine.events import live
from vf_engine.events.bus import Bus
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.steering import Steering


class TapSteering(Steering):
    _AFTER_A_BUDGET = "the tap passed on no more calls"

    def __init__(
        self, bus: Bus, pause: Pause, budget: Budget, stop: Callable[[str, bool], None]
    ) -> None:
        super().__init__(bus, pause, budget, stop)
        self.is_stopping = False

    @property
    def _is_stopping(self) -> bool:
        return self.is_stopping

    @property
    def _is_quiet(self) -> bool:
        return not self._bus.streaming

    async def _obey_about_episodes(self, command: live.Command) -> live.Answer:
        return live.Answer(
            False, "the tapped program plays its own episodes; a tap can pause, resume and stop"
        )
