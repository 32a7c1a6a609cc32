"""Runs held against each other, task by task."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from vf_engine.jsonio import Json, dotted
from vf_engine.read.analysis.fields import Field
from vf_engine.read.analysis.groups import Group
from vf_engine.read.analysis.intervals import Interval, difference_interval
from vf_engine.read.analysis.numbers import difference, mean
from vf_engine.read.analysis.pairing import Basis, Pairing
from vf_engine.read.analysis.task_content import Side
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row

_NOT_A_SETTING = re.compile(
    r"(run|avg_\w+|usage|pass_\w+|tools|output_dir|rich|verbose|date|time|time_ms|created|run_id"
    r"|name|cost|path_to_save|push)(\.|$)"
)


def values_of(rows: Sequence[Row], metric: Field) -> list[float]:
    """Of the episodes that succeeded."""
    return [value for row in rows if row.standing == "ok" and (value := metric(row)) is not None]


@dataclass(eq=False, slots=True)
class Pair:
    a: Group
    b: Group
    value_a: float
    value_b: float
    basis: Basis

    @property
    def delta(self) -> float:
        return difference(self.value_b, self.value_a)


class Comparison:
    def __init__(self, a: Side, b: Side) -> None:
        self.a, self.b = a, b
        self.pairs: list[Pair] = []
        """Regressions and then improvements, the largest first."""
        self.unscored = self.only_a = self.only_b = 0
        self.interval: Interval | None = None
        self._whole_runs: list[float | None] = [None, None]

    def steps(self, metric_a: Field, metric_b: Field, *, is_score: bool) -> Iterator[None]:
        pairing = Pairing(self.a, self.b)
        yield from pairing.steps()
        values: list[float] = []
        for a, b, basis in pairing.matches:
            in_a, in_b = values_of(a.group.rows, metric_a), values_of(b.group.rows, metric_b)
            value_a, value_b = mean(in_a), mean(in_b)
            if value_a is None or value_b is None:
                self.unscored += 1
            else:
                self.pairs.append(Pair(a.group, b.group, value_a, value_b, basis))
                values += in_a + in_b
            yield
        self.only_a = len(self.a.tasks) - len(pairing.matches)
        self.only_b = len(self.b.tasks) - len(pairing.matches)
        self.pairs.sort(key=lambda p: (p.delta >= 0, -abs(p.delta), p.a.rows[0].task))
        yield
        deltas = [pair.delta for pair in self.pairs]
        self.interval = difference_interval(deltas, values, is_score=is_score)
        yield
        self._whole_runs = [
            mean(values_of(self.a.rows, metric_a)),
            mean(values_of(self.b.rows, metric_b)),
        ]

    def report(self) -> Json:
        deltas = [pair.delta for pair in self.pairs]
        rows = (row for pair in self.pairs for row in (*pair.a.rows, *pair.b.rows))
        delta = mean(deltas)
        return {
            "paired": len(self.pairs),
            "paired_by": dict(Counter(pair.basis for pair in self.pairs)),
            "reward_a": mean([pair.value_a for pair in self.pairs]),
            "reward_b": mean([pair.value_b for pair in self.pairs]),
            "whole_run_a": self._whole_runs[0],
            "whole_run_b": self._whole_runs[1],
            "failed_a": sum([row.standing == "failed" for row in self.a.rows]),
            "failed_b": sum([row.standing == "failed" for row in self.b.rows]),
            # Adding 0.0 turns -0.0 into 0.0.
            "delta": None if delta is None else round(delta, 12) + 0.0,
            "across_steps": len({row.cohort.step for row in rows if row.cohort}) > 1,
            "interval": self.interval,
            "improved": sum([delta > 0 for delta in deltas]),
            "regressed": sum([delta < 0 for delta in deltas]),
            "unscored": self.unscored,
            "only_a": self.only_a,
            "only_b": self.only_b,
            "settings": varying_settings([self.a.reader, self.b.reader]),
        }


def varying_settings(readers: Sequence[RunReader]) -> dict[str, list[Any]]:
    """For each setting that isn't the same in all, its value in each run."""
    configs = [
        {"env": r.store.started.env, "model": r.store.started.models, **dotted(r.settings())}
        for r in readers
    ]
    keys = dict.fromkeys(key for config in configs for key in config)
    columns = {key: [config.get(key) for config in configs] for key in keys}
    # Those that every run has come first.
    return {
        key: values
        for key, values in sorted(columns.items(), key=lambda column: None in column[1])
        if not _NOT_A_SETTING.match(key) and any(value != values[0] for value in values)
    }
