"""Playing an env again against its recording, and forking from a turn."""

import itertools
import os
import signal
import threading
from pathlib import Path

import pytest

import vf_engine as vf
from support import runs
from support.deriving import answered, calls_of, fork, replay
from support.server import Say, after, in_turn, refuse, tool_results

ENV = """
import os

class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    def look(self) -> str:
        return os.environ.get("SEEN", "a door")

class Task(vf.Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    @vf.reward
    async def said(self, trace):
        return float(os.environ.get("WANTED", "open") in trace.last_reply)
"""


def looks(times, then="open it"):
    priced = {"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.5}
    return lambda body: (
        Say(calls=(("look", {}),), usage=priced)
        if len(tool_results(body)) < times
        else Say(then, usage=priced)
    )


def sources(episode):
    return [made["source"] for made in calls_of(episode)]


def test_an_unchanged_env_replays_with_no_call_and_no_key(play, server, monkeypatch):
    monkeypatch.setenv("THE_KEY", "sk-0123456789abcdef")
    numbers = itertools.count()
    server.answer = lambda body: looks(2, f"open {next(numbers)}")(body)
    flags = "--client.api-key-var", "THE_KEY", "--client.headers.X-Team", "blue-team"
    parent = play("-n", 2, "-r", 3, "--sampling.seed", 5, *flags, env=ENV)
    before, calls = parent.all_bytes, len(server.requests)
    monkeypatch.delenv("THE_KEY")
    again = replay(parent, "--max-cost", 0.01, "--max-run-tokens", 1)
    assert answered(again) == answered(parent)
    assert [row.id for row in again.store.rows] == [row.id for row in parent.store.rows]
    expected = {"reward": 1, "live_calls": 0, "replayed_calls": 18, "cost": None}
    assert expected.items() <= again.summary.items()
    assert again.summary["parent"] == str(parent.path)
    assert (len(server.requests), parent.all_bytes) == (calls, before)


def test_a_changed_reward_is_scored_anew(play, server, monkeypatch):
    server.answer = looks(1)
    parent = play(env=ENV)
    monkeypatch.setenv("WANTED", "shut")
    (row,) = replay(parent).store.rows
    assert (row.origin.parent_reward, row.reward) == (1, 0)


def test_a_changed_tool_diverges_or_goes_live(play, server, monkeypatch):
    server.answer = looks(2)
    parent = play("--env.retries.max-retries", 2, env=ENV)
    monkeypatch.setenv("SEEN", "a wall")
    stopped = replay(parent)
    (attempt,) = stopped.episode["attempts"]
    assert (stopped.episode["status"], attempt["error"]["type"]) == ("failed", "Diverged")
    assert 'message 3 (tool): "a door" is now "a wall"' in stopped.episode["error"]
    assert len(server.requests) == 3
    went_on = replay(parent, live=True)
    assert sources(went_on.episode) == ["replayed", "live", "live"]
    assert (went_on.summary["reward"], went_on.summary["cost"]) == (1, 1)


def test_an_env_that_swallows_the_divergence_still_fails(play, monkeypatch):
    env = """
    import os

    class Config(vf.EnvConfig):
        agent: vf.AgentConfig = vf.AgentConfig()

    class Env(vf.Env[Config]):
        async def run(self, task, agents):
            await agents.agent.run(task.with_data(prompt=os.environ.get("ASKED", "a")))

        async def finalize(self, task, episode):
            episode.traces[0].ok = True
    """
    parent = play(env=env)
    monkeypatch.setenv("ASKED", "b")
    assert replay(parent).episode["error"].startswith("Diverged")


def test_failures_that_shaped_an_episode_are_replayed_and_passing_ones_are_not(play, server):
    broken = Say(calls=(("look", '{"a": '),))
    server.answer = in_turn(refuse(503), broken, refuse(400, "filtered"), "open")
    parent = play("--env.agent.retries.max-retries", 1, env=ENV)
    again = replay(parent)
    errors = [made["error"] and made["error"]["message"] for made in calls_of(again.episode)]
    assert errors == [None, "filtered", None]
    assert (answered(again), again.summary["reward"]) == (answered(parent), 1)


def test_a_secret_in_a_prompt_is_compared_as_it_was_saved(play, server, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2-staging")
    monkeypatch.setenv("SEEN", "it is hunter2-staging")
    server.answer = looks(1)
    assert replay(play(env=ENV)).summary["reward"] == 1


def test_a_task_whose_answer_was_fixed_is_found_by_its_number(play, tmp_path):
    tasks = Path(runs.write_tasks(tmp_path, ["a", "b"]))
    parent = play("-n", 2, taskset=tasks)
    tasks.write_text(tasks.read_text().replace('"ok"', '"no"', 1))
    assert [episode["reward"] for episode in replay(parent).episodes] == [0, 1]
    assert [episode["id"] for episode in replay(parent, "-n", 1).episodes] == ["t0r0"]


def test_the_demo_replays_whole(tmp_path):
    assert runs.command("demo", "-n", 12, "--run.name", "demo").returncode == 0
    parent = runs.Saved("outputs/demo")
    again = replay(parent)
    assert answered(again) == answered(parent)
    assert [(row.status, row.reward, row.stops) for row in again.store.rows] == [
        (row.status, row.reward, row.stops) for row in parent.store.rows
    ]
    assert again.summary["live_calls"] == 0


def test_a_compaction_is_replayed_with_the_recorded_window(play, server):
    server.models = [{"id": "m", "max_model_len": 40}]
    server.answer = lambda body: "so far" if body.get("tool_choice") else looks(2)(body)
    flags = "--env.agent.harness.compaction", "true", "--env.agent.max-turns", 6
    parent = play(*flags, env=ENV)
    server.models = None
    assert parent.summary["compactions"] and answered(replay(parent)) == answered(parent)
    assert len(server.listing_headers) == 1


def test_a_fork_keeps_the_parents_settings_until_its_turn(play, server):
    server.answer = looks(3)
    parent = play("--sampling.temperature", 1, "--sampling.seed", 7, env=ENV)
    forked = fork(parent, 3, "-r", 2, "-m", "other", "--sampling.temperature", 0)
    assert [episode["forked_at"] for episode in forked.episodes] == [3, 3]
    for episode in forked.episodes:
        assert sources(episode) == ["replayed", "replayed", "live", "live"]
        bodies = [made["request"] for made in calls_of(episode)]
        assert bodies[:2] == server.bodies[:2]
        assert {(body["model"], body["temperature"]) for body in bodies[2:]} == {("other", 0)}
    assert len({body["seed"] for body in server.bodies}) == 3


def test_a_fork_can_replace_the_reply_or_the_last_message(play, server):
    server.answer = looks(3)
    parent = play(env=ENV)
    typed = fork(parent, 2, "-r", 1, reply="leave")
    assert (sources(typed.episode), typed.summary["reward"]) == (["replayed", "typed"], 0)
    assert len(server.requests) == 4
    fork(parent, 2, "-r", 1, message="a window")
    assert tool_results(server.bodies[-1]) == ["a window", "a door", "a door"]


def test_a_fork_from_every_turn(play, server):
    server.answer = looks(2)
    forked = fork(play(env=ENV), None, "-r", 2)
    assert [episode["forked_at"] for episode in forked.episodes] == [1, 1, 2, 2, 3, 3]
    assert (forked.summary["live_calls"], forked.summary["replayed_calls"]) == (12, 6)


def test_a_fork_that_isnt_reached_the_same_way_says_where_it_differed(play, server, monkeypatch):
    server.answer = looks(3)
    parent = play(env=ENV)
    with pytest.raises(vf.InputError, match="has turns 1 to 4"):
        fork(parent, 5)
    short = fork(parent, 3, "-r", 1, "--env.agent.max-turns", 1)
    assert "ended before it reached the turn" in short.episode["error"]
    monkeypatch.setenv("SEEN", "a wall")
    assert "before the turn to fork at" in fork(parent, 3, "-r", 1).episode["error"]
    assert len(server.requests) == 4


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_resume_goes_on_from_the_last_recorded_call(start, server, tmp_path, ending):
    never = threading.Event()
    server.answer = lambda body: looks(2)(body) if len(server.requests) < 3 else after(never, "")
    process = start(runs.write_env(tmp_path, ENV), "-n", 1)
    runs.until(lambda: len(server.requests) == 3)
    runs.saved_when("outputs/run", lambda saved: saved.store.spent.turns == 2)
    os.kill(process.pid, ending)
    process.wait()
    server.answer = looks(2)
    assert start("--resume", "outputs/run").wait() == 0
    saved = runs.Saved("outputs/run")
    assert len(server.requests) == 4
    assert (saved.summary["reward"], saved.summary["cost"], saved.episode["turns"]) == (1, 1.5, 3)
    assert sources(saved.episode)[-3:] == ["replayed", "replayed", "live"]
