"""A large Inspect log or Harbor job is read on every core, and then from the cache."""

import json
import os
from pathlib import Path

import psutil
import pytest

from support.other_logs import (
    inspect_header,
    inspect_sample,
    step,
    tool_step,
    trajectory,
    verl_row,
    write_json,
    write_trial,
)
from support.runs import Saved
from vf_engine.read import disk_cache, parallel
from vf_engine.read.formats.saved import first_pass
from vf_engine.read.formats.saved.records import raised

LATE_KEY = "sk-zyxwvutsrqponmlkjihgfedcba"


@pytest.fixture
def enlarge(monkeypatch):
    """Calling it makes every run count as large. It returns a list that each fork adds to."""
    made, fork = [], os.fork

    def enlarge():
        monkeypatch.setattr(parallel, "WORTH_BYTES", 1)
        monkeypatch.setattr(disk_cache, "SETTLED_SECONDS", 0)
        monkeypatch.setattr(os, "fork", lambda: (made.append(1), fork())[1])
        return made

    return enlarge


def inspect_log():
    samples = [inspect_sample(f"s{number}", "CI"[number % 2]) for number in range(120)]
    for sample in samples[:55]:
        sample["scores"] = {}
    for sample in samples[60:]:
        sample["scores"] = {"later": {"value": 0.25}} | sample["scores"]
    samples[70]["error"] = {"message": "RuntimeError('private words')"}
    samples[80]["epoch"] = "first"
    samples[90]["id"] = "s3"
    results = {"scores": [{"name": "match", "metrics": {"stderr": {"value": 0.125}}}]}
    return write_json("log.json", inspect_header(samples=samples, results=results))


def cut_inspect_log():
    path = inspect_log()
    path.write_bytes(path.read_bytes()[:-9000])
    return path


def harbor_job():
    folders = [
        write_trial("job", f"task{n // 2:02}__{n:07}", {"reward": n % 2}, model="mn"[n >= 40])
        for n in range(60)
    ]
    failure = {"exception_type": "APIError", "exception_message": "private words"}
    write_trial("job", "task15__0000030", None, exception_info=failure)
    (folders[31] / "result.json").write_text("{")
    write_json(folders[32] / "apart.json", trajectory())
    linked = tool_step(subagent_trajectory_ref=[{"trajectory_path": "../apart.json"}])
    write_json(folders[32] / "agent/trajectory.json", trajectory(step("user", "Go."), linked))
    result = json.loads((folders[33] / "result.json").read_text())
    result["config"]["agent"]["kwargs"]["api_key"] = LATE_KEY
    write_json(folders[33] / "result.json", result)
    return Path("job")


def answers(path):
    run = Saved(path)
    hidden = run.reader.redactor.error(LATE_KEY)
    return run.summary, run.reader.damage, run.store.caveat, hidden, run.episodes


@pytest.mark.parametrize("make", [inspect_log, harbor_job])
def test_forks_and_the_cache_give_the_answers_of_one_process(make, enlarge):
    expected = answers(path := make())
    forks = enlarge()
    assert answers(path) == expected and forks
    forks.clear()
    assert answers(path) == expected and not forks
    kept = b"".join(entry.read_bytes() for entry in disk_cache.folder().iterdir())
    assert not any(text in kept for text in (b"private", b"Question", b"Count", b"sk-"))
    assert not psutil.Process().children()


def test_a_large_log_that_is_cut_short_keeps_its_samples_and_says_so(enlarge):
    expected = answers(path := cut_inspect_log())
    assert expected[0]["episodes"] > 100 and "cut short" in str(expected[1])
    enlarge()
    assert answers(path) == answers(path) == expected


@pytest.mark.parametrize("name", ["task05__0000010/agent/trajectory.json", "*32/apart.json"])
def test_a_trajectory_that_changes_is_read_again(name, enlarge):
    job = harbor_job()
    enlarge()

    def turns():
        return sum(row.tally.turns for row in Saved(job).store.rows)

    before = turns()
    write_json(next(job.glob(name)), trajectory(*[step("agent", "More.")] * 5))
    assert turns() == before + 3


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("ModelError() -> Busy('a (b)')", "Busy('a (b)')"),
        ("ModelError('no') -> Busy() -> Timeout()", "'no' -> Busy() -> Timeout()"),
        ("ModelError('f() -> g(x)')", "'f() -> g(x)'"),
    ],
)
def test_a_chain_of_errors_is_split_after_the_first(saved, message):
    error = raised(saved)
    assert (error.type, error.message) == ("ModelError", message)


def test_a_tables_rows_come_from_the_cache_until_it_changes(enlarge, monkeypatch):
    def table(reward):
        rows = [verl_row(f"Sum {n // 2} " + "so " * 2000, score=reward) for n in range(60)]
        rows[7]["error"] = "private words"
        return write_json("rows.json", rows)

    expected = answers(path := table(0.25))
    enlarge()
    assert answers(path) == expected
    with monkeypatch.context() as patch:
        patch.delattr(first_pass, "batch_of")
        assert answers(path) == expected
    assert b"private" not in b"".join(each.read_bytes() for each in disk_cache.folder().iterdir())
    assert Saved(table(0.125)).summary["reward"] == 0.125
