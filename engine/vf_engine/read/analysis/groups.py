"""Groups: the rollouts of one task, and how their rewards differ."""

from collections.abc import Hashable, Iterable, Sequence
from math import fsum, sqrt
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from vf_engine.read.analysis.numbers import PASS_MARK, difference, mean
from vf_engine.read.analysis.results import Steps
from vf_engine.read.store.rows import Row

Verdict = Literal["all-pass", "all-fail", "mixed", "single"]
VERDICTS: tuple[Verdict, ...] = ("all-fail", "all-pass", "mixed", "single")
_ROUNDING = 1e-9
_ROWS_A_STEP = 20_000


class Group(Struct, eq=False, gc=False):
    rows: list[Row]
    rewards: list[float]
    """Of those that succeeded and were scored."""
    verdict: Verdict = "single"
    """With no variance, a group gives training no gradient."""

    @property
    def mean(self) -> float | None:
        return mean(self.rewards)

    @property
    def spread(self) -> float | None:
        """The standard deviation of the group itself."""
        if (size := len(self.rewards)) < 2:
            return None
        centre = fsum(self.rewards) / size
        gaps = [difference(each, centre) for each in self.rewards]
        return sqrt(fsum([gap * gap for gap in gaps]) / size)

    def advantage(self, row: Row) -> float | None:
        """Its reward less the group's mean."""
        centre = self.mean
        return None if row.score is None or centre is None else difference(row.score, centre)

    def extremes(self) -> list[Row]:
        """The best rollout, the worst, and then the others."""
        started = [row for row in self.rows if row.status != "queued"]
        ranked = sorted(started, key=lambda row: (row.score is None, -(row.score or 0)))
        if worst := [row for row in ranked[1:] if row.score is not None][-1:]:
            return [ranked[0], *worst, *(row for row in ranked[1:] if row is not worst[0])]
        return ranked


def groups_of(rows: Iterable[Row], *, across_steps: bool = False) -> list[Group]:
    """A training run may take up a task many times. Each is a group, unless `across_steps`."""
    groups: dict[Hashable, Group] = {}
    _add_to_groups(rows, groups, across_steps)
    return list(groups.values())


def grouping(rows: Sequence[Row], *, across_steps: bool = False) -> Steps[list[Group]]:
    """As `groups_of`, for a screen to pause."""
    groups: dict[Hashable, Group] = {}
    for start in range(0, len(rows), _ROWS_A_STEP):
        _add_to_groups(rows[start : start + _ROWS_A_STEP], groups, across_steps)
        yield
    return list(groups.values())


def _add_to_groups(rows: Iterable[Row], groups: dict[Hashable, Group], across_steps: bool) -> None:
    for row in rows:
        key: Hashable = row.task
        if row.cohort and across_steps:
            key = row.task, row.cohort.env, row.cohort.kind
        elif row.cohort:
            key = row.group or (row.task, row.cohort)
        reward = row.score
        if (group := groups.get(key)) is None:
            groups[key] = Group([row], [] if reward is None else [reward])
            continue
        group.rows.append(row)
        if reward is not None:
            if group.rewards and group.verdict != "mixed":
                flat: Verdict = "all-pass" if reward >= PASS_MARK else "all-fail"
                group.verdict = "mixed" if abs(reward - group.rewards[0]) > _ROUNDING else flat
            group.rewards.append(reward)


def groups_holding(rows: Sequence[Row], chosen: Sequence[Row]) -> list[Group]:
    """The started groups that have a chosen row. Each is still judged on all its rollouts."""
    groups = groups_of([row for row in rows if row.status != "queued"])
    if len(chosen) == len(rows):
        return groups
    wanted = set(chosen)
    return [group for group in groups if not wanted.isdisjoint(group.rows)]


class RolloutResult(Struct, frozen=True, gc=False):
    id: str
    reward: float | None
    advantage: float | None


class GroupResult(Struct, frozen=True, kw_only=True):
    """A group's figures. Only that of a training run has an env, a kind and a step."""

    task: int
    env: str | UnsetType = UNSET
    kind: str | UnsetType = UNSET
    step: int | UnsetType | None = UNSET
    verdict: Verdict
    mean: float | None
    spread: float | None
    episodes: list[RolloutResult]


def group_result(group: Group) -> GroupResult:
    first = group.rows[0]
    return GroupResult(
        task=first.task,
        **(first.cohort._asdict() if first.cohort else {}),
        verdict=group.verdict,
        mean=group.mean,
        spread=group.spread,
        episodes=[RolloutResult(row.id, row.score, group.advantage(row)) for row in group.rows],
    )
