"""Where an episode was lost or won, from the rewards of its forks at every turn.

A fork at turn N keeps the replies before N. So what the original's reply at N did to its chances
is the step from the forks at N to those at N + 1, or after the last turn to its own reward.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from vf_engine.errors import InputError
from vf_engine.events.records import Derivation, SourceFile
from vf_engine.events.sources import changed_files
from vf_engine.read.analysis.intervals import Interval, mean_interval
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.formats.opening import open_run
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

_ROUNDING = 1e-12


@dataclass(frozen=True)
class TurnReward:
    turn: int
    forks: int
    scored: int
    failed: int
    mean: float | None
    interval: Interval | None


@dataclass(frozen=True)
class Step:
    turn: int
    """The turn whose reply came between the two."""
    before: float
    after: float
    is_clear: bool | None
    """Whether the two intervals are apart. None where there are too few forks for one."""


@dataclass(frozen=True)
class TurnRewards:
    turns: list[TurnReward]
    original: float | None
    """The reward of the episode that was forked."""
    is_code_changed: bool
    """The original was scored by other code, so the step to its reward is left out."""
    largest_step: Step | None


def rewards_by_turn(store: RunStore) -> TurnRewards | None:
    """None unless the run holds forks at several turns."""
    derivation = store.started.derivation
    if derivation is None or derivation.kind != "fork":
        return None
    forks: dict[int, list[Row]] = defaultdict(list)
    original = None
    for row in store.rows:
        if (origin := row.origin) and origin.forked_at is not None:
            forks[origin.forked_at].append(row)
            original = origin.parent_reward if origin.parent_status == "ok" else None
    if len(forks) < 2:
        return None
    turns = [_turn_reward(turn, rows) for turn, rows in sorted(forks.items())]
    is_changed = bool(changed_files(_sources_of(derivation), store.started.sources))
    step = _largest_step(turns, None if is_changed else original)
    return TurnRewards(turns, original, is_changed, step)


def _sources_of(derivation: Derivation) -> list[SourceFile]:
    """The parent's, if it is still there. Only its first line is read."""
    try:
        started = open_run(derivation.parent).store.started
    except InputError:
        return []
    return started.sources if started.id == derivation.parent_id else []


def _turn_reward(turn: int, rows: list[Row]) -> TurnReward:
    scores = [score for row in rows if (score := row.score) is not None]
    failed = sum(row.standing == "failed" for row in rows)
    # From one turn on, forks are independent of each other, as tasks are.
    interval = mean_interval([[score] for score in scores])
    return TurnReward(turn, len(rows), len(scores), failed, mean(scores), interval)


def _largest_step(turns: list[TurnReward], original: float | None) -> Step | None:
    exactly = None if original is None else (original, original)
    ending = TurnReward(turns[-1].turn + 1, 1, 1, 0, original, exactly)
    steps = [
        Step(before.turn, before.mean, after.mean, _are_apart(before.interval, after.interval))
        for before, after in pairwise([*turns, ending])
        if before.mean is not None and after.mean is not None
        if abs(after.mean - before.mean) > _ROUNDING
    ]
    return max(steps, key=lambda step: abs(step.after - step.before), default=None)


def _are_apart(a: Interval | None, b: Interval | None) -> bool | None:
    return (a[1] < b[0] or b[1] < a[0]) if a and b else None
