"""Today's rewards on saved transcripts, on our own engine."""

import json
import os
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

import vf_engine as vf
from support import runs
from support.deriving import answered, calls_of, fork, replay, scores, to_format_1
from support.server import Say, in_turn, refuse, tool_results, user_text, whole_reply

rescore = partial(replay, kind="rescore")

ENV = """
import os

def setting(name, default=None):
    return os.environ.get(name, default)

def played():
    assert not setting("RESCORING"), "only scoring may run"

class State(vf.State):
    seen: list[str] = []

class Tools(vf.Toolset[vf.ToolsetConfig, State]):
    TOOL_PREFIX = None

    async def setup(self):
        played()

    @vf.tool
    def look(self) -> str:
        played()
        self.state.seen.append("door")
        return "a door"

class Task(vf.Task[vf.TaskData, State]):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    async def finalize(self, trace):
        played()
        trace.info["steps"] = (1, 2)
        trace.record_metric("tidy", 1)

    @vf.reward
    async def said(self, trace):
        if setting("SLOW"):
            await asyncio.Event().wait()
        trace.info["steps"] += (3,)
        score = float(setting("SCORE", 1)) * len(trace.state.seen)
        trace.info[setting("NAME", "said")] = score
        return {setting("NAME", "said"): score}
"""


def looks(body):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.5}
    return Say("open it", usage=usage) if tool_results(body) else Say(calls=(("look", {}),))


@pytest.fixture
def change(monkeypatch):
    def set_variables(**values):
        for name, value in values.items():
            monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, str(value))

    return set_variables


def assert_points_to_replay(saved, cause):
    assert (saved.episode["status"], saved.episode["reward"]) == ("failed", None)
    assert saved.episode["error"].startswith("NotSaved: ")
    assert cause in saved.episode["error"]
    assert "`vf-tui replay`" in saved.episode["error"]


def test_it_scores_anew_and_runs_nothing_else(play, server, change):
    server.answer = looks
    starts = "    async def start(self):\n        played()\n"
    parent = play("-n", 2, "-r", 2, env=ENV + "class Env(vf.SingleAgentEnv):\n" + starts)
    before, calls = parent.all_bytes, len(server.requests)
    change(RESCORING=1, SCORE=0.25, NAME="renamed")
    again = rescore(parent, "--max-cost", 0.01, "--max-run-tokens", 1, "-m", "another")
    expected = {"reward": 0.25, "live_calls": 0, "replayed_calls": 8, "cost": None}
    assert expected.items() <= again.summary.items()
    assert [row.id for row in again.store.rows] == [row.id for row in parent.store.rows]
    assert answered(again) == answered(parent)
    assert {made["source"] for each in again.episodes for made in calls_of(each)} == {"replayed"}
    (trace,) = again.episodes[0]["attempts"][0]["traces"]
    assert trace["rewards"] == {"renamed": {"score": 0.25, "weight": 1}}
    assert (trace["model"], trace["metrics"], trace["carried"]) == ("m", {"tidy": 1}, ["tidy"])
    assert trace["info"] == {"steps": [1, 2, 3], "renamed": 0.25}
    assert runs.Saved(again.path / "traces.jsonl").summary["reward"] == 0.25
    assert (len(server.requests), parent.all_bytes) == (calls, before)

    change(SCORE=1, NAME="said")
    assert scores(rescore(again)) == scores(parent)
    change(RESCORING=None)
    assert scores(replay(again, "-m", "m")) == scores(parent)
    forked = fork(again, 2, "-r", 1, "-m", "m")
    assert [made["source"] for made in calls_of(forked.episode)] == ["replayed", "live"]


SPY = """
import dataclasses, os

class Task(vf.Task):
    @vf.reward
    async def spy(self, trace):
        seen = {field.name: getattr(trace, field.name) for field in dataclasses.fields(trace)}
        seen["agent"] = trace.agent.name, trace.agent.trainable
        with open("seen", "a") as file:
            print(seen, trace.branches, trace.usage, trace.last_reply, file=file)
        return 1
"""


