"""Saved runs as files: damaged, renamed, growing, replaced, and laid out by prime-rl."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest

from support.recordings import Replay
from support.runs import Saved, command
from support.saved import (
    compress,
    delta_file,
    lines,
    training_episode,
    v0_row,
    v1_episode,
    v1_trace,
    write,
)
from vf_engine.read.catalog import Catalog
from vf_engine.read.formats.jsonl import files

TRACES = Path("run/monitors/file/traces")


def tasks(run):
    run.reader.catch_up()
    return [row.task for row in run.store.rows]


@pytest.mark.parametrize("make", [v0_row, lambda task: v1_episode(v1_trace(task))])
def test_one_bad_line_costs_only_itself(make):
    a, b, c, d = (lines(make(task)) for task in range(4))
    odd = b.replace(b"question", b"\\ud800 \xff").replace(b"{", b'{"x": NaN, ', 1)
    data = [b"\xef\xbb\xbf" + a, b"\r\n", b"{oops\n", odd.replace(b"\n", b"\r\n"), b"[1]\n", c]
    Path("renamed.txt").write_bytes(b"".join([*data, d[:40]]))
    done = command("summary", "renamed.txt", "--json")
    assert (json.loads(done.stdout)["episodes"], json.loads(done.stdout)["skipped_lines"]) == (3, 2)
    assert "line 3 of renamed.txt" in done.stderr and "line 5 of" in done.stderr
    assert "\\ud800" in json.dumps(Saved("renamed.txt").episodes[1]["task_data"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (b'{"prompt": "a task"}\n', "no conversation, traces or reward"),
        (b"[[1, 2]]\n", "holds lists"),
        (b'{"trace_id": "a", "info": {}}\n', "index or annotation"),
        ('{"reward": 1}\n'.encode("utf-16"), "UTF-16"),
        (b'{"reward": 1}\r{"reward": 0}\r', "CR alone"),
        (b"a,b\n1,2\n", "not JSON lines"),
        (b"\x89PNG\r\n\0\0", "binary"),
        (b'{"reward": 1, "a": ' + b"[" * 100_000 + b"\n", "nested more than 200"),
        (gzip.compress(lines(v0_row()), mtime=0)[:40], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_another_kind_of_file_is_named(content, cause):
    Path("results.jsonl").write_bytes(content)
    done = command("summary", ".")
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_an_empty_folder_and_a_folder_of_runs_are_named(tmp_path):
    assert "is an empty folder" in command("summary", ".").stderr
    write("a/results.jsonl", v0_row())
    assert "is not a run" in command("summary", ".").stderr


def test_a_record_past_a_limit_is_refused_alone(monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD_BYTES", 3 << 20)
    deep = v0_row(3, info=json.loads("[" * 300 + "]" * 300))
    long, allowed = v0_row(1, answer="x" * (4 << 20)), v0_row(2, answer="x" * (2 << 20))
    run = Saved(write("results.jsonl", v0_row(0), long, allowed, deep, v0_row(4)))
    assert tasks(run) == [0, 2, 3, 4]
    assert [(each.line, "limit" in each.why) for each in run.reader.damage] == [(2, True)]
    problems = [detail.problem for _, detail in run.reader.details(run.store.rows)]
    assert [bool(problem) for problem in problems] == [False, False, True, False]


def test_a_file_written_in_any_pieces_is_followed():
    rng, data = random.Random(0), lines(*(v0_row(task) for task in range(30)))
    path = write("run/results.jsonl")
    run = Saved("run")
    assert (tasks(run), run.store.status) == ([], "unknown")
    with path.open("ab", buffering=0) as file:
        while file.tell() < len(data):
            file.write(data[file.tell() : file.tell() + rng.choice([1, 1, 50, 400])])
            assert len(tasks(run)) == (data[: file.tell()] + b"\n").count(b"1.0}\n")
    assert (tasks(run), run.reader.damage, run.store.status) == ([*range(30)], [], "running")


@pytest.mark.parametrize("kept", [[0, 2, 5, 6, 7], [2], [0, 1, 3]])
@pytest.mark.parametrize("in_place", [True, False])
def test_a_resume_that_replaces_the_file_is_noticed(kept, in_place):
    path = write("run/traces.jsonl", *(v1_episode(v1_trace(task)) for task in range(3)))
    os.utime(path, (1, 1))
    run = Saved("run")
    old = run.store.rows[1]
    new = write(path if in_place else "new", *(v1_episode(v1_trace(task)) for task in kept))
    new.replace(path)
    assert (tasks(run), run.store.totals.episodes) == (kept, len(kept))
    assert "no longer" in next(run.reader.details([old]))[1].problem


def test_step_folders_by_env_step_and_kind():
    write("a/rollouts/step_10/train_rollouts.jsonl", v0_row(1, env_name="math"))
    write("a/rollouts/step_9/eval_rollouts_aime.jsonl", v0_row(2))
    Path("a/rollouts/step_9/rank_0.bin").write_bytes(b"\0")
    assert [row.cohort for row in Saved("a").store.rows] == [
        *(("aime", "eval", 9), ("math", "train", 10))
    ]
    for part in ("all", "effective"):
        write(f"b/rollouts/step_1/train/{part}/traces.jsonl", v1_episode(v1_trace()))
    for path in ("b", "b/rollouts", "b/rollouts/step_1"):
        assert [row.cohort for row in Saved(path).store.rows] == [("quiz", "train", 1)]


def test_chunks_are_read_once_as_they_are_sealed():
    first = write(TRACES / "stream/00000.jsonl", training_episode(0, 1, 1))
    run = Saved("run")
    write(first, *(training_episode(task, 0, 1) for task in (1, 2)), append=True)
    compress(first)
    write(TRACES / "stream/00001.jsonl", training_episode(3, 1, 2, "eval", "aime"))
    Path(TRACES / "stream/00001.jsonl.zst.tmp").write_bytes(b"half")
    assert tasks(run) == [0, 1, 2, 3] and run.store.started.env == "quiz, aime"
    assert run.episodes[2]["task_data"]["prompt"] == "question 2"
    assert (run.episodes[3]["kind"], run.episodes[3]["step"]) == ("eval", 2)
    assert tasks(Saved(f"{first}.zst")) == [0, 1, 2]


def test_a_rollout_in_flight_is_watched_until_it_lands():
    pending = write(TRACES / "live/pending/d-agent-4.json", {"id": "d-agent-4", "task": "4"})
    run = Saved("run")
    (row,) = run.store.rows
    episode, trace = run.reader.episode(row), v1_trace(4)
    path = delta_file(TRACES, trace)
    pending.unlink()
    assert tasks(run) == [4] and run.store.rows[0] is row
    assert (run.store.status, row.progress.now.kind) == ("running", "waiting")
    write(path, {"trace": "agent-4", "nodes": trace["nodes"], "calls": trace["calls"]}, append=True)
    with path.open("ab") as file:
        file.write(b'\n{"trace": "agent-4", "set"')
    tasks(run), episode.catch_up()
    assert (row.tally.turns, episode.detail.messages[1].text) == (1, "answer")
    assert run.store.totals.episodes == 0

    write(TRACES / "stream/00000.jsonl", training_episode(4, 1, 2))
    assert tasks(run) == [4] and run.store.rows[0] is row and row.status == "ok"
    discarded = delta_file(TRACES, v1_trace(5))
    assert tasks(run) == [4, 5]
    discarded.unlink()
    assert tasks(run) == [4]


def test_nothing_is_written_into_another_programs_run(start):
    path = write("outputs/run/results.jsonl", v0_row())
    write("tasks.jsonl", {"prompt": "a", "answer": "b"})
    assert "never writes" in command("run", "--resume", "outputs/run").stderr
    assert "already holds a run" in start("tasks.jsonl").communicate()[1]
    assert "only be watched" in command("ctl", "outputs/run", "pause").stderr
    assert list(path.parent.iterdir()) == [path]


def test_the_browser_finds_every_kind_and_sees_one_grow(demo_events):
    Replay("all/ours", demo_events).close()
    write("all/evals/quiz--org--m/0a1b2c3d/results.jsonl", v0_row())
    write("all/evals/quiz--org--m/0a1b2c3d/metadata.json", {"model": "org/m"})
    write("all/loose/tasks.jsonl", {"prompt": "not a result"})
    growing = write("all/loose/mine.jsonl", v1_episode(v1_trace()))
    os.utime(growing, (1, 1))
    write(Path("all", TRACES, "stream/00000.jsonl"), training_episode(0, 1, 1, env="rl"))
    catalog = Catalog([Path("all")])
    catalog.work(60)
    found = {(run.env, run.model, run.totals.episodes) for run in catalog.listings.values()}
    assert found - {next(each for each in found if each[2] == 12)} == {
        *(("quiz", "org/m", 1), ("quiz", "m", 1), ("rl", "m", 1))
    }
    write(growing, v1_episode(v1_trace(1)), append=True)
    catalog._scanned_at = -1e9
    catalog.work(60)
    (live,) = (run for run in catalog.listings.values() if run.is_live)
    assert (live.path, live.totals.episodes) == (growing, 2)


def test_a_renamed_journal_opens(demo_events):
    Replay("ours", demo_events).close()
    Path("ours/events.jsonl").rename("kept.log")
    assert Saved("kept.log").summary["episodes"] == 12
