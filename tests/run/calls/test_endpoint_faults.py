"""What real servers do, over real HTTP."""

import json
import socket
import threading
import time

import pytest

from support import runs
from support.server import (
    DONE,
    DROP,
    Raw,
    Say,
    after,
    call,
    delta,
    event,
    in_turn,
    refuse,
    tool_results,
)

TOOLS = """
class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    def add(self, a: int, b: int = 1) -> int:
        return a + b

    @vf.tool
    def boom(self):
        raise KeyError("gone")

class Task(Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]
"""
JSON = {"Content-Type": "application/json"}
WHOLE = {"choices": [{"message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    "answer",
    [
        Raw([delta(content="hi"), delta("stop")]),
        Raw([delta(content="hi"), delta("stop"), DROP]),
        Raw(
            [
                bytes([byte])
                for byte in b": ping\r\n\r\n" + delta("stop", content="hi", novel=1) + DONE
            ]
        ),
        Raw([json.dumps(WHOLE, indent=1).encode()], headers=JSON),
    ],
    ids=["no done", "dropped after its finish", "a byte at a time", "not streamed"],
)
def test_a_good_reply(play, server, answer):
    server.answer = lambda body: answer
    saved = play()
    (only,) = saved.trace["calls"]
    assert (only["reply"]["content"], only["error"], only["usage"]) == ("hi", None, None)
    assert saved.summary["tokens_estimated"]


@pytest.mark.parametrize(
    ("answer", "partial", "message"),
    [
        (Raw([delta(content="par"), DONE]), "par", "no finish reason"),
        (Raw([delta(content="par"), threading.Event()]), "par", "sent nothing for 1s"),
        (Raw([delta(content="par"), event({"error": {"message": "GPU fell"}})]), "par", "GPU fell"),
        (Raw([delta(content="par"), delta("abort"), DONE]), "par", "'abort'"),
        (Raw([delta(content="par"), delta("error"), DONE]), "par", "'error'"),
        (Raw([DROP]), None, "broke"),
        (Raw([b'{"choices": null}'], headers=JSON), None, "no choices"),
        (Raw([event({"choices": []}), DONE]), None, "no choices"),
        (Raw([b"<html>Sign in</html>"], headers={"Content-Type": "text/html"}), None, "Sign in"),
        *((refuse(status, "later"), None, "later") for status in (408, 409, 429, 500, 503)),
    ],
)
def test_a_transient_fault_is_retried_with_the_same_bytes(play, server, answer, partial, message):
    server.answer = in_turn(answer, "ok")
    saved = play("--client.timeout.read", 1 if "1s" in message else 60)
    failed, succeeded = saved.trace["calls"]
    assert message in failed["error"]["message"]
    assert (failed["reply"] and failed["reply"]["content"]) == partial
    assert succeeded["error"] is None
    assert server.raw_bodies[0] == server.raw_bodies[1]
    assert (saved.summary["retried"], saved.summary["failed"]) == (1, 0)


@pytest.mark.parametrize(("flags", "calls"), [((), 6), (("--call-retries", 0), 1)])
def test_nothing_retries_beyond_the_budget(play, server, flags, calls):
    server.answer = lambda body: refuse(500)
    trace = play(*flags).trace
    assert len(server.requests) == len(trace["calls"]) == calls
    assert (trace["stop"], trace["error"]["status_code"], trace["reward"]) == (
        "provider_error",
        500,
        None,
    )


def test_a_bad_request_is_not_retried(play, server):
    server.answer = lambda body: refuse(400)
    assert play().summary["retried"] == 0
    assert len(server.requests) == 1


def test_retry_after_is_waited_out(play, server):
    times = []
    answers = in_turn(refuse(429, Retry_After="1"), "ok")
    server.answer = lambda body: (times.append(time.monotonic()), answers(body))[1]
    (retry,) = play().episode["retries"]
    assert "Retry-After" in retry["rule"]
    assert retry["wait"] >= 1
    assert times[1] - times[0] >= 0.99


def test_an_unknown_finish_reason_is_kept_and_said(play, server):
    server.answer = lambda body: Say("I can't", finish="content_filter")
    saved = play()
    assert saved.trace["calls"][0]["finish_reason"] == "content_filter"
    assert "content_filter" in saved.trace["stop_explained"]
    assert "finish_reason" not in saved.rows[0]["traces"][0]["calls"][0]


def test_reasoning_that_runs_out_of_tokens_is_a_truncated_turn(play, server):
    server.answer = lambda body: Say(reasoning="hmm", finish="length")
    saved = play("--sampling.max-tokens", 5)
    assert (saved.episode["status"], saved.trace["truncated"], saved.trace["reward"]) == (
        "ok",
        True,
        1,
    )
    assert "max_tokens is 5). Change it with --sampling.max-tokens" in saved.trace["stop_explained"]


def detail(**fields):
    return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}


@pytest.mark.parametrize(
    ("deltas", "sent_back"),
    [
        ([{"reasoning": "a"}, {"reasoning": "b"}], {"reasoning": "ab"}),
        ([{"reasoning_content": "ab"}], {"reasoning_content": "ab"}),
        (
            [{"reasoning": "ab", "reasoning_content": "ab"}],
            {"reasoning": "ab", "reasoning_content": "ab"},
        ),
        (
            [detail(text="a"), detail(text="b"), detail(signature="s")],
            detail(text="ab", signature="s"),
        ),
        ([{"reasoning": "ab", **detail(text="ab")}], {"reasoning": "ab", **detail(text="ab")}),
    ],
)
def test_reasoning_is_kept_once_and_sent_back_as_it_came(play, server, deltas, sent_back):
    calls = [{"index": 0, "id": "c", "function": {"name": "add", "arguments": '{"a": 1}'}}]
    first = Raw([*(delta(**fields) for fields in deltas), delta("tool_calls", tool_calls=calls)])
    server.answer = in_turn(first, "ok")
    saved = play(env=TOOLS)
    returned = server.bodies[1]["messages"][1]
    assert {key: value for key, value in returned.items() if "reasoning" in key} == sent_back
    assert saved.rows[0]["traces"][0]["nodes"][1]["message"]["reasoning_content"] == "ab"


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("add", '{"a": 1', 'one JSON object, not: {"a": 1'),
        ("add", "", "a\n  Field required"),
        ("add", "[1, 2]", "one JSON object"),
        ("add", json.dumps('{"a": 1}'), "one JSON object"),
        ("add", '{"a": "many"}', "valid integer"),
        ("subtract", "{}", "there is no tool 'subtract'; the tools are: add, boom"),
        ("boom", "", "Error executing tool boom: 'gone'"),
    ],
)
def test_a_bad_tool_call_is_an_error_that_the_model_can_read(play, server, name, arguments, result):
    server.answer = in_turn(Say(calls=((name, arguments),)), "ok")
    assert play(env=TOOLS).episode["status"] == "ok"
    assert result in tool_results(server.bodies[1])[0]