@pytest.mark.parametrize("harness", ["null", "rlm"])
def test_a_reward_sees_the_trace_that_it_saw_live(play, server, harness):
    def answer(body):
        if harness == "rlm" and user_text(body).startswith("task") and not tool_results(body):
            code = "print(await rlm('help'))"
            return Say(calls=((body["tools"][0]["function"]["name"], {"code": code}),))
        return Say("done", finish="eos", usage=None)

    first = iter([refuse(400), refuse(503)])
    server.answer = lambda body: next(first, None) or answer(body)
    flags = "--env.agent.harness.id", harness, "--env.agent.retries.max-retries", 1
    parent = play(*flags, env=SPY)
    again = rescore(parent)
    live, saved = Path("seen").read_text().splitlines()
    assert saved == live
    assert again.episode["retries"][0]["level"] == "agent"
    assert again.rows[0]["traces"] == parent.rows[0]["traces"]
    assert ("subagent_call" in live) == (harness == "rlm")


def test_the_demo_rescores_as_it_ran():
    done = runs.command("demo", "--no-tui", "-n", 4, "--run.name", "demo", "-o", "outputs")
    parent = runs.Saved("outputs/demo")
    assert parent.summary["reward"], done.stderr
    assert runs.command("rescore", parent.path, "--no-tui").returncode == done.returncode
    again = runs.Saved("outputs/demo--rescore-1")
    assert (scores(again), answered(again)) == (scores(parent), answered(parent))
    assert again.store.spent.compactions == parent.store.spent.compactions > 0
    carried = {
        name for e in again.episodes for t in e["attempts"][-1]["traces"] for name in t["carried"]
    }
    assert {"confirmed", "num_compactions"} <= carried
    assert "invoice" not in carried


def test_several_agents_with_tasks_of_their_own(play, server):
    server.answer = lambda body: (
        Say(calls=(("cart_add", {"item": "egg"}),))
        if "tools" in body and not tool_results(body)
        else "ok"
    )
    parent = play("-n", 2, taskset=runs.ENVS / "shop.py")
    again = rescore(parent)
    assert scores(again) == scores(parent)
    assert [trace["carried"] for trace in again.episodes[0]["attempts"][0]["traces"]] == [
        ["chat"],
        [],
    ]


MAKES_TASKS = """
import os

class Review(vf.TaskData):
    pair: tuple[int, int]

class Strictness(vf.TaskConfig):
    scale: float = 1

class Reviewing(vf.Task[Review, vf.State, Strictness]):
    @vf.reward
    async def paired(self, task):
        return (task.pair == (1, 2)) * self.config.scale * float(os.environ.get("SCORE", 1))

class Env(vf.SingleAgentEnv):
    async def run(self, task, agents):
        await agents.agent.run(task.with_data(prompt="other"))
        await agents.agent.run(Reviewing(Review(prompt="review", pair=(1, 2)), Strictness(scale=3)))
"""


def test_a_task_that_the_env_made_is_scored_by_its_own_class_and_config(play, change):
    parent = play(env=MAKES_TASKS)
    change(SCORE=2)
    assert [trace["reward"] for trace in rescore(parent).traces] == [1, 6]


@pytest.mark.parametrize("fault", [{"SCORE": "none"}, {"SLOW": 1}], ids=["raises", "times out"])
def test_an_episode_that_failed_only_in_scoring_gets_scored(play, server, change, fault):
    server.answer = lambda body: refuse(400) if "1" in user_text(body) else looks(body)
    change(**fault)
    parent = play("-n", 2, "--env.agent.timeout.scoring", 0.05, env=ENV)
    still = rescore(parent)
    assert [e["error"] for e in still.episodes] == [e["error"] for e in parent.episodes]
    change(**dict.fromkeys(fault))
    fixed = rescore(still, "--env.agent.timeout.scoring", 60)
    assert [(row.status, row.reward) for row in fixed.store.rows] == [("ok", 1), ("failed", None)]
    assert fixed.store.rows[0].stops == ("agent_completed",)
    assert fixed.episodes[1]["error"] == parent.episodes[1]["error"]
    assert {row["ok"]: len(row["traces"][0]["errors"]) for row in fixed.rows} == {True: 0, False: 1}


