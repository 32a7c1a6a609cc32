"""A large run that is replaced or deleted while other processes are reading it."""

import shutil
from pathlib import Path

import psutil
import pytest

from support.runs import Saved
from support.saved import v0_row, write
from vf_engine.read import disk_cache, parallel
from vf_engine.read.formats.journal import loading
from vf_engine.read.formats.opening import open_run
from vf_engine.read.formats.saved.first_pass import FirstPass


@pytest.fixture(autouse=True)
def every_run_is_large(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_BYTES", 1)
    monkeypatch.setattr(parallel, "PART_BYTES", 5000)
    monkeypatch.setattr(loading, "SKIM_BYTES", 0)
    monkeypatch.setattr(disk_cache, "SETTLED_SECONDS", 0)


def test_a_file_that_is_written_anew_and_larger_is_not_taken_to_have_grown(monkeypatch):
    file = write("run/results.jsonl", *(v0_row(task, 0.25) for task in range(60)))
    Saved("run")
    start = FirstPass.start

    def start_and_rewrite(self, files):
        yield from start(self, files)
        monkeypatch.setattr(FirstPass, "start", start)
        write(file, *(v0_row(task, 0.75) for task in range(90)))

    monkeypatch.setattr(FirstPass, "start", start_and_rewrite)
    run = Saved("run")
    run.reader.catch_up()
    assert [row.reward for row in run.store.rows] == [0.75] * 90


def test_a_journal_that_is_deleted_half_read_leaves_no_process():
    shutil.copytree(Path(__file__).parents[1] / "formats/2", "run")
    reader = open_run("run")
    while not psutil.Process().children():
        reader.catch_up(0)
    shutil.rmtree("run")
    reader.catch_up()
    assert not psutil.Process().children()
