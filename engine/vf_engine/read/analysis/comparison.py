"""Compares two runs task by task."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from vf_engine.jsonio import dotted
from vf_engine.read.analysis.field_types import ReadNumber
from vf_engine.read.analysis.groups import Group
from vf_engine.read.analysis.intervals import Interval, difference_interval
from vf_engine.read.analysis.numbers import difference, mean
from vf_engine.read.analysis.pairing import Basis, Pairing
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.task_content import Side
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row

Settings = dict[str, list[object]]
"""For each setting that isn't the same in all the runs, its value in each."""
_NOT_A_SETTING = re.compile(
    r"(run|avg_\w+|usage|pass_\w+|tools|output_dir|rich|verbose|date|time|time_ms|created|run_id"
    r"|name|cost|path_to_save|push)(\.|$)"
)


def values_of(rows: Sequence[Row], metric: ReadNumber) -> list[float]:
    """Of the episodes that succeeded."""
    return [value for row in rows if row.standing == "ok" and (value := metric(row)) is not None]


@dataclass(eq=False, slots=True)
class Pair:
    """One task in both runs, with its mean value in each."""

    a: Group
    b: Group
    value_a: float
    value_b: float
    basis: Basis
    delta: float


class Change(Struct, frozen=True, gc=False):
    task_a: int
    task_b: int
    a: float
    b: float
    paired_by: Basis


class PairedFigures(Struct, frozen=True):
    paired: int
    paired_by: dict[Basis, int]
    reward_a: float | None
    reward_b: float | None
    """The mean over the paired tasks, of whichever metric is compared."""
    whole_run_a: float | None
    whole_run_b: float | None
    failed_a: int
    failed_b: int
    delta: float | None
    across_steps: bool
    """Several training steps are averaged."""
    interval: Interval | None
    improved: int
    regressed: int
    unscored: int
    """Tasks that both runs have, but with no value in one."""
    only_a: int
    only_b: int
    settings: Settings
    changed: list[Change]


def compare_two(
    sides: Sequence[Side], metrics: Sequence[ReadNumber], *, is_score: bool
) -> Steps[tuple[PairedFigures, list[Pair]]]:
    """The pairs are regressions and then improvements, the largest first."""
    (side_a, side_b), (metric_a, metric_b) = sides, metrics
    pairing = Pairing(side_a, side_b)
    yield from pairing.steps()
    pairs: list[Pair] = []
    values: list[float] = []
    for a, b, basis in pairing.matches:
        in_a, in_b = values_of(a.group.rows, metric_a), values_of(b.group.rows, metric_b)
        value_a, value_b = mean(in_a), mean(in_b)
        if value_a is not None and value_b is not None:
            pairs.append(
                Pair(a.group, b.group, value_a, value_b, basis, difference(value_b, value_a))
            )
            values += in_a + in_b
        yield
    pairs.sort(key=lambda pair: (pair.delta >= 0, -abs(pair.delta), pair.a.rows[0].task))
    yield
    deltas = [pair.delta for pair in pairs]
    delta, interval = mean(deltas), difference_interval(deltas, values, is_score=is_score)
    yield
    whole_run_a = mean(values_of(side_a.rows, metric_a))
    yield
    whole_run_b = mean(values_of(side_b.rows, metric_b))
    yield
    changed = [
        Change(pair.a.rows[0].task, pair.b.rows[0].task, pair.value_a, pair.value_b, pair.basis)
        for pair, moved in zip(pairs, deltas, strict=True)
        if moved
    ]
    yield
    has_steps = any(side.reader.store.has_steps for side in sides)
    rows = (row for pair in pairs for row in pair.a.rows + pair.b.rows) if has_steps else ()
    steps = {row.cohort.step for row in rows if row.cohort}
    yield
    figures = PairedFigures(
        paired=len(pairs),
        paired_by=dict(Counter(pair.basis for pair in pairs)),
        reward_a=mean([pair.value_a for pair in pairs]),
        reward_b=mean([pair.value_b for pair in pairs]),
        whole_run_a=whole_run_a,
        whole_run_b=whole_run_b,
        failed_a=side_a.failed,
        failed_b=side_b.failed,
        # Adding 0.0 turns -0.0 into 0.0.
        delta=None if delta is None else round(delta, 12) + 0.0,
        across_steps=len(steps) > 1,
        interval=interval,
        improved=sum([each > 0 for each in deltas]),
        regressed=sum([each < 0 for each in deltas]),
        unscored=len(pairing.matches) - len(pairs),
        only_a=len(side_a.tasks) - len(pairing.matches),
        only_b=len(side_b.tasks) - len(pairing.matches),
        settings=varying_settings([side_a.reader, side_b.reader]),
        changed=changed,
    )
    return figures, pairs


def varying_settings(readers: Sequence[RunReader]) -> Settings:
    configs = [
        {"env": r.store.started.env, "model": r.store.started.models, **dotted(r.settings())}
        for r in readers
    ]
    # Where a run didn't record its code, no file is known to differ.
    if all(reader.store.started.sources for reader in readers):
        for config, reader in zip(configs, readers, strict=True):
            config |= {f"code of {f.name}": f.digest[:8] for f in reader.store.started.sources}
    keys = dict.fromkeys(key for config in configs for key in config)
    columns = {key: [config.get(key) for config in configs] for key in keys}
    # Those that every run has come first.
    return {
        key: values
        for key, values in sorted(columns.items(), key=lambda column: None in column[1])
        if not _NOT_A_SETTING.match(key) and any(value != values[0] for value in values)
    }
