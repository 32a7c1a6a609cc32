"""Runs held against each other, task by task."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any

from vf_engine.analysis.fields import Field
from vf_engine.analysis.groups import Group, groups_of
from vf_engine.analysis.numbers import Interval, clustered_interval, mean
from vf_engine.jsonio import Json, dotted
from vf_engine.readers.base import RunReader
from vf_engine.readers.saved.messages import chat_message
from vf_engine.store.messages import images_of, text_of
from vf_engine.store.rows import Row
from vf_engine.store.task_data import own_fields

_NOT_CONTENT = ("idx", "task")
_FRAMING = ("system_prompt", "info")
_NOT_A_SETTING = re.compile(
    r"(run|avg_\w+|usage|pass_\w+|tools|output_dir|rich|verbose|date|time|time_ms|created|run_id"
    r"|name|cost|path_to_save|push)(\.|$)"
)


def _content(data: Json) -> tuple[int, int]:
    """A task's identity without its system prompt, which is often the change being tested, and
    with it. Its position, and the form that its prompt was saved in, never count."""
    fields = {key: v for key, v in own_fields(data).items() if key not in _NOT_CONTENT and v != ""}
    if isinstance(prompt := fields.get("prompt"), list):
        messages = [*map(chat_message, prompt)]
        said = [[text_of(m), *images_of(m)] for m in messages if m["role"] != "system"]
        fields["prompt"] = said[0][0] if len(said) == 1 == len(said[0]) else said
        fields["system_prompt"] = [text_of(m) for m in messages if m["role"] == "system"]
    if type(fields.get("answer")) in (int, float):
        fields["answer"] = str(fields["answer"])
    framing = _FRAMING if fields.get("answer") else _FRAMING[:1] if fields.get("prompt") else ()
    frame = [fields.pop(key, None) for key in framing]
    core = json.dumps(dotted(fields), sort_keys=True)
    return hash(core), hash((core, json.dumps(frame, sort_keys=True)))


class Side:
    """One run's tasks, by content."""

    def __init__(self, reader: RunReader, rows: Sequence[Row]) -> None:
        self.reader = reader
        self._rows = rows
        self.tasks: list[tuple[tuple[int, int], Group]] = []

    def steps(self) -> Iterator[None]:
        """The caller may pause after each."""
        finished = [row for row in self._rows if row.is_finished]
        groups = groups_of(finished, across_steps=True)
        yield
        found = self.reader.tasks([group.rows[0] for group in groups])
        for group, data in zip(groups, found, strict=True):
            if data:
                self.tasks.append((_content(data), group))
            yield
        self.tasks.sort(key=lambda task: task[1].rows[0].task)

    def keyed(self, ambiguous: set[int]) -> dict[Hashable, Group]:
        """Tasks that are alike in every way pair up in order."""
        keyed: dict[Hashable, Group] = {}
        seen: Counter[int] = Counter()
        for (core, whole), group in self.tasks:
            if core in ambiguous:
                seen[whole] += 1
            keyed[(whole, seen[whole]) if core in ambiguous else core] = group
        return keyed


def values_of(rows: Sequence[Row], metric: Field) -> list[float]:
    """Of the episodes that succeeded."""
    return [value for row in rows if row.status == "ok" and (value := metric(row)) is not None]


@dataclass(eq=False, slots=True)
class Pair:
    a: Group
    b: Group
    value_a: float
    value_b: float

    @property
    def delta(self) -> float:
        return 0.0 if isclose(self.value_a, self.value_b) else self.value_b - self.value_a


class Comparison:
    def __init__(self, a: Side, b: Side) -> None:
        self.a, self.b = a, b
        self.pairs: list[Pair] = []
        """Regressions and then improvements, the largest first."""
        self.unscored = self.only_a = self.only_b = 0
        self.interval: Interval | None = None

    def steps(self, metric_a: Field, metric_b: Field) -> Iterator[None]:
        cores = [Counter(core for (core, _), _ in side.tasks) for side in (self.a, self.b)]
        ambiguous = {core for counts in cores for core, times in counts.items() if times > 1}
        left = self.a.keyed(ambiguous)
        yield
        right = self.b.keyed(ambiguous)
        for key, group in left.items():
            if other := right.get(key):
                value_a = mean(values_of(group.rows, metric_a))
                value_b = mean(values_of(other.rows, metric_b))
                if value_a is None or value_b is None:
                    self.unscored += 1
                else:
                    self.pairs.append(Pair(group, other, value_a, value_b))
            yield
        shared = len(self.pairs) + self.unscored
        self.only_a, self.only_b = len(left) - shared, len(right) - shared
        self.pairs.sort(key=lambda pair: (pair.delta >= 0, -abs(pair.delta)))
        yield
        self.interval = clustered_interval([(pair.delta,) for pair in self.pairs])

    def report(self) -> Json:
        deltas = [pair.delta for pair in self.pairs]
        rows = (row for pair in self.pairs for row in (*pair.a.rows, *pair.b.rows))
        return {
            "paired": len(self.pairs),
            "reward_a": mean([pair.value_a for pair in self.pairs]),
            "reward_b": mean([pair.value_b for pair in self.pairs]),
            "delta": (delta := mean(deltas)) and round(delta, 12),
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


def standing(reader: RunReader, rows: Sequence[Row], metric: Field) -> Json:
    """One run's row in a table of many."""
    groups = groups_of(rows, across_steps=True)
    tasks = [values for g in groups if (values := values_of(g.rows, metric))]
    values = [value for task in tasks for value in task]
    return {
        "run": str(reader.path),
        "mean": mean(values),
        "interval": clustered_interval(tasks),
        "count": len(values),
        "failed": sum([row.status == "failed" for row in rows]),
    }
