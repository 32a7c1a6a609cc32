"""The mark that says how an episode went. Each has its own shape, so none needs its colour."""

from weakref import WeakKeyDictionary

from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.totals import Totals
from vf_tui.render.lines import Span

FULL: Span = ("✓", "ok")
PARTIAL: Span = ("◐", "warn")
ZERO: Span = ("○", "accent")
UNSCORED: Span = ("◇", "dim")
FAILED: Span = ("✗", "bad")
RUNNING: Span = ("●", "live")
QUEUED: Span = ("·", "faint")
CANCELLED: Span = ("⊘", "dim")
RETRYING: Span = ("↻", "warn")
WAITING: Span = ("?", "accent")
DIVERGED: Span = ("≠", "warn")
TRUNCATED: Span = ("✂", "warn")

MEANINGS: dict[Span, str] = {
    FULL: "full reward: 1 or more, or the run's best if that is 2 or more",
    PARTIAL: "partial reward",
    ZERO: "zero or negative reward",
    UNSCORED: "finished, and not scored",
    FAILED: "failed with an error",
    RUNNING: "running",
    QUEUED: "queued",
    CANCELLED: "cancelled",
    RETRYING: "retries, or waiting to retry",
    WAITING: "waiting for you to reply",
    DIVERGED: "diverged: it made a request that wasn't recorded",
    TRUNCATED: "truncated by a limit, and still scored",
}
_OF_STATUS = {"queued": QUEUED, "running": RUNNING, "failed": FAILED, "cancelled": CANCELLED}
_ROUNDING = 1e-9
_LARGER_SCALE = 2
"""Under it, what lies above 1 is taken for a bonus, such as for format or speed."""
_full_rewards: WeakKeyDictionary[RunStore, tuple[int, float]] = WeakKeyDictionary()
"""Each under the store's version. A run may have as many rewards as episodes."""


def full_given(best: float) -> float:
    """No format says what a full reward is, so it is 1 unless the best shows a larger scale."""
    return best if best >= _LARGER_SCALE * (1 - _ROUNDING) else 1.0


def full_of(totals: Totals) -> float:
    return full_given(max([r for r, times in totals.rewards.items() if times], default=1.0))


def full_reward(store: RunStore) -> float:
    known = _full_rewards.get(store)
    if known is None or known[0] != store.order_version:
        known = _full_rewards[store] = store.order_version, full_of(store.totals)
    return known[1]


def reward_mark(reward: float | None, full: float = 1.0) -> Span:
    if reward is None:
        return UNSCORED
    if reward <= _ROUNDING:
        return ZERO
    return FULL if reward >= full * (1 - _ROUNDING) else PARTIAL


def episode_mark(store: RunStore, row: Row) -> Span:
    if row.progress and row.progress.awaiting_a_person:
        return WAITING
    if row.stopped_at_a_difference:
        return DIVERGED
    if row.progress and (doing := row.progress.now) and doing.kind == "backoff":
        return RETRYING
    if row.status == "ok":
        return reward_mark(row.reward, full_reward(store))
    return _OF_STATUS[row.status]
