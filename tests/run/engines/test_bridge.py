"""Unmodified verifiers envs, on the real verifiers."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.runs import ENVS, Saved, command, saved_when, until
from support.server import Raw, Say, after, call, delta, event, in_turn, refuse, user_text
from vf_engine.read.formats.opening import open_run

pytestmark = pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")
ENV = ENVS / "on_verifiers.py"
SCRIPT = ("--env.agent.harness.id", "on_verifiers", "--env.agent.harness.script")
KEY = "sk-model-0123456789"


@pytest.fixture(autouse=True)
def keys(isolated, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY)
    monkeypatch.setenv("JUDGE_KEY", "judge")


@pytest.fixture
def bridge(start):
    def play(*flags, status=0):
        process = start(ENV, "-n", 1, *flags)
        _, errors = process.communicate(timeout=140)
        assert process.returncode == status, errors
        return Saved("outputs/run")

    return play


def calls_of(saved):
    return [made for trace in saved.traces for made in trace["calls"]]


def test_it_keeps_what_verifiers_throws_away(bridge, server):
    server.answer = in_turn(refuse(400, "bad luck"), refuse(503), "first ok", "second ok")
    saved = bridge(
        *("--env.agent.harness.id", "null", "--env.breaks-once", "true"),
        *("--env.agent.retries.max-retries", 1, "--env.retries.max-retries", 1),
        *("--sampling.temperature", 0.9, "--sampling.chat-template-kwargs.think", "false"),
        *("--env.agent.sampling.seed", 8, "--sampling.top-k", 20),
        *("--client.api-key-var", "MODEL_KEY", "--client.headers.X-Team", "team-0123456789"),
    )
    assert [made["request"] for made in calls_of(saved)] == server.bodies
    assert all(made["exact"] for made in calls_of(saved))
    assert [made["error"] and made["error"]["status_code"] for made in calls_of(saved)] == [
        *(400, 503, None, None)
    ]
    assert [trace["abandoned"] for trace in saved.traces] == [True, True, False]
    assert saved.traces[1]["calls"][-1]["reply"]["content"] == "first ok"
    assert [retry["level"] for retry in saved.episode["retries"]] == ["agent", "call", "episode"]
    assert "the grader is down" in saved.episode["attempts"][0]["error"]["message"]
    assert saved.traces[-1]["sampling"] == {
        "chat_template_kwargs.think": {"value": False, "source": "run"},
        "seed": {"value": 8, "source": "agent"},
        "temperature": {"value": 0.2, "source": "env"},
        "top_k": {"value": 20, "source": "run"},
    }
    assert (saved.summary["reward"], saved.summary["retried"]) == (1, 1)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY.encode() not in saved.all_bytes and b"team-0123456789" not in saved.all_bytes

    from verifiers.v1 import WireTrace
    from verifiers.v1.utils.trace_store import read_episodes

    (episode,) = read_episodes(saved.path, WireTrace)
    assert episode.traces[0].agent.config.client.base_url == server.url


def test_the_bash_harness_shows_its_tools_and_its_compaction(bridge, server):
    large = {"prompt_tokens": 900, "completion_tokens": 5}
    small = {"prompt_tokens": 50, "completion_tokens": 5}
    server.answer = in_turn(
        Say(calls=(("bash", {"command": "echo $((6 * 7))"}),), usage=large),
        Say("the story so far", usage=large),
        Say("ok", usage=small),
    )
    saved = bridge(
        *("--env.agent.harness.id", "bash"),
        *("--env.agent.harness.compaction.summarize-at-tokens", 700),
    )
    assert [made["request"] for made in calls_of(saved)] == server.bodies
    (compaction,) = saved.trace["compactions"]
    assert (compaction["summary"], compaction["inferred"]) == ("the story so far", True)
    assert (saved.summary["compactions"], saved.trace["compaction_threshold"]) == (1, 700)
    assert "[tool bash]\n  42" in command("show", saved.path).stdout


def test_links_give_sub_agents_and_summaries_and_a_judge_is_captured(bridge, server, new_server):
    judge = new_server()
    message = {"role": "assistant", "content": "yes"}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    verdict = json.dumps({"choices": choices}).encode()
    judge.answer = lambda body: Raw([verdict], headers={"Content-Type": "application/json"})
    server.answer = in_turn(call("rlm"), "helped", "", "a summary", "ok")
    saved = bridge(*SCRIPT, "recursive", "--env.taskset.task.judge-url", judge.url)
    agent, judged = saved.traces
    assert [(made["purpose"], made["subagent"]) for made in agent["calls"]] == [
        *(("turn", None), ("turn", 1), ("summary", None), ("summary", None), ("turn", None))
    ]
    assert [(c["accepted"], c["inferred"]) for c in agent["compactions"]] == [
        *((False, False), (True, False))
    ]
    assert (judged["agent"], judged["calls"][0]["request"]) == ("vf.Judge", judge.bodies[0])
    assert judged["calls"][0]["reply"]["content"] == "yes"
    assert (saved.summary["reward"], saved.summary["stops"]) == (1, {"agent_completed": 1})


def test_a_judges_key_is_hidden_and_a_nan_reward_fails(bridge, new_server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", key := "sk-judge-0123456")
    (judge := new_server()).answer = lambda body: refuse(401, f"{key} is wrong")
    saved = bridge(*SCRIPT, "chat", "--env.taskset.task.judge-url", judge.url, status=1)
    assert "is wrong" in saved.store.rows[0].error
    files = [path for path in Path("outputs/run").rglob("*") if path.is_file()]
    assert [path.name for path in files if key.encode() in path.read_bytes()] == []
    shutil.rmtree("outputs/run")
    saved = bridge(*SCRIPT, "chat", "--env.taskset.task.scale", "+nan", status=1)
    assert "reward 'said' is nan" in saved.store.rows[0].error
    assert saved.traces[0]["ok"] is False


def named(kind, **fields):
    return f"event: {kind}\n".encode() + event({"type": kind, **fields})


def test_the_other_dialects_are_captured_and_stream(start, server):
    part = {"type": "output_text", "text": "from responses", "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    response = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "completed",
        "output": [{**item, "content": [part]}],
        "usage": None,
        "tools": [],
    }
    opening = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
    usage = {"input_tokens": 5, "output_tokens": 2}
    holds = threading.Event(), threading.Event()
    server.answer = in_turn(
        Raw(
            [
                named("response.output_text.delta", delta="from resp"),
                holds[0],
                named("response.completed", response=response),
            ]
        ),
        Raw(
            [
                named("message_start", message={**opening, "usage": usage}),
                named("content_block_start", index=0, content_block={"type": "text", "text": ""}),
                named("content_block_delta", index=0, delta={"type": "text_delta", "text": "ok"}),
                holds[1],
                named("content_block_stop", index=0),
                named("message_delta", delta={"stop_reason": "end_turn"}, usage=usage),
                named("message_stop"),
            ]
        ),
    )
    process = start(ENV, "-n", 1, *SCRIPT, "dialects", "--sampling.max-tokens", 30)
    reader = saved_when("outputs/run", lambda saved: saved.store.running).reader

    def streamed(request):
        reader.catch_up(), reader.take_tokens()
        return (reply := reader.store.live_reply(0, request, 0)) and reply.content

    for request, words in enumerate(("from resp", "ok")):
        assert until(lambda: streamed(request)) == words  # noqa: B023
        holds[request].set()
    reader.close()
    assert process.wait() == 0
    trace = Saved("outputs/run").trace
    assert [made["request"] for made in trace["calls"]] == server.bodies
    assert [made["reply"]["content"] for made in trace["calls"]] == ["from responses", "ok"]
    assert trace["sampling"]["max_output_tokens"] == {"value": 30, "source": "run"}
    assert trace["sampling"]["store"] == {"value": False, "source": None}


def test_it_is_steered_interrupted_and_resumed_like_any_run(start, server):
    release, second = threading.Event(), threading.Event()

    def answer(body):
        if user_text(body) == "task 2" and len(body["messages"]) > 1 and not second.is_set():
            return Raw([delta(content="half"), second])
        return after(release, "ok")

    server.answer = answer
    process = start(ENV, "-n", 3, "-c", 1, *SCRIPT, "twice")
    until(lambda: server.in_flight == 1)

    def ctl(*words):
        assert command("ctl", "outputs/run", *words).returncode == 0

    ctl("concurrency", 2)
    until(lambda: server.in_flight == 2)
    ctl("cancel", "t1r0")
    until(lambda: len(server.bodies) == 3)
    ctl("pause")
    release.set()

    def are_held(saved):
        doing = [row.progress.now.kind for row in saved.store.running.values()]
        return doing == ["paused", "paused"]

    saved_when("outputs/run", are_held)
    assert len(server.bodies) == 3
    ctl("resume")
    saved_when("outputs/run", lambda saved: saved.store.totals.episodes == 1)
    ctl("rerun", "t0r0")
    saved_when("outputs/run", lambda s: (s.store.rows[0].plays, s.store.totals.episodes) == (2, 1))
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    saved = Saved("outputs/run")
    assert [episode["status"] for episode in saved.episodes] == ["ok", "cancelled", "cancelled"]
    assert saved.episodes[2]["attempts"][0]["traces"][0]["calls"][1]["reply"]["content"] == "half"

    second.set()
    refused = command("run", "--resume", "outputs/run", "--sampling.top-p", 0.5)
    assert (refused.returncode, "--sampling.top-p" in refused.stderr) == (2, True)
    assert start("--resume", "outputs/run").wait() == 0
    saved = Saved("outputs/run")
    assert (saved.summary["scored"], saved.summary["reward"]) == (3, 1)
    assert sorted(row["id"] for row in saved.rows) == ["t0r0", "t1r0", "t2r0"]


def test_primes_key_stays_home_and_nothing_is_uploaded_unasked(
    bridge, start, server, new_server, monkeypatch
):
    platform = new_server()
    monkeypatch.setenv("PRIME_API_KEY", "prime-0123456789")
    for name in ("PRIME_API_BASE_URL", "PRIME_TRACES_URL"):
        monkeypatch.setenv(name, f"http://{platform.host}")
    bridge("--env.taskset.words", "ok")
    assert "prime-" not in server.requests[0].headers["authorization"]
    assert platform.other_paths == []
    assert start(ENV, "-n", 1, "--push", "-o", "pushed").wait() == 0
    assert platform.other_paths
    assert "push" not in open_run("pushed/run").settings()


def test_a_wrong_key_stops_the_run_and_a_wrong_flag_never_starts_it(bridge, start, server):
    server.answer = lambda body: refuse(401)
    saved = bridge("-n", 500, "-c", 2, "--env.taskset.count", 500, status=1)
    assert "check --client.api-key-var" in saved.summary["reason"] and len(server.bodies) < 20
    process = start(ENV, "--env.taskset.cuont", 3)
    assert "did you mean --env.taskset.count?" in process.communicate()[1]


def test_without_verifiers_the_command_says_how_to_get_it():
    hide = "import sys; sys.modules['verifiers'] = None; from vf_tui.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", hide, "run", os.fspath(ENV)], capture_output=True, text=True
    )
    assert (done.returncode, "pip install 'verifiers==0.4.0'" in done.stderr) == (2, True)
