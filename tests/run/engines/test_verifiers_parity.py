"""Against the real verifiers 0.4.0: the same conversations, rewards and row format."""

import json
import os
import subprocess
from functools import partial

import pytest

from support.runs import COMMAND, ENVS, Saved, command
from support.server import Raw, Say, call, delta, in_turn, refuse, tool_results, user_text

CONFIG = """
model = "m"
push = false
[client]
base_url = "{url}"
api_key_var = "DUMMY_KEY"
[sampling]
temperature = 0.9
max_tokens = 50
extra_body = {{ top_k = 20, style = {{ tone = "warm", length = "short" }} }}
[env.taskset]
id = "shop"
[env.shopper]
harness = {{ id = "null" }}
runtime = {{ type = "subprocess" }}
[env.clerk]
harness = {{ id = "null" }}
runtime = {{ type = "subprocess" }}
sampling = {{ top_k = 5, max_tokens = 20 }}
"""
CAREFUL = [
    (("cart_add", {"item": "tea", "count": "2"}), ("cart_list", {"skip": '["bag"]'})),
    (("cart_catalogue", {}),),
    (("cart_pay", {}),),
]


def shop_model(body):
    turn = sum(message["role"] == "assistant" for message in body["messages"])
    usage = {"prompt_tokens": 100 + 40 * turn, "completion_tokens": 7}
    if "tools" not in body:
        return Say(f"clerk {turn}", usage=usage)
    if user_text(body) == "buy carefully":
        if turn == len(CAREFUL):
            return Say(f"bought: {tool_results(body)[0]}", usage=usage)
        return Say("thinking aloud", CAREFUL[turn], usage=usage, reasoning="hm")
    count = 5 if user_text(body) == "buy greedily" else 1
    return Say(calls=(("cart_add", {"item": "jam", "count": count}),), usage=usage)


def comparable(body):
    """verifiers echoes each tool call's stream index, which is no part of a conversation."""
    for message in body["messages"]:
        for made in message.get("tool_calls", ()):
            made.pop("index", None)
    return json.dumps(body, sort_keys=True)


def results(rows):
    fields = ("rewards", "metrics", "stop_condition", "ok")
    return {
        (row["task"]["key"], trace["agent"]["name"], trace["agent"]["trainable"]): {
            **{field: trace[field] for field in fields},
            "messages": [node["message"] for node in trace["nodes"]],
        }
        for row in rows
        for trace in row["traces"]
    }


def play_on_both(name, config, model, *, new_server, tmp_path):
    """By engine, the bodies that were sent and the results that were saved. verifiers takes the
    fast path, which test_sameness.py holds to `vf-eval`."""
    source = (ENVS / name).read_text()
    bodies, rows = {}, {}
    for engine in ("vf_engine", "verifiers.v1"):
        server, folder = new_server(), tmp_path / engine
        server.answer = model
        folder.mkdir()
        (folder / name).write_text(source.replace("import vf_engine ", f"import {engine} "))
        (folder / "eval.toml").write_text(config.format(url=server.url))
        variables = {"PYTHONPATH": str(folder), "DUMMY_KEY": "dummy"}
        done = subprocess.run(
            [COMMAND, "run", "@", "eval.toml", "--no-rich", "--no-push", "--run.name", "run"],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=140,
        )
        assert done.returncode == 0, done.stderr
        bodies[engine] = sorted(map(comparable, server.bodies))
        lines = (folder / "outputs/run/traces.jsonl").read_bytes().splitlines()
        rows[engine] = results(map(json.loads, lines))
    return bodies, rows


@pytest.fixture
def both(new_server, tmp_path):
    return partial(play_on_both, new_server=new_server, tmp_path=tmp_path)


def test_one_env_sends_and_earns_the_same_on_both_engines(both):
    bodies, rows = both("shop.py", CONFIG, shop_model)
    stops = {result["stop_condition"] for result in rows["verifiers.v1"].values()}
    assert stops == {"agent_completed", "overfull", "max_turns", "user_closed"}
    assert len(bodies["verifiers.v1"]) == 18
    assert bodies["vf_engine"] == bodies["verifiers.v1"]
    assert rows["vf_engine"] == rows["verifiers.v1"]


RETURNS_CONFIG = """
model = "m"
client = {{ base_url = "{url}", api_key_var = "DUMMY_KEY" }}
env.taskset.id = "returns"
env.agent = {{ harness.id = "null", runtime.type = "subprocess" }}
"""


def test_tools_take_and_give_the_same_on_both_engines(both):
    kinds = [
        *("image", "helper", "mixed", "result", "failed", "empty result", "text", "audio"),
        *("link", "resource", "none", "empty", "blank", "nested", "holes", "table", "bytes"),
    ]
    texts = ["null", "[1]", '{"a": 1}', "12", "true", '"a"', ""]
    calls = (
        *(("give", {"kind": kind}) for kind in kinds),
        *((tool, {"text": text}) for tool in ("plain", "optional") for text in texts),
        ("optional", {}),
        ("optional", {"text": None}),
    )
    bodies, _ = both(
        "returns.py",
        RETURNS_CONFIG,
        lambda body: "done" if tool_results(body) else Say(calls=calls),
    )

    def answers(engine):
        messages = max((json.loads(body)["messages"] for body in bodies[engine]), key=len)
        return [message["content"] for message in messages if message["role"] == "tool"]

    ours = answers("vf_engine")
    assert len(ours) == len(calls)
    assert ours[0] == [{"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}}]
    assert ours == answers("verifiers.v1")


@pytest.fixture
def read_episodes():
    from verifiers.v1 import WireTrace
    from verifiers.v1.utils.trace_store import read_episodes

    return lambda path: read_episodes(path, WireTrace)


def test_verifiers_reads_the_demo_and_agrees_on_its_figures(read_episodes):
    assert command("demo", "-n", 12, "--run.name", "demo").returncode == 0
    saved = Saved("outputs/demo")
    theirs = {episode.id: episode for episode in read_episodes(saved.path)}
    assert len(theirs) == 12
    for ours in saved.episodes:
        episode = theirs[ours["id"]]
        final = [t for a in ours["attempts"] for t in a["traces"] if not t["abandoned"]]
        assert episode.ok == (ours["status"] == "ok")
        assert [t.is_truncated for t in episode.traces] == [t["truncated"] for t in final]
        assert episode.traces[0].reward == pytest.approx(ours["reward"])
        rejected = sum(not attempt["accepted"] for attempt in final[0]["compactions"])
        assert sum(not branch.trainable for branch in episode.traces[0].branches) == rejected


def test_verifiers_reads_rows_from_odd_endpoints(play, server, read_episodes):
    """An unknown finish reason, no usage, a lone surrogate, a failure and a cut-off tool call."""
    server.answer = in_turn(
        Raw([delta("eos", content="a \ud800 \u2028 b")]),
        refuse(400),
        call("missing"),
        Say(calls=(("missing", '{"a": '),), finish="length"),
        "done",
    )
    saved = play("-n", 3, "-c", 1, "--client.headers.X-Team", "blue", "--sampling.top-k", 3)
    first, second, third = read_episodes(saved.path)
    assert first.traces[0].last_reply == "a \ud800 \u2028 b"
    assert first.traces[0].calls[0].finish_reason is None
    assert first.traces[0].usage is None
    assert (second.ok, second.traces[0].last_error.status_code) == (False, 400)
    assert third.traces[0].assistant_messages[1].tool_calls[0].arguments == '{"a": '