NEEDY = """
import os, pydantic

class State(vf.State):
    fine: set[int] = set()
    lock: object = None
    huge: str = ""
    key: str = ""
    _own: tuple = ()
    _socket: object = None

class Task(vf.Task[vf.TaskData, State]):
    secret = None

    async def setup(self, trace):
        state = trace.state
        state.fine, state._own, state.key = {1}, (2,), os.environ["OPENAI_API_KEY"]
        state.lock = state._socket = trace.info["lock"] = threading.Lock()
        state.huge, self.secret = "x" * 2_000_000, 7

    @vf.reward
    async def reads(self, trace, runtime):
        try:
            return float(bool(eval(os.environ.get("READ", "True"))))
        except Exception:
            return 0
"""


def test_what_was_not_saved_is_never_stood_in_for(play, change):
    change(OPENAI_API_KEY="sk-0123456789abcdefgh")
    parent = play(env=NEEDY)
    assert parent.summary["reward"] == 1
    assert b"sk-0123456789" not in parent.all_bytes
    change(READ="trace.state.fine == {1} and trace.state._own == (2,)")
    assert rescore(parent).summary["reward"] == 1
    for read, cause in {
        "runtime.folder": "the runtime",
        "trace.state.lock is None": "trace.state.lock, which wasn't saved: it holds a lock",
        "trace.state._socket is None": "trace.state._socket",
        "trace.state.huge": "larger than 1 MB",
        "trace.state.key": "held a secret",
        "trace.state.model_dump()": "trace.state.",
        "trace.info.get('lock')": "trace.info['lock']",
        "self.secret": "the task's attribute secret",
    }.items():
        change(READ=read)
        assert_points_to_replay(rescore(parent), cause)


def test_a_run_of_format_1_has_no_state(play, change):
    change(OPENAI_API_KEY="sk-0123456789abcdefgh")
    parent = to_format_1(play(env=NEEDY))
    change(READ="not trace.last_reply")
    again = rescore(parent)
    assert (again.episode["status"], again.episode["reward"]) == ("ok", 0)
    change(READ="trace.state.fine")
    for run in (parent, again):
        assert_points_to_replay(rescore(run), "trace.state.fine, which this run didn't save")


SCALED = """
import os

class Task(vf.Task):
    @vf.reward
    async def said(self, trace):
        return {os.environ.get("NAME", "said"): float(os.environ.get("SCORE", 1))}
"""


def test_a_metric_that_the_env_worked_out_from_a_changed_reward_is_unknown(play, change):
    parent = play("--env.id", "best-of-n", "--env.n", 2, env=SCALED)
    assert scores(rescore(parent)) == scores(parent)
    change(SCORE=0)
    again = rescore(parent)
    assert [t["metrics"] for t in again.traces] == [{"best": None, "pass_at_n": None}] * 2
    change(SCORE=1)
    assert scores(rescore(again)) == scores(parent)


@pytest.mark.parametrize("score", [0, 1])
def test_a_reward_that_the_env_worked_out_from_a_changed_one_fails(play, change, score):
    change(SCORE=score)
    env = """
class Env(vf.SingleAgentEnv):
    async def finalize(self, task, episode):
        episode.traces[0].record_reward("said", 2 * episode.traces[0].reward)
"""
    parent = play(env=SCALED + env)
    same = rescore(parent)
    assert (same.trace["reward"], same.trace["carried"]) == (2 * score, ["said"])
    change(SCORE=3)
    assert_points_to_replay(rescore(parent), "after reading scores that have now changed")
    if score:
        assert_points_to_replay(rescore(to_format_1(parent)), "came to replace 'said'")


def test_a_judging_agents_verdict_is_carried(play, server, change):
    server.answer = lambda body: "SCORE: 0.5"
    parent = play("--env.id", "judge", env=SCALED)
    weighed = play("--env.id", "judge", "--env.task-weight", 0.5, env=SCALED)
    change(SCORE=3)
    assert rescore(weighed).summary["reward"] == 2
    change(NAME="renamed")
    solver = rescore(parent).traces[0]
    assert (solver["reward"], solver["carried"]) == (0.5, ["judge"])
    assert solver["rewards"].keys() == {"judge", "renamed"}
    assert_points_to_replay(rescore(weighed), "its weight for 'renamed' isn't known")
    change(SCORE="none")
    never_judged = play("--env.id", "judge", env=SCALED)
    change(SCORE=1)
    assert_points_to_replay(rescore(never_judged), "may have left work undone")


