"""Signals, kills, full disks, and resuming after each."""

import json
import os
import random
import resource
import shutil
import signal
import threading
from collections import Counter

import psutil
import pytest

from support.runs import Saved, command, saved_when, until, write_env, write_tasks
from support.server import Raw, after, call, cell, delta, refuse, tool_results, user_text

RUN = "outputs/run"


def hang():
    return after(threading.Event(), "never")


def prompts(server, start=0):
    return sorted(user_text(body) for body in server.bodies[start:])


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_partial_transcripts_as_cancelled(start, server, tmp_path, number):
    server.answer = lambda body: Raw([delta(content="half"), threading.Event()])
    run = start(write_tasks(tmp_path, "abc"), "-c", 2)
    saved_when(
        RUN, lambda saved: (saved.path / "events.jsonl").read_text().count("reply_started") == 2
    )
    run.send_signal(number)
    _, errors = run.communicate()
    assert run.returncode == 130 and "stopping" in errors

    saved = Saved(RUN)
    assert (saved.summary["status"], saved.summary["episodes"]) == ("interrupted", 0)
    assert [episode["status"] for episode in saved.episodes] == ["cancelled", "cancelled", "queued"]
    assert saved.episodes[0]["attempts"][0]["traces"][0]["calls"][0]["reply"]["content"] == "half"
    assert [row["traces"][0]["stop_condition"] for row in saved.rows] == ["cancelled"] * 2


def test_a_second_ctrl_c_ends_a_run_whose_env_blocks(start, tmp_path):
    source = """
    class Task(vf.Task):
        @vf.reward
        async def stuck(self):
            open("stuck", "w").close()
            time.sleep(999)
    """
    run = start(write_env(tmp_path, source), "-n", 1)
    until((tmp_path / "stuck").exists)
    assert "scoring" in command("ls", RUN).stdout
    until(lambda: run.send_signal(signal.SIGINT) or run.poll() is not None)
    assert run.returncode == 130
    saved = Saved(RUN)
    assert (saved.episode["status"], saved.trace["calls"][0]["reply"]["content"]) == (
        "cancelled",
        "ok",
    )


SLEEPER = """
import subprocess

class Tools(vf.Toolset):
    @vf.tool
    def sleep(self):
        subprocess.run(["sleep", "999"])

class Task(Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]
"""
KERNEL = ("--env.agent.harness.id", "rlm", "--env.agent.runtime.type", "subprocess")
SLEEPING_CELL = cell("import subprocess; subprocess.run(['sleep', '999'])")


@pytest.mark.parametrize(
    ("answer", "flags", "number"),
    [
        (call("tools_sleep"), (), signal.SIGTERM),
        (SLEEPING_CELL, KERNEL, signal.SIGTERM),
        (SLEEPING_CELL, KERNEL, signal.SIGKILL),
        (cell("import time; time.sleep(999)"), KERNEL[:2], signal.SIGKILL),
    ],
)
def test_no_process_outlives_the_run(start, server, tmp_path, answer, flags, number):
    server.answer = lambda body: answer
    run = start(write_env(tmp_path, SLEEPER), "-n", 1, *flags)
    family = lambda: psutil.Process(run.pid).children(recursive=True)  # noqa: E731
    until(lambda: any(child.name() in ("sleep", "monty") for child in family()))
    children = family()
    run.send_signal(number)
    run.wait()
    until(lambda: not any(map(is_running, children)), "the run's children to end")


def test_a_worker_that_an_env_forks_dies_when_told_to(start, tmp_path):
    source = """
    import multiprocessing

    def grade(ready):
        ready.set()
        time.sleep(999)

    class Task(vf.Task):
        @vf.reward
        def graded(self):
            context = multiprocessing.get_context("fork")
            ready = context.Event()
            worker = context.Process(target=grade, args=[ready])
            worker.start(), ready.wait(), worker.terminate(), worker.join()
            return worker.exitcode
    """
    assert start(write_env(tmp_path, source), "-n", 1).wait() == 0
    assert Saved(RUN).summary["reward"] == -signal.SIGTERM


