"""A launch that was cut short, a resume's dry run, and resuming what 0.1.0 saved."""

import json
import resource
import shutil
import threading
from functools import partial
from pathlib import Path

import pytest

import vf_engine as vf
from support.runs import Saved, command, play, until, write_tasks
from support.server import after, refuse, user_text

RUN = Path("outputs/run")


@pytest.fixture
def flags(server, tmp_path):
    tasks = write_tasks(tmp_path, "abc")
    return tasks, "--client.base-url", server.url, "-m", "m", "--run.name", "run"


def launch_states():
    """The files as they are at each point of the launch of the finished run in RUN."""
    config = (RUN / "config.json").read_bytes()
    started, planned, *_ = (RUN / "events.jsonl").read_bytes().splitlines(keepends=True)
    gave_up = b'{"event":"run_finished","time":1,"status":"interrupted"}\n'
    yield {}
    yield {"events.jsonl": b""}
    yield {"events.jsonl": b"", "traces.jsonl": b"", ".config.json.new": config[:9]}
    for journal in (b"", started[:4], started[:-1], gave_up, started, started + planned[:30]):
        yield {"events.jsonl": journal, "traces.jsonl": b"", "config.json": config, "run.log": b""}
    yield {"events.jsonl": started + planned + gave_up, "config.json": config}


def leave(files):
    shutil.rmtree(RUN, ignore_errors=True)
    RUN.mkdir(parents=True)
    for name, data in files.items():
        (RUN / name).write_bytes(data)


@pytest.mark.parametrize("again", [(), ("--resume",)])
def test_a_launch_that_was_killed_at_any_point_runs_again_or_resumes(flags, again):
    play(*flags)
    for files in [*launch_states()]:
        leave(files)
        saved = play(*flags, *again)
        assert (saved.summary["scored"], len(saved.rows), saved.reader.damage) == (3, 3, [])


@pytest.mark.parametrize("has_settings", [False, True])
def test_out_of_disk_at_launch(flags, has_settings):
    play(*flags)
    config = (RUN / "config.json").read_bytes()
    shutil.rmtree(RUN)
    if has_settings:
        leave({"events.jsonl": b'{"event":"run_sta', "config.json": config})
        assert "stopped at launch and can be run again" in command("summary", RUN).stderr
        assert "all 3 episodes" in command("run", "--resume", RUN, "--dry-run").stderr
        assert command("run", "--resume", RUN).returncode == 0
    else:
        for limit in (99, 99_999):
            # The second leaves room for a worker's own file, but not for these settings.
            padded = *flags, "--sampling.user", "u" * 100_000
            cap = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
            full = command("run", *padded, preexec_fn=cap)
            assert (full.returncode, "File too large" in full.stderr) == (2, True)
        assert "before it saved its settings" in command("run", "--resume", RUN).stderr
        assert command("run", *flags, "--resume").returncode == 0
    assert Saved(RUN).summary["scored"] == 3


def test_a_folder_with_anything_to_lose_is_never_used_again(flags):
    play(*flags)
    journal = (RUN / "events.jsonl").read_bytes()
    for files in (
        {"events.jsonl": journal},
        {"events.jsonl": b"damage" + journal},
        {"events.jsonl": b'{"mine": 1}'},
        {"events.jsonl": b"", "traces.jsonl": b"{}\n"},
        {"events.jsonl": b"", "results.jsonl": b"{}\n"},
        {"config.json": b"{}"},
    ):
        leave(files)
        with pytest.raises(vf.InputError, match="already holds a run"):
            play(*flags)
        assert {path.name: path.read_bytes() for path in RUN.iterdir()} == files


def on_disk():
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in RUN.iterdir()}


def test_a_dry_run_checks_a_resume_and_says_what_it_would_run(start, server, tmp_path):
    answers = {"a": "ok", "b": refuse(400)}
    server.answer = lambda body: answers.get(user_text(body)) or after(threading.Event(), "")
    run = start(write_tasks(tmp_path, "abcde"), "-c", 1)
    until(lambda: len(server.requests) == 3)

    def dry_run(*flags, status):
        done = command("run", "--resume", RUN, "--dry-run", *flags)
        assert done.returncode == status
        return done

    assert "still running" in dry_run(status=2).stderr
    run.kill()
    run.wait()
    with (RUN / "events.jsonl").open("ab") as journal:
        journal.write(b'{"event":"torn')
    before = on_disk()
    allowed = dry_run("-c", 7, status=0)
    assert json.loads(allowed.stdout)["max_concurrent"] == 7
    assert allowed.stderr == (
        "--resume would run 4 of 5 episodes (2 never started, 1 failed, 1 cancelled): "
        "t1r0 t2r0 t3r0 t4r0\n"
    )
    assert "would change the results" in dry_run("-m", "other", status=2).stderr
    write_tasks(tmp_path, "abcdx")
    assert "no longer has 1" in dry_run(status=2).stderr
    assert (on_disk(), len(server.requests)) == (before, 3)


def test_what_0_1_0_saved_as_ok_with_no_score_or_no_reply_is_a_failure(server, tmp_path, flags):
    write_tasks(tmp_path, "abcde")
    play(*flags, "-c", 1)
    as_saved = {
        0: {"stops": ["scoring_timeout"], "reward": None},
        1: {"stops": ["finalize_timeout"], "reward": None},
        2: {"stops": ["context_overflow"], "reward": 0.0, "tally": {}},
        3: {"stops": ["context_overflow"]},
    }
    events = [*map(json.loads, (RUN / "events.jsonl").read_text().splitlines())]
    events[0]["format"] = 1
    for event in events:
        if event["event"] == "episode_finished":
            event |= as_saved.get(event["episode"], {})
    lines = (json.dumps(event, separators=(",", ":")) + "\n" for event in events)
    (RUN / "events.jsonl").write_text("".join(lines))

    summary = Saved(RUN).summary
    assert {"failed": 3, "scored": 2, "reward_with_failed": 0.4}.items() <= summary.items()
    resumed = play(*flags, "--resume")
    assert sorted(map(user_text, server.bodies[5:])) == ["a", "b", "c"]
    assert (resumed.summary["scored"], len(resumed.rows)) == (5, 5)


def test_a_resume_names_every_missing_secret_at_once(flags):
    play(*flags, "--client.headers.X-Key", "first-secret", "--client.headers.X-Token", "second")
    refused = command("run", "--resume", RUN).stderr
    assert "--client.headers.X-Key, --client.headers.X-Token held secrets" in refused
