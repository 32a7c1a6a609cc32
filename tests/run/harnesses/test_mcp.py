import json
import subprocess
import sys

import pytest

from support.runs import ENVS, Saved, write_env
from support.server import call, cell, tool_results

PROGRAM = [sys.executable, str(ENVS / "mcp_counter.py")]


@pytest.fixture
def run_with(start, tmp_path):
    def run(entry, *flags):
        servers = json.dumps({"count": entry})
        start(
            write_env(tmp_path), "-n", 1, "--env.agent.harness.mcpServers", servers, *flags
        ).communicate()
        return Saved("outputs/run")

    return run


def test_chat_offers_a_stdio_servers_tools_and_rollouts_share_no_state(run_with, server):
    def answer(body):
        done = len(tool_results(body))
        return call("count_add-up", amount=(2, 3, -1)[done]) if done < 3 else "ok"

    server.answer = answer
    entry = {"command": PROGRAM[0], "args": PROGRAM[1:], "env": {"SOME_TOKEN": "a-private-value"}}
    saved = run_with(entry, "-r", 2, "-c", 1)
    assert server.bodies[0]["tools"][0]["function"]["description"] == "Add to the total."
    for body in (server.bodies[3], server.bodies[7]):
        assert tool_results(body)[:2] == ["2", "5"] and "add-up" in tool_results(body)[2]
    assert b"a-private-value" not in saved.all_bytes


def test_rlm_calls_an_http_servers_tools_as_functions(run_with, server):
    server.answer = lambda body: "ok" if tool_results(body) else cell("await count_add_up(4)")
    with subprocess.Popen([*PROGRAM, "http"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            entry = {"type": "http", "url": url, "headers": {"X-Key": "a-private-value"}}
            saved = run_with(entry, "--env.agent.harness.id", "rlm")
        finally:
            process.kill()
    assert tool_results(server.bodies[1]) == ["'4'"]
    assert b"a-private-value" not in saved.all_bytes


def test_a_server_that_cant_start_fails_the_trace_and_is_named(run_with):
    error = run_with({"command": "no-such-program"}).trace["error"]
    assert error["type"] == "ToolsetError" and "(count)" in error["message"]
