"""An entry in the registry is all that a field needs."""

import csv

from support.runs import Saved, command
from support.saved import training_episode, write
from vf_engine.read.analysis import fields, filters
from vf_engine.read.analysis.columns import Column, sorted_rows
from vf_engine.read.analysis.scope import Scope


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
