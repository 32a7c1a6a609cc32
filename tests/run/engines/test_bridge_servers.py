"""What real servers do, to an env that verifiers plays."""

import asyncio
from importlib.util import find_spec

import pytest

from support.runs import ENVS, Saved
from support.server import DONE, Raw, Say, delta, event, in_turn, refuse

pytestmark = pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")
SCRIPT = ("--env.agent.harness.id", "on_verifiers")


@pytest.fixture
def bridge(start):
    def play(*flags, status=0):
        process = start(ENVS / "on_verifiers.py", *SCRIPT, *flags)
        _, errors = process.communicate(timeout=140)
        assert process.returncode == status, errors
        return Saved("outputs/run")

    return play


def test_seeds_cost_and_reasoning_tokens(bridge, server):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115, "cost": 0}
    usage["cost_details"] = {"upstream_inference_cost": 0.5}
    server.answer = lambda body: Raw(
        [delta("stop", content="ok"), event({"choices": [], "usage": usage}), DONE]
    )
    saved = bridge("-n", 1, "-r", 3, "--env.agent.sampling.seed", 7, "--sampling.max-tokens", 50)
    assert sorted(body["seed"] for body in server.bodies) == [7, 8, 9]
    traces = [episode["attempts"][0]["traces"][0] for episode in saved.episodes]
    assert [trace["sampling"]["seed"] for trace in traces] == [
        {"value": seed, "source": "agent"} for seed in (7, 8, 9)
    ]
    assert (saved.summary["cost"], saved.summary["output_tokens"]) == (1.5, 315)
    assert saved.summary["remarks"] == {"the server ignored the token limit": 3}


def test_a_busy_server_fails_no_episode_though_the_harness_never_retries(bridge, server):
    async def slow():
        await asyncio.sleep(0.3)
        return "ok"

    server.answer = lambda body: slow() if server.in_flight <= 2 else refuse(429)
    summary = bridge("-n", 16, "--env.taskset.count", 16).summary
    assert (summary["failed"], summary["reward"]) == (0, 1)
    assert summary["refused_calls"] == len(server.requests) - 16


def test_a_fragment_or_no_reply_at_all_is_not_scored(bridge, server):
    overflow = refuse(400, "maximum context length is 9 tokens")
    server.answer = in_turn("ok", Say("ok", finish="aborted"), overflow)
    saved = bridge("-n", 3, "-c", 1)
    assert [each["status"] for each in saved.episodes] == ["ok", "failed", "failed"]