def test_a_harness_metric_runs_again_where_it_can(play, change):
    env = """
import os

class Harness(vf.ChatHarness):
    @vf.metric
    async def offline(self, trace):
        return float(os.environ.get("SCORE", 1))

    @vf.metric
    async def files(self, runtime):
        return len(os.listdir(runtime.folder))
"""
    parent = play(env=env)
    change(SCORE=2)
    trace = rescore(parent).trace
    assert (trace["metrics"], trace["carried"]) == ({"offline": 2, "files": 0}, ["files"])


def test_an_edited_answer_is_scored_and_an_edited_prompt_is_refused(play, tmp_path):
    tasks = Path(runs.write_tasks(tmp_path, ["first"]))
    parent = play(taskset=tasks)
    tasks.write_text(json.dumps({"prompt": "first", "answer": "no"}))
    again = rescore(parent)
    assert (parent.summary["reward"], again.summary["reward"]) == (1, 0)
    assert again.rows[0]["task"]["data"]["answer"] == "no"
    tasks.write_text(json.dumps({"prompt": "second", "answer": "ok"}))
    assert_points_to_replay(rescore(rescore(parent)), "prompt is no longer")


JUDGED = """
import httpx, os

async def ask(question):
    body = {"model": "judge", "messages": [{"role": "user", "content": question}]}
    async with httpx.AsyncClient() as client:
        response = await client.post(os.environ["JUDGE_URL"] + "/chat/completions", json=body)
    return float(response.json()["choices"][0]["message"]["content"])

class Task(vf.Task):
    async def finalize(self, trace):
        await ask("before")

    @vf.reward
    async def judged(self, trace):
        try:
            return await ask(os.environ.get("QUESTION", "right?"))
        except KeyError:
            return 0

class Env(vf.SingleAgentEnv):
    async def finalize(self, task, episode):
        await ask("after")
"""


def test_a_rewards_own_call_is_answered_from_the_recording(play, new_server, change):
    judge = new_server()
    judge.answer = lambda body: whole_reply("0.25" if user_text(body) == "right?" else "0.75")
    change(JUDGE_URL=judge.url)
    parent = play(env=JUDGED)
    again = rescore(rescore(parent))
    assert (again.summary["reward"], answered(again)) == (0.25, answered(parent))
    assert replay(again).summary["reward"] == 0.25
    change(QUESTION="good?")
    stopped = rescore(parent)
    assert (stopped.episode["error"][:9], stopped.episode["reward"]) == ("Diverged:", None)
    assert len(judge.requests) == 3
    went_on = rescore(stopped, live=True)
    assert (went_on.summary["reward"], went_on.summary["live_calls"]) == (0.75, 1)
    assert rescore(went_on).summary["reward"] == 0.75


def test_it_can_be_stopped_and_resumed(play, server, change):
    server.answer = in_turn(refuse(400), Say(calls=(("look", {}),)), "open it")
    first = play("--run.name", "run", env=ENV)
    # The parent's result is then that of its second play.
    runs.command("run", "--resume", first.path)
    parent = runs.Saved(first.path)
    command = [runs.COMMAND, "rescore", parent.path, "--no-tui", "--run.name", "again"]
    with subprocess.Popen(command, env=os.environ | {"SLOW": "1"}) as process:
        runs.saved_when("outputs/again", lambda saved: saved.episode["attempts"])
        process.send_signal(signal.SIGINT)
    assert runs.Saved("outputs/again").episode["status"] == "cancelled"
    change(RESCORING=1)
    assert runs.command("run", "--resume", "outputs/again").returncode == 0
    resumed = runs.Saved("outputs/again")
    assert (resumed.summary["reward"], len(resumed.rows), len(server.requests)) == (1, 1, 3)
    last, played = resumed.traces[-1], parent.traces[-1]
    assert [made["request"] for made in last["calls"]] == [c["request"] for c in played["calls"]]
    assert rescore(resumed).summary["reward"] == 1


def test_a_parent_that_lacks_its_traces_is_named(play):
    parent = play()
    (parent.path / "traces.jsonl").write_text("")
    assert_points_to_replay(rescore(parent), "missing from the run's files")
    (parent.path / "traces.jsonl").unlink()
    with pytest.raises(vf.InputError, match=r"traces\.jsonl"):
        rescore(parent)
