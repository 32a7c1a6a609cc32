"""What a run hands to whatever plays an episode, and what it gets back."""

from typing import NamedTuple, Protocol

from vf_engine.events.records import DerivedEpisode, Error, Tally
from vf_engine.events.types import EpisodeFinished


class Job(NamedTuple):
    number: int
    id: str
    task: int
    rollout: int
    spent: Tally
    plays: int
    """What the episode used in the times that it has run before."""
    origin: DerivedEpisode | None = None
    parent_lines: list[bytes] | None = None
    """In a run that is made from another, the journal's lines of the parent's episode."""
    own_lines: list[bytes] | None = None
    """Its own so far, where it was cut off and is to go on from its recorded calls."""


class Played(NamedTuple):
    finished: EpisodeFinished
    row: bytes
    """Its line of `traces.jsonl`."""
    has_traces: bool


class Outcomes(Protocol):
    """Each job ends in one of these."""

    def played(self, played: Played) -> None: ...

    def lost(self, number: int, cause: Error, *, is_to_blame: bool = False) -> None:
        """It was cut off. Unless that was its own doing, it may be played again."""

    def broke(self, number: int, why: str) -> None:
        """It could not be recorded, which is a fault of ours."""
