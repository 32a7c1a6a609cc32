"""The processes that play a run's episodes."""

from dataclasses import dataclass, field

from vf_engine.events import types as ev
from vf_engine.events.records import Frame


@dataclass
class Workers:
    started: dict[int, ev.WorkerStarted] = field(default_factory=dict)
    """By number, since the run last started or resumed."""
    ended: dict[int, ev.WorkerEnded] = field(default_factory=dict)
    blockers: dict[tuple[str, str], Frame] = field(default_factory=dict)
    """Functions that held up other episodes, by file and name."""

    def apply(self, event: ev.WorkerStarted | ev.WorkerEnded | ev.LoopBlocked) -> None:
        if isinstance(event, ev.WorkerStarted):
            self.started[event.worker] = event
        elif isinstance(event, ev.WorkerEnded):
            self.ended[event.worker] = event
        else:
            self.blockers.setdefault((event.place.file, event.place.function), event.place)

    def forget_processes(self) -> None:
        self.started.clear()
        self.ended.clear()