def test_resume_knows_a_task_with_a_set_in_it_and_a_changed_variable(start, server, tmp_path):
    source = """
    class Data(vf.TaskData):
        letters: set[str] = set("abcdefgh")

    class Task(Task):
        def __init__(self, data, config):
            super().__init__(Data(prompt="p"), config)
    """
    server.answer = lambda body: refuse(400)
    mode = "--env.agent.harness.env.MODE"
    start(write_env(tmp_path, source), "-n", 1, mode, "easy").communicate()
    server.answer = lambda body: "ok"
    assert "would change the results" in command("run", "--resume", RUN, mode, "hard").stderr
    assert command("run", "--resume", RUN, mode, "easy").returncode == 0


def test_a_hang_up_leaves_the_run_going(start, server, tmp_path):
    released = threading.Event()
    server.answer = lambda body: after(released, "ok")
    run = start(write_tasks(tmp_path, "a"))
    until(lambda: server.in_flight)
    run.send_signal(signal.SIGHUP)
    run.stdout.close(), run.stderr.close()
    run.stdout = run.stderr = None
    released.set()
    assert run.wait() == 0


def test_resume_after_a_kill_with_torn_tails_and_reordered_tasks(start, server, tmp_path):
    def first_life(body):
        stuck = hang if tool_results(body) else lambda: call("x")
        return {"a": lambda: "ok", "b": lambda: refuse(400, "flaky"), "c": stuck}[user_text(body)]()

    server.answer = first_life
    run = start(write_tasks(tmp_path, "abcd"), "-c", 1)
    until(lambda: len(server.requests) == 4)
    assert json.loads(command("summary", RUN, "--json").stdout)["status"] == "running"
    refused = command("run", "--resume", RUN)
    assert refused.returncode == 2 and "still running" in refused.stderr
    run.kill()
    run.wait()
    for name in ("events.jsonl", "traces.jsonl"):
        with open(f"{RUN}/{name}", "ab") as file:
            file.write(b'{"id":"t2r0","event":"tor')

    dead = Saved(RUN)
    assert (dead.summary["status"], dead.summary["episodes"]) == ("interrupted", 2)
    assert dead.episodes[2]["attempts"][0]["traces"][0]["calls"][0]["reply"]["tool_calls"]

    write_tasks(tmp_path, "dcab")
    server.answer = lambda body: "ok"
    (tmp_path / "elsewhere").mkdir()
    assert command("run", "--resume", f"../{RUN}", cwd="elsewhere").returncode == 0
    assert prompts(server, 4) == ["b", "c", "d"]
    saved = Saved(RUN)
    assert {
        "status": "finished",
        "episodes": 4,
        "failed": 0,
        "reward": 1,
    }.items() <= saved.summary.items()
    assert [(e["task_data"]["prompt"], len(e["attempts"])) for e in saved.episodes] == [
        *(("a", 1), ("b", 2), ("c", 2), ("d", 1))
    ]
    assert saved.episodes[1]["attempts"][0]["error"]["message"] == "flaky"
    rows = {row["id"]: row for row in saved.rows}
    assert (len(saved.rows), len(rows), saved.reader.damage) == (4, 4, [])
    assert [error["message"] for error in rows["t1r0"]["errors"]] == ["flaky"]


def test_kills_at_random_moments_lose_nothing_that_was_reported(start, server, tmp_path):
    rng = random.Random(0)
    run = start(write_tasks(tmp_path, map(str, range(600))), "-c", 16)
    for _ in range(3):
        target = len(server.requests) + rng.randint(20, 120)
        until(lambda: len(server.requests) >= target or run.poll() is not None)  # noqa: B023
        run.kill()
        run.wait()
        saved = Saved(RUN)
        finished = {row.id for row in saved.store.rows if row.status == "ok"}
        assert finished <= {row["id"] for row in saved.rows}
        run = start("--resume", RUN)
    assert run.wait() == 0
    saved = Saved(RUN)
    assert sorted(row["id"] for row in saved.rows) == sorted(row.id for row in saved.store.rows)
    assert (saved.summary["episodes"], saved.summary["reward"]) == (600, 1)


@pytest.fixture
def half_failed(start, server, tmp_path):
    server.answer = lambda body: "ok" if user_text(body) == "a" else refuse(400)
    flags = ("--sampling.temperature", 0.5, "--client.headers.X-Team", "private-team")
    start(write_tasks(tmp_path, "ab"), *flags).communicate()
    server.answer = lambda body: "ok"
    return ("--client.headers.X-Team", "private-team")