@pytest.mark.parametrize("status", [400, 413, 500])
def test_an_overflow_is_its_own_stop_and_is_scored(play, server, status):
    server.answer = in_turn(call("add", a=1), refuse(status, "maximum context length is 9 tokens"))
    trace = play(env=TOOLS).trace
    assert (trace["stop"], trace["reward"], len(server.requests)) == ("context_overflow", 1, 2)


def test_limits_work_from_an_estimate_when_usage_is_missing(play, server):
    server.answer = lambda body: Say("x" * 400, (("add", {"a": 1}),), usage=False)
    trace = play("--env.agent.max-output-tokens", 300, env=TOOLS).trace
    assert (trace["stop"], len(trace["calls"])) == ("max_output_tokens", 3)
    assert "an estimated" in trace["stop_explained"]


def test_odd_characters_are_saved_and_sent_back(play, server):
    text = "a\x85b\u2028c\ud800d\x1b[31m\r"
    server.answer = in_turn(Say(text, (("add", {"a": 1}),)), "ok")
    saved = play(env=TOOLS)
    assert server.bodies[1]["messages"][1]["content"] == text
    assert [made["request"] for made in saved.trace["calls"]] == server.bodies
    assert saved.rows[0]["traces"][0]["nodes"][1]["message"]["content"] == text


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        (401, "--client.api-key-var"),
        (403, "--client.api-key-var"),
        (404, "the model 'm' (-m)"),
        (400, "(-m)"),
    ],
)
def test_a_wrong_key_or_model_stops_the_run_at_once(start, server, tmp_path, status, advice):
    server.answer = lambda body: refuse(status, "no way: not a valid model")
    run = start(runs.write_env(tmp_path), "-n", 10_000, "-c", 8)
    _, errors = run.communicate()
    assert run.returncode == 1
    assert advice in errors.splitlines()[-1] and "no way" in errors.splitlines()[-1]
    assert len(server.requests) <= 16


def test_a_url_that_only_serves_web_pages_stops_the_run(play, server):
    server.answer = lambda body: Raw(
        [b"<html>Welcome</html>"], headers={"Content-Type": "text/html"}
    )
    summary = play("-n", 1000, "-c", 1).summary
    assert summary["reason"].startswith("check --client.base-url") and summary["episodes"] == 3


def test_a_run_too_small_to_stop_early_finishes_and_still_names_the_flag(play, server):
    server.answer = lambda body: refuse(401)
    summary = play("-n", 2).summary
    assert (summary["status"], summary["failed"]) == ("finished", 2)
    assert summary["reason"].startswith("check --client.api-key-var: no key was sent")


def test_a_refused_connection_stops_the_run(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        done = runs.command("run", runs.write_env(tmp_path), "-n", 10_000, "--client.base-url", url)
    assert done.returncode == 1
    assert "check --client.base-url: can't connect" in done.stderr


def test_some_refusals_before_a_slow_success_stop_nothing(play, server):
    refused = threading.Event()

    def answer(body):
        if len(server.requests) == 1:
            return after(refused, "ok")
        if len(server.requests) == 4:
            threading.Timer(0.2, refused.set).start()
        return refuse(403)

    server.answer = answer
    summary = play("-n", 10, "-c", 4).summary
    assert (summary["status"], summary["episodes"], summary["failed"]) == ("finished", 10, 9)


def test_the_server_sees_all_of_1024_calls_at_once(start, server, tmp_path):
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    everyone = threading.Event()
    server.answer = lambda body: after(everyone, "ok")
    run = start(
        runs.write_env(tmp_path),
        *("-n", 1100, "-c", 1024),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)),
    )
    runs.until(lambda: server.in_flight == 1024)
    everyone.set()
    assert run.wait() == 0
    assert server.most_in_flight == 1024
    assert runs.Saved("outputs/run").summary["retried"] == 0
