"""Replies and refusals in the shapes that each provider gives them."""

import json
import random
import socket
import threading

import pytest

from support import runs
from support.server import DONE, Raw, Say, call, delta, event, in_turn, refuse, user_text
from vf_engine.llm.dialects.chat import ChatReply
from vf_engine.llm.faults import status_failure
from vf_engine.llm.usage import read_usage

TOOLS = """
class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    def echo(self, text: str = "") -> str:
        return text

class Task(Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]
"""
ECHO = {"id": "c", "type": "function", "function": {"name": "echo", "arguments": "{}"}}
SIGNED = {"extra_content": {"google": {"thought_signature": "SIG"}}}
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
JSON = {"Content-Type": "application/json"}


def error(status, headers=None, **fields):
    return Raw([json.dumps([{"error": fields}]).encode()], status, JSON | (headers or {}))


@pytest.mark.parametrize(
    ("deltas", "returned"),
    [
        ([{"tool_calls": [ECHO | SIGNED]}], {"tool_calls": [ECHO | SIGNED]}),
        ([SIGNED, {"tool_calls": [ECHO]}], {**SIGNED, "tool_calls": [ECHO]}),
        (
            [{"content": None, "reasoning_content": ""}, {"tool_calls": [ECHO]}],
            {"reasoning_content": "", "tool_calls": [ECHO]},
        ),
        (
            [{"notes": "a", "name": "M"}, {"notes": "b", "name": "M", "tool_calls": [ECHO]}],
            {"notes": "ab", "name": "M", "tool_calls": [ECHO]},
        ),
        (
            [{"reasoning": "r", "channel": "analysis", "audio": None}, {"tool_calls": [ECHO]}],
            {"reasoning": "r", "tool_calls": [ECHO]},
        ),
        (
            [
                {"content": [THOUGHT]},
                {"content": [THOUGHT]},
                {"content": "x", "tool_calls": [ECHO]},
            ],
            {
                "content": [
                    {"type": "thinking", "thinking": [{"type": "text", "text": "hmhm"}]},
                    {"type": "text", "text": "x"},
                ],
                "tool_calls": [ECHO],
            },
        ),
    ],
    ids=["gemini", "on the message", "deepseek", "unknown fields", "groq", "mistral"],
)
def test_what_a_provider_attaches_goes_back_as_it_came(play, server, deltas, returned):
    server.answer = in_turn(Raw([*(delta(**each) for each in deltas), delta("stop")]), "ok")
    saved = play(env=TOOLS)
    assert server.bodies[1]["messages"][1] == {"role": "assistant", **returned}
    assert [made["request"] for made in saved.trace["calls"]] == server.bodies


def test_thinking_parts_are_not_the_answer(play, server):
    server.answer = lambda body: Raw([delta(content=[THOUGHT]), delta("stop", content="12")])
    message = play().rows[0]["traces"][0]["nodes"][1]["message"]
    assert (message["content"], message["reasoning_content"]) == ("12", "hm")


def test_parallel_calls_stay_apart_however_they_are_marked():
    for seed in range(300):
        rng = random.Random(seed)
        has_ids, has_indexes, repeats_names = (rng.random() < 0.5 for _ in range(3))
        made = [
            (rng.choice("fg"), json.dumps({"a": rng.choice([{"b": {}}, "}{", "{}", 1])}))
            for _ in range(rng.randint(1, 4))
        ]
        fragments = []
        for number, (name, arguments) in enumerate(made):
            cuts = sorted(rng.sample(range(len(arguments)), rng.randint(0, 3)))
            for start, end in zip([0, *cuts], [*cuts, None], strict=True):
                is_first = len(fragments) == 0 or fragments[-1][0] != number
                function = {"name": name if is_first or repeats_names else None}
                fields = {"function": function | {"arguments": arguments[start:end]}}
                fields["index"] = number if has_indexes else seed % 2 or None
                fields["id"] = f"id{number}" if has_ids and is_first else ""
                fragments.append((number, fields))
        reply = ChatReply()
        for _, fields in fragments:
            reply.feed(delta(tool_calls=[fields]))
        calls = reply.message()["tool_calls"]
        assert [tuple(each["function"].values()) for each in calls] == made, seed
        assert len({each["id"] for each in calls}) == len(made)


