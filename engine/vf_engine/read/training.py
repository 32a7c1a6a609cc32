"""What a trainer keeps beside its episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vf_engine.jsonio import Json


@dataclass(slots=True)
class StepSums:
    """Of one env's training episodes in one step."""

    episodes: int = 0
    failed: int = 0
    truncated: int = 0
    scored: int = 0
    reward: float = 0.0


@dataclass
class TrainerFiles:
    """Each method fills something in, with a yield at each moment to pause at. A run that no
    trainer wrote has none of it."""

    metrics: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    """By name, and then by step."""
    sketch: Mapping[tuple[str, int], StepSums] = field(default_factory=dict)
    """By env and step. It is rough, but comes long before the episodes of a large run."""

    def read_metrics(self) -> Iterator[None]:
        """Those that are new."""
        yield from ()

    def read_sketch(self) -> Iterator[None]:
        yield from ()

    def read_annotations(self, trace_ids: Sequence[str], found: list[Json]) -> Iterator[None]:
        """In full, with their token arrays."""
        yield from ()

    def metrics_stamp(self) -> object:
        """It changes when there are new ones."""
        return None
