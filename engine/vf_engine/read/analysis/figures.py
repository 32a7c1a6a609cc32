"""The figures of a run's overview. A `filter` finds the episodes that its figure stands for."""

from typing import Literal

from msgspec import Struct, field

from vf_engine.read.analysis.groups import Verdict
from vf_engine.read.analysis.intervals import Interval


class RewardFigures(Struct, frozen=True):
    mean: float | None
    scored: int
    tasks: int
    """Those with a scored episode."""
    all_tasks: int
    failed: int
    mean_with_failed: float | None
    interval: Interval | None


class PassRates(Struct, frozen=True):
    """The chances that any, and that all, of k rollouts pass. Where some group has under k
    rewards, only their ranges are known."""

    k: int
    pass_any: float | None = field(name="pass")
    pass_all: float | None
    pass_range: Interval
    pass_all_range: Interval
    groups: int
    """Those with at least k rewards."""
    all_groups: int


class Bin(Struct, frozen=True):
    low: float
    high: float
    count: int
    filter: str


class Point(Struct, frozen=True):
    """The mean reward over a stretch of seconds or of steps."""

    low: int | float
    high: int | float
    mean: float
    scored: int
    filter: str


class Series(Struct, frozen=True, kw_only=True, omit_defaults=True):
    axis: Literal["seconds", "step"]
    env: str | None = None
    kind: str | None = None
    points: list[Point]


class MeasureFigures(Struct, frozen=True):
    """A reward part, metric or phase, over the traces that have it."""

    kind: Literal["reward", "metric", "phase"]
    agent: str
    name: str
    mean: float
    min: float
    max: float
    count: int
    field: str


class Count(Struct, frozen=True, omit_defaults=True):
    name: str
    count: int | None
    """None if the run's format doesn't record it."""
    filter: str
    inferred: int | None = None
    example: str | None = None
    """Of one of the commonest causes, its first error in a line."""


class StopFigures(Struct, frozen=True):
    name: str
    count: int
    """Of final traces."""
    filter: str
    scored: int
    reward: float | None
    """Of the episodes that have this stop."""


class ToolTotals(Struct, frozen=True):
    name: str
    episodes: int
    calls: int
    errors: int
    errors_inferred: bool
    """They were read from the words of its results."""
    seconds: float | None
    """Of all its calls, where the format times them."""
    reward: float | None
    """Of the episodes that called it."""
    filter: str


class Spend(Struct, frozen=True):
    input_tokens: int | None
    output_tokens: int | None
    episodes_with_tokens: int
    episodes_with_cost: int
    estimated: bool
    cost: float | None
    wasted_tokens: int | None
    wasted_cost: float | None


class Percentiles(Struct, frozen=True):
    p50: float
    p90: float
    p99: float
    max: float
    count: int
    bins: list[Bin]
    """How the episodes are spread. Empty for a figure of calls."""


class Overview(Struct, frozen=True):
    unfinished: int
    """Episodes that no other figure counts."""
    groups: dict[Verdict, int]
    pass_at_k: list[PassRates]
    reward: RewardFigures
    histogram: list[Bin]
    over_time: list[Series]
    measures: list[MeasureFigures]
    outcomes: list[Count]
    """The first counts all the finished episodes."""
    stops: list[StopFigures]
    tools: list[ToolTotals]
    causes: list[Count]
    errors: list[Count]
    spend: Spend
    ttft: Percentiles | None
    latency: Percentiles | None
    time: Percentiles | None
    turns: Percentiles | None
    tokens: Percentiles | None
