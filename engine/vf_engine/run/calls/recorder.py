"""What an episode, and each of its traces, reports its events through."""

from collections.abc import Callable
from functools import partial
from itertools import count
from math import inf
from time import time

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.records import Error, Tally, TraceScores
from vf_engine.events.types import NUMBERS_PER_PLAY
from vf_engine.jsonio import Json
from vf_engine.run.calls.deadline import Clock, Deadline
from vf_engine.run.calls.recording import Recording
from vf_engine.run.calls.seeds import FORK_STEP
from vf_engine.run.calls.services import EpisodeServices


class EpisodeRecorder:
    def __init__(
        self, services: EpisodeServices, episode: int, *, rollout: int, spent: Tally, plays: int
    ) -> None:
        """`spent` is what the episode used in the `plays` times that it has run before."""
        self.services = services
        self.redactor = services.redactor
        self.episode = episode
        self.rollout = rollout
        """Which of its task's rollouts the episode is, from 0."""
        self.tally = replace(spent)
        self.recording: Recording | None = None
        """What answers its requests before any endpoint does."""
        self.earlier_scores: list[TraceScores] = []
        """Of the episode that it is made from."""
        first = (plays + spent.lost_attempts) * NUMBERS_PER_PLAY
        self.request_numbers = count(first)
        self.message_numbers = count(first)
        self._trace_numbers = count(first)
        self.clock = Clock(partial(services.timekeeper.time, episode))
        """Its timeouts go by it. A pause, or a wait for a busy server or a person, holds it."""
        self._deadlines: set[Deadline] = set()
        self.is_in_attempt = False
        self.is_cut_off = False
        """Nothing more of it is recorded."""
        self.before_attempt_ends: list[Callable[[], None]] = []

    def emit(self, event: ev.Event) -> None:
        if self.is_cut_off:
            return
        if type(event) is ev.AttemptFinished:
            self.is_in_attempt = False
            while self.before_attempt_ends:
                self.before_attempt_ends.pop()()
        elif type(event) is ev.AttemptStarted:
            self.is_in_attempt = True
        ev.count(self.tally, event)
        self.services.events.publish(event)

    @property
    def divergence(self) -> Error | None:
        """Why the episode must fail, whatever its env made of the request that was refused."""
        return self.recording.failure if self.recording else None

    @property
    def missed_fork(self) -> Error | None:
        """For an attempt that would otherwise be the episode's result."""
        return self.recording.missed_fork if self.recording else None

    @property
    def first_seed(self) -> int:
        """What is added to each agent's seed. A fork's are new, or it might repeat its parent."""
        is_fork = self.recording is not None and self.recording.fork is not None
        return self.rollout + FORK_STEP if is_fork else self.rollout

    def start_attempt(self, task: Json, key: str) -> None:
        self.emit(
            ev.AttemptStarted(*self.stamp(), task, key, self.earlier_scores, self.services.worker)
        )

    def learn_secrets(self, secrets: list[str]) -> None:
        self.services.events.hide(secrets)

    def stamp(self) -> tuple[int, float]:
        """The first fields of each of the episode's events."""
        return self.episode, time()

    def new_trace(self) -> "TraceRecorder":
        return TraceRecorder(self, next(self._trace_numbers))

    def deadline(self, seconds: float | None) -> Deadline:
        return Deadline(seconds, self.clock, self._note_deadline)

    def _note_deadline(self, deadline: Deadline, is_running: bool) -> None:
        if is_running:
            self._deadlines.add(deadline)
        else:
            self._deadlines.discard(deadline)
        self.services.timekeeper.deadlines_changed(self.episode)

    @property
    def time_left(self) -> float:
        """Until its first timeout. Infinite where none is running."""
        return min([deadline.left or 0.0 for deadline in self._deadlines], default=inf)


class TraceRecorder:
    def __init__(self, episode: EpisodeRecorder, number: int) -> None:
        self.episode = episode
        self.number = number
        self.emit = episode.emit
        self.redactor = episode.redactor

    def stamp(self) -> tuple[int, float, int]:
        """The first fields of each of the trace's events."""
        return self.episode.episode, time(), self.number

    def phase(self, phase: ev.Phase, thread: int = 0) -> None:
        self.emit(ev.PhaseStarted(*self.stamp(), phase, thread))
