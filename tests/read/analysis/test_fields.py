"""An entry in the registry is all that a field needs."""

import csv

from support.runs import Saved, command
from support.saved import training_episode, v1_episode, v1_trace, write
from vf_engine.read.analysis import fields, filters
from vf_engine.read.analysis.columns import Column, sorted_rows
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import MEASUREMENTS, Scope


def test_no_two_fields_share_a_name_or_a_column():
    names = [field.name for field in fields.REGISTRY]
    columns = [field.csv_column for field in fields.REGISTRY if field.csv_column]
    assert len(set(names)) == len(names)
    assert len(set(columns)) == len(columns)


def test_every_field_is_completed_sorted_and_exported_as_it_declares():
    write("rl/traces.jsonl", *(training_episode(task, 1, task) for task in range(3)))
    reader = Saved("rl").reader
    scope = Scope.of(reader)
    completed = {word.removesuffix(":") for word in filters.completions("", scope)}
    own = [field for field in fields.REGISTRY if not field.needs_parent]
    assert completed >= {field.name for field in own}
    sortable = fields.field_choices(scope, is_measured=False)
    assert {*fields.NUMBERS} - {*sortable} == {"idle", "context", "was", "change", "forked_at"}
    for name in sortable:
        assert len(sorted_rows(reader.store.rows, Column.named(name), scope, descending=True)) == 3
    titles = next(csv.reader(command("export", "rl", "--format", "csv").stdout.splitlines()))
    assert {*titles} >= {field.name for field in own if field.csv_column}


def test_a_metric_that_is_named_like_a_field_is_never_mistaken_for_it():
    metrics = {"Cost": 7, "failed": 1, "truncated": 3, "data.size": 4, "plain": 5}
    write("run/traces.jsonl", v1_episode(v1_trace(metrics=metrics)))
    scope = Scope.of(Saved("run").reader)
    finish(MEASUREMENTS.meet(scope))
    offered = [
        name for name in fields.measure_names(scope) if not name.endswith(("reward", "right"))
    ]
    values = {Column.named(name).reader(scope)(scope.store.rows[0]) for name in offered}
    assert values == {(value,) for value in metrics.values()}
    for found in ("metric.Cost>6", "failed>0", "truncated>2"):
        listed = command("ls", "run", "--json", "--where", found)
        assert (len(listed.stdout.splitlines()), listed.stderr) == (1, "")
    for words in (["ls", "--where", "cost>6"], ["summary", "--by", "cost"]):
        assert "this run's is metric.Cost" in command(*words, "run").stderr
