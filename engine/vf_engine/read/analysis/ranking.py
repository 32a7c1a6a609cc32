"""Ranks many runs by their means, as far as those can be compared."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from vf_engine.read.analysis.comparison import Settings, values_of, varying_settings
from vf_engine.read.analysis.field_types import ReadNumber
from vf_engine.read.analysis.groups import groups_of
from vf_engine.read.analysis.intervals import Interval, mean_interval
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.pairing import Pairing
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.task_content import Side

_ENOUGH = 0.9
"""Of the fullest run's tasks, and of the share of its episodes that have a value."""


class RankedRun(Struct, frozen=True, kw_only=True):
    run: str
    rank: int | None = None
    unranked: str | None = None
    """Why it has no rank."""
    mean: float | None
    interval: Interval | None
    count: int
    tasks: int
    """The episodes, and the tasks, that have a value."""
    failed: int


class RankedRuns(Struct, frozen=True):
    runs: list[RankedRun]
    """In the order that they were given."""
    settings: Settings


class _Candidate:
    def __init__(self, side: Side, metric: ReadNumber, *, is_score: bool) -> None:
        self.side, self.metric = side, metric
        groups = groups_of(side.rows, across_steps=True)
        tasks = [values for group in groups if (values := values_of(group.rows, metric))]
        values = [value for task in tasks for value in task]
        self.figures = RankedRun(
            run=str(side.reader.path),
            mean=mean(values),
            interval=mean_interval(tasks, is_score=is_score),
            count=len(values),
            tasks=len(tasks),
            failed=side.failed,
        )
        self.finished = sum([row.is_finished for row in side.rows])
        self.share_with_value = len(values) / max(1, self.finished)
        self.fullness = len(tasks) * self.share_with_value


def rank_runs(
    sides: Sequence[Side], metrics: Sequence[ReadNumber], *, is_score: bool
) -> Steps[tuple[RankedRuns, list[int]]]:
    """Only runs that measured much the same tasks as the fullest one get a rank. Also gives the
    order to list them in: the ranked, highest first; then the others, fullest first."""
    candidates = []
    for side, metric in zip(sides, metrics, strict=True):
        candidates.append(_Candidate(side, metric, is_score=is_score))
        yield
    fullest = max(candidates, key=lambda candidate: candidate.fullness)
    runs = []
    for candidate in candidates:
        reason = yield from _why_unranked(candidate, fullest)
        runs.append(replace(candidate.figures, unranked=reason))
    means = sorted((run.mean or 0.0 for run in runs if not run.unranked), reverse=True)
    for index, run in enumerate(runs):
        if not run.unranked and len(means) == 1:
            runs[index] = replace(run, unranked="no other run can be compared with it")
        elif not run.unranked:
            runs[index] = replace(run, rank=means.index(run.mean or 0.0) + 1)

    def place(index: int) -> tuple[bool, float, float]:
        run = runs[index]
        return run.rank is None, run.rank or -candidates[index].fullness, -(run.mean or 0.0)

    settings = varying_settings([side.reader for side in sides])
    return RankedRuns(runs, settings), sorted(range(len(runs)), key=place)


def _why_unranked(run: _Candidate, fullest: _Candidate) -> Steps[str | None]:
    if run.figures.mean is None:
        return "no episode has a value"
    if run.share_with_value < _ENOUGH * fullest.share_with_value:
        return f"only {run.figures.count:,} of {run.finished:,} episodes have a value"
    if run is fullest:
        return None
    pairing = Pairing(run.side, fullest.side)
    yield from pairing.steps()
    shared = sum(
        bool(values_of(a.group.rows, run.metric) and values_of(b.group.rows, fullest.metric))
        for a, b, _ in pairing.matches
    )
    own, most = run.figures.tasks, fullest.figures.tasks
    if shared >= _ENOUGH * max(own, most):
        return None
    name = fullest.side.reader.store.started.name
    return f"its tasks ({own:,}) and those of {name} ({most:,}) have {shared:,} in common"