def test_a_tasks_messages_are_sent_as_given(play, server, tmp_path):
    cached = {"type": "text", "text": "Read.", "cache_control": {"type": "ephemeral"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA", "detail": "low"}}
    prompt = [
        {"role": "system", "content": [cached]},
        {"role": "user", "name": "ann", "content": [cached, image]},
        {"role": "assistant", "name": "bo", "content": [cached], "tool_calls": [ECHO | SIGNED]},
        {"role": "tool", "tool_call_id": "c", "content": "x", "cache_control": {"ttl": "1h"}},
    ]
    play(taskset=runs.write_tasks(tmp_path, [prompt]))
    assert server.bodies[0]["messages"] == prompt


@pytest.mark.parametrize(
    "reason", ["insufficient_system_resource", "aborted", "server_interrupted", "network_error"]
)
def test_a_reply_that_the_server_ended_is_retried(play, server, reason):
    server.answer = in_turn(Say("The answer is", finish=reason), "12")
    assert [made["finish_reason"] for made in play().trace["calls"]] == [reason, "stop"]


def test_other_words_for_length_truncate(play, server):
    server.answer = lambda body: Say("The", finish="model_length")
    assert play().summary["truncated"] == 1


@pytest.mark.parametrize(
    ("answer", "remark"),
    [
        (Say("a a a", finish="repetition"), "a reply ended on the finish reason repetition"),
        (Say("word " * 100), "the server ignored the token limit"),
    ],
)
def test_a_server_that_does_otherwise_than_asked_is_remarked_on(play, server, answer, remark):
    server.answer = lambda body: answer
    saved = play("--sampling.max-completion-tokens", 10)
    assert saved.trace["calls"][0]["remarks"] == [remark]
    assert saved.summary["remarks"] == {remark: 1}
    assert f"{remark} in 1 episode" in runs.command("summary", saved.path).stdout


@pytest.mark.parametrize("wobble", [0, 1])
def test_a_prompt_that_the_server_cuts_is_remarked_on_and_compacted(play, server, wobble):
    def answer(body):
        counted = min(2048 - wobble * len(server.requests), len(json.dumps(body["messages"])) // 4)
        usage = {"prompt_tokens": counted, "completion_tokens": 20}
        if body.get("tool_choice") == "none" or len(server.requests) > 6:
            return Say("done", usage=usage)
        return Say(calls=(("echo", {"text": "word " * 2000}),), usage=usage)

    server.answer = answer
    saved = play("--env.agent.harness.compaction.summarize-at-tokens", 16_000, env=TOOLS)
    assert saved.summary["compactions"] == 1
    assert list(saved.summary["remarks"]) == ["the server seems to have cut the prompt"]


def test_text_with_long_tokens_is_not_taken_for_a_cut_prompt(play, server, tmp_path):
    server.answer = lambda body: Say("ok", usage={"prompt_tokens": 400, "completion_tokens": 1})
    assert (
        play(taskset=runs.write_tasks(tmp_path, ["=" * 9000 + " " * 9000])).summary["remarks"] == {}
    )


@pytest.mark.parametrize(
    ("reported", "output", "cost"),
    [
        ({"total_tokens": 15, "completion_tokens_details": {"reasoning_tokens": 3}}, 5, None),
        ({"total_tokens": 115, "completion_tokens_details": {"reasoning_tokens": 100}}, 105, None),
        ({"total_tokens": 18, "completion_tokens_details": {"reasoning_tokens": 3}}, 8, None),
        ({"total_tokens": 115}, 105, None),
        ({"total_tokens": 115, "prompt_tokens_details": {"cached_tokens": 100}}, 5, None),
        ({"cost": 0, "cost_details": {"upstream_inference_cost": 0.5}}, 5, 0.5),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5, 5.25),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 5, 0.5),
        ({"cost": 0, "cost_details": {"upstream_inference_cost": None}}, 5, 0),
        ({"cost": {"total_cost": 0.5}}, 5, 0.5),
    ],
)
def test_tokens_and_cost_are_counted_once(reported, output, cost):
    usage = read_usage({"prompt_tokens": 10, "completion_tokens": 5, **reported})
    assert (usage.completion_tokens, usage.cost) == (output, cost)
    assert usage.total_tokens == reported.get("total_tokens", 15)


def test_a_budget_counts_what_the_users_own_key_is_billed(play, server):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0, "is_byok": True}
    usage["cost_details"] = {"upstream_inference_cost": 0.5}
    server.answer = lambda body: Say("ok", usage=usage)
    summary = play("-n", 20, "-c", 1, "--max-cost", 1).summary
    assert (summary["cost"], summary["status"]) == (1, "interrupted")


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, "", 1.5),
        ({"retry-after": "2"}, "Please try again in 9s", 2),
        ({}, '{"details": [{"retryDelay": "30s"}]}', 30),
        ({}, "Rate limit reached. Please try again in 1m26.5s. Visit", 86.5),
        ({}, "Please try again in 250ms.", 0.25),
        ({}, "Please retry after 7 seconds.", 7),
        ({}, "Too many requests per minute", 15),
        ({}, '{"headers": {"X-RateLimit-Reset": "1000000000000"}}', 0),
        ({}, "Try again in a moment", None),
    ],
)
def test_every_way_of_asking_for_a_wait_is_read(headers, body, seconds):
    assert status_failure(429, body.encode(), headers).retry_after == seconds


