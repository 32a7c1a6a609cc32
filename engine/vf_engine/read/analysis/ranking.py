"""Many runs in order of their means, as far as those can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vf_engine.jsonio import Json
from vf_engine.read.analysis.comparison import values_of
from vf_engine.read.analysis.fields import Field
from vf_engine.read.analysis.groups import groups_of
from vf_engine.read.analysis.intervals import Interval, mean_interval
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.pairing import Pairing
from vf_engine.read.analysis.task_content import Side

_ENOUGH = 0.9
"""Of the fullest run's tasks, and of the share of its episodes that have a value."""


@dataclass(eq=False)
class Standing:
    side: Side
    metric: Field
    mean: float | None
    interval: Interval | None
    count: int
    tasks: int
    finished: int
    rank: int | None = None
    unranked: str | None = None
    """Why it has no rank."""

    @property
    def share(self) -> float:
        """Of its finished episodes, those that have a value."""
        return self.count / max(1, self.finished)

    @property
    def fullness(self) -> float:
        return self.tasks * self.share

    def report(self) -> Json:
        return {
            "run": str(self.side.reader.path),
            "rank": self.rank,
            "unranked": self.unranked,
            "mean": self.mean,
            "interval": self.interval,
            "count": self.count,
            "tasks": self.tasks,
            "failed": sum([row.standing == "failed" for row in self.side.rows]),
        }


class Ranking:
    """Only runs that measured much the same tasks as the fullest one get a rank."""

    def __init__(self) -> None:
        self.standings: list[Standing] = []
        """In the order that the runs were given."""

    def steps(
        self, sides: Sequence[Side], metrics: Sequence[Field], *, is_score: bool
    ) -> Iterator[None]:
        """The caller may pause after each."""
        for side, metric in zip(sides, metrics, strict=True):
            self.standings.append(_standing(side, metric, is_score))
            yield
        fullest = max(self.standings, key=lambda each: each.fullness)
        for each in self.standings:
            if each.mean is None:
                each.unranked = "no episode has a value"
            elif each.share < _ENOUGH * fullest.share:
                each.unranked = f"only {each.count:,} of {each.finished:,} episodes have a value"
            elif each is not fullest:
                yield from _check_tasks(each, fullest)
        ranked = [each for each in self.standings if each.unranked is None]
        if len(ranked) == 1:
            ranked.pop().unranked = "no other run can be compared with it"
        means = sorted((each.mean or 0.0 for each in ranked), reverse=True)
        for each in ranked:
            each.rank = means.index(each.mean or 0.0) + 1

    @property
    def order(self) -> list[int]:
        """The ranked, highest first; then the others, fullest first."""

        def place(index: int) -> tuple[bool, float, float]:
            each = self.standings[index]
            return each.rank is None, each.rank or -each.fullness, -(each.mean or 0.0)

        return sorted(range(len(self.standings)), key=place)


def _standing(side: Side, metric: Field, is_score: bool) -> Standing:
    groups = groups_of(side.rows, across_steps=True)
    tasks = [values for group in groups if (values := values_of(group.rows, metric))]
    values = [value for task in tasks for value in task]
    return Standing(
        side,
        metric,
        mean=mean(values),
        interval=mean_interval(tasks, is_score=is_score),
        count=len(values),
        tasks=len(tasks),
        finished=sum([row.is_finished for row in side.rows]),
    )


def _check_tasks(run: Standing, fullest: Standing) -> Iterator[None]:
    pairing = Pairing(run.side, fullest.side)
    yield from pairing.steps()
    shared = sum(
        bool(values_of(a.group.rows, run.metric) and values_of(b.group.rows, fullest.metric))
        for a, b, _ in pairing.matches
    )
    if shared < _ENOUGH * max(run.tasks, fullest.tasks):
        name = fullest.side.reader.store.started.name
        run.unranked = (
            f"its tasks ({run.tasks:,}) and those of {name} ({fullest.tasks:,}) "
            f"have {shared:,} in common"
        )
