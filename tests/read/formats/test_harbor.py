"""Harbor's jobs and trials, and ATIF trajectories."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.drawing import draw_every_tab
from support.other_logs import start_trial, step, tool_step, trajectory, write_json, write_trial
from support.runs import Saved, command
from support.saved import write


@pytest.mark.parametrize(
    ("rewards", "exception", "saved", "status", "reward"),
    [
        ({"reward": 1}, "AgentTimeoutError", {}, "ok", 1.0),
        ({"reward": 1}, "ApiRateLimitError", {}, "failed", None),
        ({"reward": 1}, "AgentTimeoutError", {"reward_valid": False}, "failed", None),
        (None, "RuntimeError", {}, "failed", None),
        (None, None, {}, "ok", None),
        ({"tests": 0.5}, None, {}, "ok", 0.5),
        ({"tests": 1, "style": 0}, None, {}, "ok", None),
    ],
)
def test_a_trial_is_judged_by_harbors_rule(rewards, exception, saved, status, reward):
    run = Saved(write_trial("job", "a__1", rewards, exception, **saved))
    assert (run.episode["status"], run.summary["reward"]) == (status, reward)
    assert [error["type"] for error in run.trace["errors"]] == [exception] * bool(exception)
    draw_every_tab(run)


def test_a_job_numbers_its_trials_as_they_began_and_hides_keys():
    write_trial("job", "a__1111111", {"reward": 0}, second=2)
    write_trial("job", "a__2222222", {"reward": 1}, second=1)
    failed = write_trial("job", "b__3333333", None, "RuntimeError", second=3)
    (failed / "verifier").mkdir()
    (failed / "verifier/test-stdout.txt").write_text("1 failed\n")
    stats = {"evals": {"x": {"metrics": [{"mean": 1 / 3}]}}}
    write_json("job/result.json", {"n_total_trials": 3, "finished_at": "now", "stats": stats})
    run = Saved("job/result.json")
    assert [(row.id, row.reward) for row in run.store.rows] == [
        ("t0r0", 1),
        ("t0r1", 0),
        ("t1r0", None),
    ]
    assert (run.summary["reward"], run.summary["status"]) == (0.5, "finished")
    assert run.summary["caveat"].startswith("Harbor's mean is 0.333: it counts every trial")
    (trace,) = run.episodes[0]["attempts"][0]["traces"]
    assert trace["phases"] == {"agent": 59.0} and trace["sampling"]["temperature"]["value"] == 0.7
    first, _ = trace["calls"]
    assert not first["exact"] and first["tool_results"][0]["message"]["content"] == "3 lines"
    assert (first["usage"]["prompt_tokens"], first["usage"]["cached_input_tokens"]) == (40, 60)
    assert run.reader.episode_logs(run.store.rows[2]) == [failed / "verifier/test-stdout.txt"]
    assert "sk-0123" not in json.dumps([run.reader.raw(run.store.rows[0]), run.episodes])


def test_a_job_of_several_models_keeps_them_apart():
    write_trial("job", "a__1111111", {"reward": 0}, model="small")
    write_trial("job", "a__2222222", {"reward": 1}, model="large")
    envs = [episode["env"] for episode in Saved("job").episodes]
    assert envs == ["bench terminus-2 small", "bench terminus-2 large"]


def test_a_job_is_followed_through_a_trial_and_its_retry():
    folder, _ = start_trial("job", "a__1111111")
    run = Saved("job")
    (row,) = run.store.rows
    assert (row.status, run.store.status, run.store.totals.episodes) == ("running", "running", 0)
    episode = run.reader.episode(row)
    write_json(folder / "agent/trajectory.json", trajectory())
    run.reader.catch_up(), episode.catch_up()
    assert row.tally.turns == len(episode.detail.requests) == 2
    draw_every_tab(run)
    write_trial("job", "a__1111111", None, "ApiError")
    run.reader.catch_up()
    assert run.store.rows == [row] and row.status == "failed"
    shutil.rmtree(folder)
    write_trial("job", "a__1111111", {"reward": 1})
    run.reader.catch_up()
    assert [row.reward for row in run.store.rows] == [1.0]


def test_a_trial_that_was_abandoned_long_ago_is_cancelled():
    folder, _ = start_trial("job", "a__1111111")
    os.utime(folder / "config.json", (1e9, 1e9))
    summary = Saved("job").summary
    assert (summary["cancelled"], summary["episodes"], summary["status"]) == (1, 0, "unknown")


def test_a_trial_of_several_steps_has_them_in_order():
    usage = {"agent_result": {"n_input_tokens": 5, "n_output_tokens": 1}}
    results = [{"step_name": name, **usage} for name in ("write", "check")]
    folder = write_trial("job", "a__1", {"reward": 1}, step_results=results)
    shutil.rmtree(folder / "agent")
    for name in ("write", "check"):
        write_json(
            folder / f"steps/{name}/agent/trajectory.json",
            trajectory(step("user", "Go"), step("agent", name)),
        )
    run = Saved(folder)
    assert [call["reply"]["content"] for call in run.trace["calls"]] == ["write", "check"]
    assert run.summary["input_tokens"] == 10


def test_a_trajectory_has_its_sub_agents_and_goes_on_in_other_files():
    refer = [{"trajectory_path": "trajectory.sub.json"}, {"trajectory_id": "inner"}]
    inner = trajectory(step("user", "Help"), step("agent", "Inner"), trajectory_id="inner")
    first = trajectory(
        step("user", "Go"),
        tool_step(subagent_trajectory_ref=refer),
        subagent_trajectories=[inner],
        continued_trajectory_ref="trajectory.cont-1.json",
    )
    write_json("run/trajectory.json", first)
    write_json("run/trajectory.sub.json", trajectory(step("user", "Help"), step("agent", "Sub")))
    run = Saved("run")
    assert "trajectory.cont-1.json: it is missing" in run.trace["info"]["unread_files"]
    copied = [
        step("user", "Go", is_copied_context=True),
        step("agent", "Was", is_copied_context=True),
    ]
    later = trajectory(*copied, step("agent", "End"), continued_trajectory_ref="trajectory.json")
    write_json("run/trajectory.cont-1.json", later)
    run.reader.catch_up()
    assert (run.store.rows[0].tally.turns, run.store.totals.compactions) == (4, 1)
    run = Saved("run")
    calls = [(call["reply"]["content"], call["subagent"]) for call in run.trace["calls"]]
    assert calls == [("I'll look.", None), ("Sub", 1), ("Inner", 2), ("End", None)]
    assert run.summary["reward"] is None
    draw_every_tab(run)


@pytest.mark.parametrize("way", ["../other.json", "absolute", "trajectory.link.json"])
def test_a_reference_is_never_followed_out_of_the_run(way):
    outside = write_json("other.json", trajectory(step("agent", "Private"))).absolute()
    name = str(outside) if way == "absolute" else way
    write_json("run/trajectory.json", trajectory(continued_trajectory_ref=name))
    Path("run/trajectory.link.json").symlink_to(outside)
    run = Saved("run")
    assert "Private" not in json.dumps(run.episode)
    assert "outside the run" in run.trace["info"]["unread_files"][0]


def test_trajectories_may_be_the_rows_of_one_file():
    write("all.jsonl", trajectory(), trajectory())
    assert [episode["turns"] for episode in Saved("all.jsonl").episodes] == [2, 2]


def test_a_step_keeps_its_tokens():
    reply = step("agent", "Hi", metrics={"completion_token_ids": [7], "logprobs": [-0.5]})
    write_json("a.json", trajectory(step("user", "Go"), reply))
    shown = json.loads(command("show", "a.json", "0", "--json").stdout)
    (token,) = shown["attempts"][0]["traces"][0]["calls"][0]["tokens"]
    assert (token["id"], token["logprob"]) == (7, -0.5)
