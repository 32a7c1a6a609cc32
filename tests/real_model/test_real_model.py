"""Against a real server: llama.cpp with a small model, whose window is 2,048 tokens.

REAL_MODEL_URL is its base URL, and REAL_MODEL the model's name.
"""

import os

import pytest

from support import runs
from support.server import tool_results

URL = os.environ.get("REAL_MODEL_URL")
pytestmark = [
    pytest.mark.skipif(not URL, reason="needs a model at REAL_MODEL_URL"),
    pytest.mark.timeout(600),
]
SHELF = """
class Shelf(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    def count(self, item: Literal["tea", "jam"]) -> str:
        "How many of an item are in stock."
        return f"There are 12 boxes of {item}. " * REPEATS

class Task(Task):
    @classmethod
    def toolsets(cls, config):
        return [Shelf(vf.ToolsetConfig())]

class Env(vf.Env[Config]):
    async def run(self, task, agents):
        await agents.agent.run(task.with_data(prompt='Call count with {"item": "tea"}.'))
"""
HEAD = """
from typing import Literal

class Config(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig()
"""
CHAT = """
class Env(vf.Env[Config]):
    async def run(self, task, agents):
        async with agents.agent.interaction(task.with_data(prompt=None)) as talk:
            for number in range(TURNS):
                padding = "The sky is blue today. " * REPEATS
                if (await talk.turn(f"{padding}What is {number} plus 1?")).terminated:
                    break
"""


@pytest.fixture
def real(tmp_path):
    def play(env, *flags, repeats=0, turns=0):
        source = f"{HEAD}\nREPEATS, TURNS = {repeats}, {turns}\n{env}"
        model = os.environ.get("REAL_MODEL", "smol")
        where = "-m", model, "--client.base-url", URL, "--call-retries", 0
        return runs.play(runs.write_env(tmp_path, source), "-n", 1, *where, *flags)

    return play


def errors_of(trace):
    return [made["error"] for made in trace["calls"] if made["error"]]


def test_twenty_turns_on_one_connection_fail_no_call(real):
    saved = real(CHAT, "--sampling.max-tokens", 3, turns=20)
    assert (len(saved.trace["calls"]), errors_of(saved.trace)) == (20, [])
    assert saved.summary["remarks"] == {}


def test_streamed_tool_calls_over_several_turns(real):
    flags = "--sampling.tool-choice", "required", "--sampling.temperature", 0
    saved = real(SHELF, *flags, "--sampling.max-tokens", 80, "--env.agent.max-turns", 3, repeats=1)
    calls = saved.trace["calls"]
    assert errors_of(saved.trace) == [] and len(calls) > 1
    assert calls[0]["reply"]["tool_calls"][0]["function"]["name"] == "count"
    assert tool_results(calls[1]["request"])[0].startswith("There are 12 boxes")
    assert saved.episode["status"] == "ok"


def test_an_overflow_is_a_stop(real):
    trace = real(CHAT, "--sampling.max-tokens", 3, repeats=130, turns=9).trace
    assert (trace["stop"], trace["reward"]) == ("context_overflow", 1)
    assert [error["status_code"] for error in errors_of(trace)] == [400]


def test_an_overflow_at_the_first_call_fails(real):
    assert real(CHAT, repeats=1000, turns=1).episode["status"] == "failed"


def test_it_compacts_by_the_servers_window(real):
    # A model this small rambles, and a stop sequence is what ends its summary.
    flags = "--env.agent.harness.compaction", "true", "--sampling.stop", "."
    saved = real(CHAT, *flags, "--sampling.max-tokens", 200, repeats=60, turns=5)
    assert saved.trace["compaction_threshold"] == 1024
    assert saved.summary["compactions"] >= 1
    assert (saved.trace["stop"], errors_of(saved.trace)) == ("user_closed", [])