QUOTA = "You exceeded your current quota, please check your plan and billing details."
DAILY = [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "3s"}]
WINDOW = "This model's maximum context length is 8192 tokens. However, you requested 9020 tokens"


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (error(429, message=QUOTA, code="insufficient_quota"), "out of credit"),
        (error(429, message=QUOTA, details=DAILY), "out of credit or quota"),
        (error(400, message="Your credit balance is too low"), "out of credit"),
        (error(402, message="Pay up"), "out of credit"),
        (error(400, message="API key not valid. Please pass a valid API key."), "api-key-var"),
        (error(400, message="Unsupported parameter: 'max_tokens'"), "--sampling.max-tokens"),
        (error(400, message=WINDOW), "--sampling.max-tokens"),
        (error(400, message="smol does not support tools"), "no call has got a reply"),
        (Raw([event({"error": {"message": "bad max_tokens", "code": 400}})]), "--sampling.max-"),
        (error(429, {"Retry-After": "86400"}, message="Later"), "a wait of 24 hours"),
    ],
)
def test_a_refusal_of_every_call_stops_the_run_with_its_cause(play, server, refusal, cause):
    server.answer = lambda body: refusal
    summary = play("-n", 500, "-c", 4, "--sampling.max-tokens", 9000).summary
    assert (summary["status"], summary["scored"]) == ("interrupted", 0)
    assert cause in summary["reason"]
    assert len(server.requests) <= 12


@pytest.mark.parametrize("refusal", [error(429, message=QUOTA), refuse(401)])
def test_credit_or_a_key_that_runs_out_midway_stops_the_run(play, server, refusal):
    server.answer = lambda body: "ok" if len(server.requests) <= 20 else refusal
    summary = play("-n", 500, "-c", 4).summary
    assert (summary["status"], summary["scored"]) == ("interrupted", 20)
    assert summary["failed"] <= 8


def test_a_quota_by_the_minute_is_waited_out(play, server):
    server.answer = in_turn(error(429, message=QUOTA, details=[{"retryDelay": "0.05s"}]), "ok")
    saved = play()
    assert saved.episode["status"] == "ok" and saved.episode["retries"][0]["wait"] >= 0.05


