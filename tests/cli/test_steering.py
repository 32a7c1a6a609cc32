"""`vf-tui ctl`, budgets, and viewers on the socket."""

import os
import stat
import threading
import time
from collections import defaultdict

import pytest

from support.runs import Saved, command, saved_when, until, write_tasks
from support.server import Raw, Say, after, call, delta, refuse, tool_results, user_text
from vf_engine.events.live import Command
from vf_engine.read.formats.journal.run import JournalRun

RUN = "outputs/run"


def ctl(*arguments, run=RUN):
    done = command("ctl", run, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def release():
    """An event for each prompt, which its reply waits for."""
    return defaultdict(threading.Event)


def activities(saved):
    return [row.progress.now.kind for row in saved.store.running.values()]


def test_a_pause_starts_no_call_and_is_not_charged_to_timeouts(start, server, tmp_path, release):
    server.answer = lambda body: "ok" if tool_results(body) else after(release["all"], call("x"))
    run = start(
        write_tasks(tmp_path, "ab"),
        "-c",
        1,
        "--env.agent.timeout.rollout",
        5,
        "--env.timeout.episode",
        5,
    )
    until(lambda: server.in_flight)
    assert Saved(RUN).reader.command(Command("pause")).ok
    release["all"].set()
    saved = saved_when(RUN, lambda saved: activities(saved) == ["paused"])
    assert saved.summary["status"] == "paused"
    until(lambda: saved.store.elapsed(time.time()) > 5.5)
    assert len(server.requests) == 1
    ctl("resume")
    assert run.wait() == 0
    assert Saved(RUN).summary["stops"] == {"agent_completed": 2}


def test_concurrency_can_be_raised_and_lowered(start, server, tmp_path, release):
    server.answer = lambda body: after(release[user_text(body)], "ok")
    run = start(write_tasks(tmp_path, "abcde"), "-c", 1)
    until(lambda: server.in_flight)
    assert ctl("concurrency", 3) == "concurrency is 3\n"
    until(lambda: server.in_flight == 3)
    ctl("concurrency", 1)
    release["a"].set(), release["b"].set()
    saved = saved_when(RUN, lambda saved: saved.summary["episodes"] == 2)
    assert (len(saved.store.running), saved.store.concurrency) == (1, 1)
    ctl("stop")
    assert run.wait() == 130
    assert len(server.requests) == 3


def test_cancel_and_rerun_count_each_episode_once(start, server, tmp_path, release):
    seen = defaultdict(int)

    def answer(body):
        prompt = user_text(body)
        seen[prompt] += 1
        if prompt == "keeper":
            return after(release[prompt], "ok")
        first = {"wrong": "no", "fails": refuse(400), "also fails": refuse(400)}
        return "ok" if seen[prompt] > 1 else first.get(prompt) or after(release[prompt], "never")

    server.answer = answer
    prompts = ["wrong", "fails", "also fails", "keeper", "stuck", "hopeless", "queued"]
    run = start(write_tasks(tmp_path, prompts), "-c", 3)
    until(lambda: server.in_flight == 3 and len(seen) == 6)
    assert ctl("cancel", "t6r0") == "cancelled t6r0\n"
    ctl("cancel", "5.0")
    ctl("rerun", "4")
    ctl("rerun", "t0r0")
    assert ctl("rerun", "failed") == "running 2 episodes again\n"
    saved_when(RUN, lambda saved: saved.summary["scored"] == 4 and len(saved.store.done) == 6)
    for wrong in (["cancel", "0"], ["cancel", "77"], ["concurrency", "0"], ["rerun"]):
        assert command("ctl", RUN, *wrong).returncode == 2
    release["keeper"].set()
    assert run.wait() == 0

    saved = Saved(RUN)
    assert [(episode["status"], len(episode["attempts"])) for episode in saved.episodes] == [
        *[("ok", 2)] * 3,
        *(("ok", 1), ("ok", 2), ("cancelled", 1), ("cancelled", 0)),
    ]
    assert {
        "episodes": 5,
        "failed": 0,
        "cancelled": 2,
        "reward": 1,
    }.items() <= saved.summary.items()
    assert sorted(row["id"] for row in saved.rows) == [f"t{n}r0" for n in range(7)]
    late = command("ctl", RUN, "cancel", "5")
    assert late.returncode == 2 and "--resume" in late.stderr


def test_the_socket_is_private_and_works_under_long_paths(start, server, tmp_path, release):
    deep = tmp_path / ("d" * 120) / ("e" * 120)
    deep.mkdir(parents=True)
    server.answer = lambda body: after(release["a"], "ok")
    run = start(write_tasks(tmp_path, "a"), "-o", deep, env=os.environ | {"TMPDIR": str(deep)})
    until(lambda: server.in_flight)
    socket = Saved(deep / "run").store.started.socket
    assert stat.S_IMODE(os.stat(socket).st_mode) == 0o600
    assert stat.S_IMODE(os.stat(os.path.dirname(socket)).st_mode) == 0o700
    ctl("stop", run=deep / "run")
    assert run.wait() == 130 and not os.path.exists(socket)


PRICED = Say("ok", usage={"prompt_tokens": 90, "completion_tokens": 10, "cost": 0.25})


@pytest.mark.parametrize("budget", [("--max-cost", 1), ("--max-run-tokens", 400)])
def test_a_budget_stops_an_unwatched_run_which_can_go_on(start, server, tmp_path, budget):
    server.answer = lambda body: PRICED
    run = start(write_tasks(tmp_path, "abcdefg"), "-c", 1, *budget)
    assert f"{budget[0]} reached" in run.communicate()[1]
    assert (run.returncode, len(server.requests), Saved(RUN).summary["scored"]) == (1, 4, 4)
    assert "raise it" in command("run", "--resume", RUN).stderr
    assert command("run", "--resume", RUN, budget[0], "None").returncode == 0
    assert (len(server.requests), Saved(RUN).summary["cost"]) == (7, 1.75)


def test_a_budget_pauses_a_watched_run_and_a_resume_allows_as_much_again(
    start, server, tmp_path, release
):
    server.answer = lambda body: Raw([delta(content="x"), release["all"], *PRICED.raw(body).pieces])
    run = start(write_tasks(tmp_path, "abcdefg"), "-c", 1, "--max-cost", 0.5)
    viewer = saved_when(RUN, lambda saved: True).reader
    until(viewer.take_tokens)
    release["all"].set()
    paused = saved_when(
        RUN, lambda saved: saved.summary["status"] == "paused" and not saved.store.running
    )
    assert (paused.summary["cost"], paused.summary["reason"]) == (
        0.5,
        "--max-cost reached: $0.5 of $0.5",
    )
    assert ctl("resume") == "resumed, for $0.5 more\n"
    saved_when(
        RUN, lambda saved: saved.summary["episodes"] == 4 and saved.summary["status"] == "paused"
    )
    viewer.close()
    assert (run.wait(), len(server.requests)) == (1, 4)


def test_a_cost_budget_that_cant_be_kept_stops_the_run(start, server, tmp_path):
    run = start(write_tasks(tmp_path, map(str, range(99))), "-c", 1, "--max-cost", 5)
    assert "the endpoint reports no cost" in run.communicate()[1]
    assert len(server.requests) == 16


def test_viewers_get_every_token_once_whenever_they_come(start, server, tmp_path, release):
    pieces = [delta(content="one "), release[1], delta(content="two "), release[2], delta("stop")]
    server.answer = lambda body: Raw(pieces)
    run = start(write_tasks(tmp_path, "a"))
    early = saved_when(RUN, lambda saved: True).reader

    def text(viewer):
        viewer.catch_up(), viewer.take_tokens()
        reply = viewer.store.live_reply(0, 0, 0)
        return reply and reply.content

    until(lambda: text(early) == "one ")
    release[1].set()
    until(lambda: text(early) == "one two ")
    late, quitter = JournalRun(early.folder), JournalRun(early.folder)
    until(lambda: text(late) == text(quitter) == "one two ")
    quitter.close()
    release[2].set()
    assert run.wait() == 0
    assert text(early) is None
    assert early.store.totals == Saved(RUN).store.totals
    early.close(), late.close()
