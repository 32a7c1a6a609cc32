"""What a run hands to whatever plays an episode, and what it gets back."""

from typing import Protocol

from msgspec import Struct

from vf_engine.events.records import DerivedEpisode, Error, Tally
from vf_engine.events.types import EpisodeFinished
from vf_engine.jsonio import Json


class ParentEpisode(Struct):
    """What an episode of a replay, a rescore or a fork is made from."""

    origin: DerivedEpisode
    format: int
    lines: list[bytes]
    """Of the parent's journal."""
    row: Json | None
    """Of its `traces.jsonl`, for a rescore."""


class Job(Struct):
    number: int
    id: str
    task: int
    rollout: int
    spent: Tally
    """What the episode has used in its earlier plays."""
    plays: int
    parent: ParentEpisode | None = None
    own_lines: list[bytes] | None = None
    """Its own so far, where it was cut off and is to go on from its recorded calls."""


class Played(Struct):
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
