import json
import random
import subprocess

import pytest

from support.server import Say, call, in_turn, refuse
from vf_engine import jsonio
from vf_engine.events.splice import splice, unsplice
from vf_engine.read.analysis.curl import curl_command
from vf_engine.read.analysis.diffs import line_changes, message_changes

STATE = """
class Counter(vf.State):
    calls: int = 0

class Task(vf.Task[vf.TaskData, Counter]):
    @vf.metric
    async def calls(self, trace):
        return trace.state.calls

class Harness(vf.ChatHarness):
    {}def prepare_prompt(self, prompt, state):
        state.calls += 1
        {}
"""


def hook(body, prefix=""):
    return STATE.format(prefix, body)


def contents(body):
    return [message.get("content") for message in body["messages"] if message["role"] != "tool"]


def recorded_requests(saved):
    ((_, detail),) = saved.reader.details(saved.store.rows)
    return detail, list(detail.requests.values())


@pytest.mark.parametrize("prefix", ["", "async "])
def test_it_runs_once_a_request_and_the_conversation_continues_from_it(play, server, prefix):
    server.answer = in_turn(refuse(503), call("x"), "ok")
    saved = play(
        env=hook('return [*prompt, vf.UserMessage(content=f"note {state.calls}")]', prefix)
    )
    assert [contents(body) for body in server.bodies] == [
        ["task 0", "note 1"],
        ["task 0", "note 1"],
        ["task 0", "note 1", None, "note 2"],
    ]
    assert saved.trace["metrics"] == {"calls": 2}
    assert [made["request"] for made in saved.trace["calls"]] == server.bodies


def test_none_changes_nothing_even_after_an_edit_in_place(play, server):
    saved = play(env=hook('prompt[0].content = "edited"; prompt.clear()'))
    assert contents(server.bodies[0]) == ["task 0"]
    assert recorded_requests(saved)[1][0].event.unprepared is None


def test_equal_messages_rebuilt_as_dicts_count_as_no_change(play, server):
    server.answer = in_turn(call("x"), "ok")
    saved = play(env=hook("return [message.model_dump() for message in prompt]"))
    assert [request.event.unprepared for request in recorded_requests(saved)[1]] == [None, None]


def test_an_edit_in_place_is_sent_and_never_rewrites_an_earlier_call(play, server):
    server.answer = in_turn(call("x"), call("x"), "ok")
    saved = play(env=hook('prompt[0].content += "\\nmore"; return prompt'))
    assert [body["messages"][0]["content"].count("more") for body in server.bodies] == [1, 2, 3]
    detail, requests = recorded_requests(saved)
    assert [jsonio.dumps(detail.body(request)) for request in requests] == server.raw_bodies

    thread, last = requests[2].thread, requests[2]
    (change,) = message_changes(thread.unprepared(last), thread.sent(last), detail.messages)
    assert line_changes(change) == [(" ", "task 0\nmore\nmore"), ("+", "more")]


@pytest.mark.parametrize(
    "body", ["raise KeyError('x')", "return 'text'", "return []", "return [1]"]
)
def test_a_broken_hook_fails_the_trace_and_sends_nothing(play, server, body):
    error = play(env=hook(body)).trace["error"]
    assert error["type"] == "HarnessError" and "Harness.prepare_prompt" in error["message"]
    assert server.requests == []


@pytest.mark.parametrize(
    "body", ["return None", "prompt[0].content = str(state.calls); return prompt"]
)
def test_the_journal_grows_with_the_length_of_a_trace_and_not_its_square(play, server, body):
    server.answer = lambda body: Say("y" * 200, (("x", {}),))
    short, long = (
        (play("--env.agent.max-turns", turns, env=hook(body)).path / "events.jsonl").stat().st_size
        for turns in (40, 160)
    )
    assert long < 4.2 * short


def test_any_list_survives_a_splice():
    for seed in range(500):
        rng = random.Random(seed)
        previous = rng.choices(range(12), k=rng.randint(0, 10))
        current = previous[: rng.randint(0, 10)] + rng.choices(range(20), k=rng.randint(0, 6))
        assert unsplice(previous, splice(previous, current)) == current


def test_the_curl_command_resends_the_same_body_and_names_its_secrets(
    play, server, tmp_path, monkeypatch
):
    nasty = 'it\'s $(touch pwned) `touch pwned` \\ "q" \x1b[0m é\n' + "x" * 200_000
    (tmp_path / "t.jsonl").write_text(json.dumps({"prompt": nasty}))
    monkeypatch.setenv("MY_KEY", "the-key")
    monkeypatch.setenv("HEADER_X_TEAM", "the-team")
    saved = play(
        "--client.api-key-var", "MY_KEY", "--client.headers.X-Team", "the-team", taskset="t.jsonl"
    )
    script = curl_command(saved.store.started.agents["agent"], saved.trace["calls"][0]["request"])
    assert "the-key" not in script and "the-team" not in script and "\x1b" not in script

    subprocess.run(["bash"], input=script, text=True, capture_output=True, check=True)
    assert server.bodies[1] == server.bodies[0]
    resent = server.requests[1].headers
    assert (resent["Authorization"], resent["X-Team"]) == ("Bearer the-key", "the-team")
    assert not (tmp_path / "pwned").exists()