@pytest.mark.parametrize(
    "form",
    [
        ["--resume", RUN],
        [RUN, "--resume"],
        ["tasks.jsonl", "--run.name", "run", "--resume"],
        ["@", f"{RUN}/config.json", "--resume"],
    ],
)
def test_resume_takes_each_form_and_free_settings(half_failed, server, form):
    assert command("run", *form, *half_failed, "-c", 3, "--call-retries", 1).returncode == 0
    assert prompts(server, 2) == ["b"]
    assert server.bodies[2]["temperature"] == 0.5
    assert server.requests[2].headers["X-Team"] == "private-team"


def test_resume_refuses_what_would_change_the_results(half_failed, server, tmp_path):
    before = Saved(RUN).all_bytes

    def refusal(*flags):
        done = command("run", "--resume", RUN, *flags)
        assert done.returncode == 2
        return done.stderr

    assert "--client.headers.X-Team held a secret" in refusal()
    changed = refusal(*half_failed, "-m", "other", "--sampling.temperature", 1)
    assert (
        "--model (was 'm', now 'other')" in changed and "--sampling.temperature (was 0.5" in changed
    )
    write_tasks(tmp_path, "ax")
    assert "no longer has 1 of the run's tasks" in refusal(*half_failed)
    write_tasks(tmp_path, "abc")
    assert "now has 1 more tasks" in refusal(*half_failed)
    again = command("run", "tasks.jsonl", "--run.name", "run", "--client.base-url", server.url)
    assert again.returncode == 2 and "already holds a run" in again.stderr
    assert (len(server.requests), Saved(RUN).all_bytes) == (2, before)


def test_resume_finds_limited_tasks_that_moved_and_tells_twins_apart(start, server, tmp_path):
    server.answer = lambda body: "ok" if len(server.requests) == 1 else refuse(400)
    start(write_tasks(tmp_path, "aabz"), "-n", 3, "-c", 1).communicate()
    write_tasks(tmp_path, "zyaba")
    server.answer = lambda body: "ok"
    assert command("run", "--resume", RUN).returncode == 0
    assert prompts(server, 3) == ["a", "b"]


def test_a_resume_may_move_to_another_server_and_each_call_keeps_its_own(half_failed, new_server):
    moved = new_server()
    assert command("run", "--resume", RUN, "--client.base-url", moved.url).returncode == 0
    assert "X-Team" not in moved.requests[0].headers
    saved = Saved(RUN)
    ((_, detail),) = saved.reader.details(saved.store.find("1"))
    assert [moved.host in saved.store.spec_of(t).url for t in detail.traces.values()] == [
        False,
        True,
    ]


def test_an_episode_whose_row_was_lost_runs_again(start, server, tmp_path):
    start(write_tasks(tmp_path, "ab"), "-c", 1).communicate()
    os.truncate(f"{RUN}/traces.jsonl", os.path.getsize(f"{RUN}/traces.jsonl") - 9)
    assert command("run", "--resume", RUN).returncode == 0
    assert (prompts(server, 2), len(Saved(RUN).rows)) == (["b"], 2)


def test_a_disk_that_takes_no_more_stops_the_spending_and_can_be_resumed(start, server, tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    run = start(write_tasks(tmp_path, map(str, range(400))), "-c", 4, preexec_fn=small_files)
    output, errors = run.communicate()
    assert run.returncode == 1
    assert "can't write to the run's folder (File too large)" in errors
    finished = Saved(RUN).summary["episodes"]
    assert 0 < finished <= len(server.requests) <= finished + 12
    assert f"{finished} of 400 finished" in output

    assert command("run", "--resume", RUN).returncode == 0
    assert Counter(row["id"] for row in Saved(RUN).rows) == Counter(f"t{n}r0" for n in range(400))


def test_deleting_the_folder_stops_the_run(start, server, tmp_path):
    released = threading.Event()
    server.answer = lambda body: after(released, "ok")
    run = start(write_tasks(tmp_path, map(str, range(100))), "-c", 1)
    until(lambda: server.in_flight)
    shutil.rmtree(RUN)
    released.set()
    assert "it was deleted" in run.communicate()[1]
    assert run.returncode == 1 and len(server.requests) <= 2
