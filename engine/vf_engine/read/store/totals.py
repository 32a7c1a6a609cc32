"""A run's figures, kept up as its episodes finish."""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import fsum

from vf_engine.events.records import DerivedEpisode
from vf_engine.read.store.rows import Row


@dataclass
class Changes:
    """How the finished episodes of a replay, a rescore or a fork differ from the parent's."""

    changed: int = 0
    diverged: int = 0
    parent_rewards: Counter[float] = field(default_factory=Counter)
    """Without those of episodes that stopped at a difference, which have no new reward."""

    def count(self, row: Row, origin: DerivedEpisode, times: int) -> None:
        self.changed += times * row.has_changed
        self.diverged += times * row.has_diverged
        is_scored = origin.parent_status == "ok" and not row.stopped_at_a_difference
        if is_scored and origin.parent_reward is not None:
            self.parent_rewards[origin.parent_reward] += times

    @property
    def parent_reward(self) -> float | None:
        return _mean(self.parent_rewards)


@dataclass
class Totals:
    episodes: int = 0
    """Those that finished, well or badly. A cancelled one did not finish."""
    failed: int = 0
    cancelled: int = 0
    truncated: int = 0
    retried: int = 0
    compacted: int = 0
    compactions: int = 0
    inferred_compactions: int = 0
    stops: Counter[str] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)
    """Episodes in which a server didn't do as it was asked, by what it did."""
    rewards: Counter[float] = field(default_factory=Counter)
    """Of the episodes that succeeded and were scored."""
    failed_rewards: Counter[float] = field(default_factory=Counter)
    changes: Changes = field(default_factory=Changes)

    def count(self, row: Row, times: int = 1) -> None:
        """With `times` -1, takes back a row that is about to change."""
        if not row.is_finished:
            if row.status == "cancelled":
                self.cancelled += times
            return
        self.episodes += times
        if row.origin:
            self.changes.count(row, row.origin, times)
        if row.truncated:
            self.truncated += times
        if (tally := row.tally).retries:
            self.retried += times
        if tally.compactions:
            self.compacted += times
            self.compactions += times * tally.compactions
            self.inferred_compactions += times * tally.inferred_compactions
        for stop in row.stops:
            self.stops[stop] += times
        for remark in tally.remarks:
            self.remarks[remark] += times
        if row.status == "failed":
            self.failed += times
            self.failed_rewards[row.reward or 0.0] += times
        elif row.reward is not None:
            self.rewards[row.reward] += times

    def copy(self) -> "Totals":
        """As it stands now, less what has been counted down to nothing."""
        counters = {name: +each for name, each in vars(self).items() if isinstance(each, Counter)}
        return replace(self, **counters)  # type: ignore[arg-type]

    @property
    def scored(self) -> int:
        return self.rewards.total()

    @property
    def reward(self) -> float | None:
        return _mean(self.rewards)

    @property
    def reward_with_failed(self) -> float | None:
        """Failed episodes count at their saved reward, else 0."""
        return _mean(self.rewards, self.failed_rewards)


def _mean(*counts: Counter[float]) -> float | None:
    size = sum(count.total() for count in counts)
    total = fsum(value * times for count in counts for value, times in count.items())
    return total / size if size else None
