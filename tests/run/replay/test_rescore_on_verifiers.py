"""Rescoring what the real verifiers played."""

import json
import os
import subprocess
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import runs
from support.deriving import answered, replay, scores, to_format_1
from support.server import in_turn, refuse, whole_reply

pytestmark = pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")
rescore = partial(replay, kind="rescore")
HARNESS = "--env.agent.harness.id", "on_verifiers", "--env.agent.runtime.type", "subprocess"

ENV = """
import asyncio, os
import verifiers.v1 as vf

__all__ = ["Tasks"]

class State(vf.State):
    pairs: set = set()

class Task(vf.Task[vf.TaskData, State]):
    async def setup(self, trace):
        assert "RESCORING" not in os.environ
        trace.state.pairs, trace.info["log"], self.own = {(1, 2)}, ["setup"], 1

    @vf.reward
    async def said(self, trace, runtime=None):
        with open("seen", "a") as file:
            seen = trace.to_record()
            seen["timing"]["agent"] = seen["agent"] = None
            print(seen, trace.state, file=file)
        trace.info["log"].append("scored")
        if "SLOW" in os.environ:
            await asyncio.Event().wait()
        return eval(os.environ.get("SCORE", "1"))

class Tasks(vf.Taskset[Task]):
    def load(self):
        yield Task(vf.TaskData(prompt="task"), self.config.task)
"""


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(runs.ENVS)
    for name in ("PYTHONPATH", "PATH", "VF_RUN_ID"):
        monkeypatch.setenv(name, os.environ.get(name, ""))
    path = Path(runs.write_env(tmp_path))
    path.write_text(ENV)
    return path


def test_a_reward_sees_what_it_saw_live_and_nothing_in_its_place(play, env, monkeypatch):
    parent = play(*HARNESS, "--env.agent.harness.script", "twice", taskset=env)
    monkeypatch.setenv("RESCORING", "1")
    again = rescore(parent)
    live, saved = Path("seen").read_text().splitlines()
    assert saved == live
    assert (scores(again), answered(again)) == (scores(parent), answered(parent))
    assert again.rows[0]["traces"] == parent.rows[0]["traces"]
    for needed in ("runtime.name", "self.own"):
        monkeypatch.setenv("SCORE", needed)
        assert "`vf-tui replay`" in rescore(again).episode["error"]
    monkeypatch.setenv("SCORE", "float('nan')")
    assert "not a finite number" in rescore(again).episode["error"]


@pytest.mark.parametrize(("name", "value"), [("SCORE", "1/0"), ("SCORE", "1e999"), ("SLOW", "")])
def test_an_episode_that_failed_only_in_scoring_gets_scored(play, env, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    parent = play(*HARNESS, "--env.agent.timeout.scoring", 0.2, taskset=env)
    assert parent.episode["status"] == rescore(parent).episode["status"] == "failed"
    monkeypatch.delenv(name)
    fixed = rescore(parent, "--env.agent.timeout.scoring", 60)
    for run in (fixed, runs.Saved(fixed.path / "traces.jsonl")):
        assert (run.episode["status"], run.episode["reward"]) == ("ok", 1)
        assert (run.trace["stop"], run.trace["errors"]) == ("agent_completed", [])


def test_best_of_n_keeps_its_metrics_only_while_they_hold(play, env, monkeypatch):
    parent = play(*HARNESS, "--env.id", "best-of-n", "--env.n", 2, taskset=env)
    same = rescore(parent)
    assert (scores(same), same.traces[0]["carried"]) == (scores(parent), ["best", "pass_at_n"])
    monkeypatch.setenv("SCORE", "0")
    assert rescore(parent).traces[0]["metrics"] == {"best": None, "pass_at_n": None}


def test_a_judge_is_answered_from_the_recording(start, server, new_server, monkeypatch):
    """In processes of their own, since a call to a port of the run's own process is no judge's."""

    def made_from(parent, *flags, kind="rescore"):
        name = f"{parent.path.name}-again"
        runs.command(kind, parent.path, "--run.name", name, *flags)
        return runs.Saved(parent.path.with_name(name))

    monkeypatch.setenv("JUDGE_KEY", "judge")
    judge = new_server()
    judge.answer = lambda body: whole_reply("yes")
    server.answer = in_turn(refuse(400), "ok")
    flags = "--env.taskset.task.judge-url", judge.url, "--env.agent.retries.max-retries", 1
    start(runs.ENVS / "on_verifiers.py", "-n", 1, *HARNESS, *flags).communicate()
    parent = runs.Saved("outputs/run")
    again = made_from(parent)
    assert (scores(again), answered(again)) == (scores(parent), answered(parent))
    assert [trace["agent"] for trace in again.traces] == ["agent", "agent", "vf.Judge"]
    scaled = made_from(again, "--env.taskset.task.scale", 3)
    assert scaled.summary["reward"] == 3
    assert made_from(scaled, kind="replay").summary["reward"] == 3
    assert len(judge.requests) == 1


def test_a_run_of_format_1_is_rescored_where_its_rewards_are_the_tasks(play, env, monkeypatch):
    env.write_text(ENV.replace("print(seen, trace.state, file=file)", "pass"))
    alone = to_format_1(play(*HARNESS, taskset=env))
    compared = to_format_1(play(*HARNESS, "--env.id", "best-of-n", "--env.n", 2, taskset=env))
    assert rescore(compared).summary["reward"] == 1
    monkeypatch.setenv("SCORE", "3")
    assert rescore(alone).summary["reward"] == 3
    assert "which rewards were the env's own" in rescore(compared).episode["error"]


def test_vf_replay_accepts_our_run(play, env):
    run = rescore(play(*HARNESS, taskset=env))
    assert run.summary["reward"] == 1
    done = subprocess.run(
        [Path(runs.COMMAND).with_name("vf-replay"), run.path, "--no-rich", "-o", "theirs"],
        env=os.environ | {"PYTHONPATH": str(env.parent), "SCORE": "0.5"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    (trace,) = json.loads(Path("theirs/traces.jsonl").read_text())["traces"]
    assert trace["rewards"]["said"]["score"] == 0.5