def test_one_task_that_is_always_refused_stops_nothing(play, server):
    server.answer = lambda body: refuse(400) if user_text(body) == "task 0" else "ok"
    summary = play("-n", 3, "-r", 12, "-c", 2).summary
    assert (summary["status"], summary["failed"], summary["scored"]) == ("finished", 12, 24)


def test_an_episode_whose_first_call_overflows_fails(play, server):
    server.answer = in_turn("ok", refuse(400, WINDOW))
    saved = play("-n", 2, "-c", 1)
    assert [(each["status"], each["reward"]) for each in saved.episodes] == [
        ("ok", 1),
        ("failed", None),
    ]
    assert saved.episodes[1]["stops"] == ["context_overflow"]


def test_an_episode_that_times_out_with_no_reply_fails(play, server):
    server.answer = lambda body: Raw([threading.Event()])
    episode = play("--env.agent.timeout.rollout", 0.2).episode
    assert (episode["status"], episode["reward"]) == ("failed", None)


def test_a_scoring_timeout_counts_with_the_failures(play):
    env = """
    class Task(vf.Task):
        @vf.reward
        async def tests(self, task):
            if task.idx:
                await asyncio.Event().wait()
            return 1
    """
    saved = play("-n", 4, "--env.agent.timeout.scoring", 1, env=env)
    summary = saved.summary
    assert (summary["reward"], summary["reward_with_failed"], summary["failed"]) == (1, 0.25, 3)
    assert summary["stops"]["scoring_timeout"] == 3
    assert sum(not row["ok"] for row in saved.rows) == 3


def test_llama_cpps_window_is_read_under_any_name(play, server):
    server.models = [{"id": "smol.gguf", "meta": {"n_ctx": 2048, "n_ctx_train": 8192}}]
    assert play("--env.agent.harness.compaction", "true").trace["compaction_threshold"] == 1024


def test_a_connection_that_the_server_closes_as_it_is_reused_fails_no_call(play):
    """It keeps each connection open after a reply, and closes it at the next request."""
    reply = b"".join(call("echo").raw({"messages": []}).pieces[:-2]) + DONE
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(reply)

    def serve(listener):
        for _ in range(4):
            connection, _ = listener.accept()
            with connection, connection.makefile("rb") as request:
                lines = iter(request.readline, b"\r\n")
                sizes = [int(line[15:]) for line in lines if line.lower().startswith(b"content-l")]
                request.read(sizes[0])
                connection.sendall(head + reply)
                request.read(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        flags = "--client.base-url", url, "--call-retries", 0, "--env.agent.max-turns", 4
        calls = play(*flags, env=TOOLS).trace["calls"]
    assert [made["error"] for made in calls] == [None] * 4


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("ALL_PROXY", "socks5://127.0.0.1:9", "$ALL_PROXY names a SOCKS proxy"),
        ("SSL_CERT_FILE", "gone.pem", "$SSL_CERT_FILE names gone.pem"),
    ],
)
def test_a_network_setting_that_cant_work_is_named(tmp_path, monkeypatch, variable, value, cause):
    for name in ("https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv(variable, value)
    flags = "-n", 1, "--client.base-url", "https://127.0.0.2:9/v1", "--dry-run"
    done = runs.command("run", runs.write_env(tmp_path), *flags)
    assert done.returncode == 2 and cause in done.stderr and "failed to load" not in done.stderr


def test_each_rollout_has_a_seed_of_its_own(play, server):
    saved = play("-n", 2, "-r", 3, "--sampling.seed", 7)
    assert sorted(body["seed"] for body in server.bodies) == [7, 7, 8, 8, 9, 9]
    for episode in saved.episodes:
        (trace,) = episode["attempts"][0]["traces"]
        assert trace["sampling"]["seed"] == {"value": 7 + episode["rollout"], "source": "run"}


def test_the_attempts_of_best_of_n_have_different_seeds(play, server):
    play("-r", 2, "--env.id", "best-of-n", "--sampling.seed", 7)
    assert len({body["seed"] for body in server.bodies}) == len(server.bodies) == 8
