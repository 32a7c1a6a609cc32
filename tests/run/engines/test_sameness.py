"""The fast path beside `vf-eval`: the same bytes are sent, and the same traces are saved."""

import json
import os
import subprocess
import sys
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.runs import ENVS, Saved
from support.server import DONE, Raw, Say, call, delta, refuse, tool_results, whole_reply

pytestmark = [
    pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra"),
    pytest.mark.timeout(450),
]
PROGRAMS = Path(sys.executable).parent
_DIFFER_BY_RUN = {"id", "timing", "time", "timestamp", "traceback"}
_DIFFER_BY_SDK = {"user-agent", "x-stainless-package-version", "x-session-id"}
"""uv gives verifiers' harness the newest openai."""


def stable(value):
    if isinstance(value, list):
        return [*map(stable, value)]
    if not isinstance(value, dict):
        return value
    # A tool call's id comes from the model.
    dropped = set() if "arguments" in value else _DIFFER_BY_RUN
    return {key: stable(member) for key, member in value.items() if key not in dropped}


def headers_of(request):
    return sorted(
        (k.lower(), v) for k, v in request.headers.items() if k.lower() not in _DIFFER_BY_SDK
    )


@pytest.fixture
def same(server, real_home):
    def play(program, taskset, folder, flags):
        server.raw_bodies.clear(), server.requests.clear()
        variables = {
            # The real home keeps uv's cache, from which verifiers builds its harness.
            "HOME": real_home,
            "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(folder),
            **dict.fromkeys(("DUMMY_KEY", "JUDGE_KEY", "SOME_API_KEY"), "dummy"),
        }
        name = f"{program[0]}-{taskset}"
        flags = [*flags, "--no-rich", "--no-push", "--run.name", name, "-m", "m"]
        flags += ["--client.base-url", server.url, "--client.api-key-var", "DUMMY_KEY"]
        done = subprocess.run(
            [*program, taskset, *map(str, flags)],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert done.returncode == 0, done.stderr
        lines = Path("outputs", name, "traces.jsonl").read_bytes().splitlines()
        traces = [stable(trace) for line in lines for trace in json.loads(line)["traces"]]
        sent = sorted(zip(server.raw_bodies, map(headers_of, server.requests), strict=True))
        return sent, sorted(
            traces, key=lambda trace: (trace["task"]["key"], trace["agent"]["name"])
        )

    def compare(taskset, *flags, folder=ENVS):
        """Returns the traces."""
        their_sent, their_traces = play(["vf-eval"], taskset, folder, flags)
        sent, traces = play(["vf-tui", "run"], taskset, folder, flags)
        assert Saved(f"outputs/vf-tui-{taskset}").summary["engine_path"] == "fast path"
        assert sent == their_sent
        assert traces == their_traces
        return traces

    return compare


def first_prompt(body):
    content = next(each["content"] for each in body["messages"] if each["role"] == "user")
    return content if isinstance(content, str) else content[0]["text"]


def on_subprocess(agent, harness="null"):
    return f"--env.{agent}.harness.id", harness, f"--env.{agent}.runtime.type", "subprocess"


def piece(index, **function):
    head = {"id": f"piece{index}", "type": "function"} if "name" in function else {}
    return {"index": index, **head, "function": function}


IN_PIECES = Raw(
    [
        delta(role="assistant", content=None, refusal=None, vendor="a"),
        delta(
            role="assistant",
            reasoning_details=[{"type": "reasoning.text", "text": "h", "index": 0}],
        ),
        delta(reasoning_details=[{"type": "reasoning.text", "text": "m", "index": 0}], vendor="b"),
        delta(content="é \u2028", tool_calls=[piece(0, name="add", arguments="")]),
        delta(tool_calls=[piece(0, arguments='{"parts"'), piece(1, name="photo", arguments="{}")]),
        delta(tool_calls=[piece(0, arguments=": 3}")]),
        delta("tool_calls"),
        DONE,
    ]
)
SCRIPTS = {
    "build": [
        Say("first", (("add", {"parts": 2}), ("look", {})), reasoning="let me see"),
        IN_PIECES,
        Say(calls=(("jam", {}), ("missing", {}), ("add", {"parts": "many"}))),
        call("scrap"),
        "check it",
    ],
    "picture": [call("look"), call("add", parts=99)],
    "5 parts": ["darn"],
}


def test_tools_images_intercepts_a_judge_and_two_agents(same, server):
    def model(body):
        if body["model"] == "judge":
            return whole_reply("yes")
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        busy = turn == 1 and server.requests[-1].headers["x-stainless-retry-count"] == "0"
        if busy and first_prompt(body) == "picture":
            return refuse(500)
        return SCRIPTS[first_prompt(body)][turn]

    server.answer = model
    traces = same(
        *("workshop", "--env.taskset.prompts", "build", "picture"),
        *("--env.taskset.task.judge-url", server.url, "--sampling.temperature", 0.5),
    )
    assert sorted((t["stop_condition"], t["rewards"]["built"]["score"]) for t in traces) == [
        *(
            ("agent_completed", 0),
            ("agent_completed", 5),
            ("overloaded", 99),
        )
    ]
    agents = (body for body in server.bodies if body["model"] == "m")
    results = tool_results(max(agents, key=lambda body: len(body["messages"])))
    assert json.loads(results[1]) == {
        "found": ["vf_tool_.log"],
        "is_in_its_folder": True,
        "variables": ["0", None],
        "leads_its_group": True,
    }
    assert (results[2], results[3][0]["type"]) == ("5 parts, noted [2, 3]", "image_url")
    assert results[-1] == "not allowed"
    assert "oh dear" in str(traces)


def test_a_simulated_user_and_a_shell_that_compacts(same, server):
    def model(body):
        if "tools" not in body:
            return "###DONE###" if len(body["messages"]) > 4 else f"ask {len(body['messages'])}"
        if body.get("tool_choice") == "none":
            return "a summary"
        turn = len(tool_results(body))
        if "a summary" in first_prompt(body) or body["messages"][-1]["content"] == "ask 4":
            return "done"
        return [
            call("bash", command="echo one > note; ls -A; echo key=$SOME_API_KEY; exit 3"),
            call("edit", path="note", old_str="one", new_str="two"),
            Say(calls=(("bash", {"command": "cat note"}),), usage=large),
        ][turn]

    large = {"prompt_tokens": 3000, "completion_tokens": 1}
    server.answer, server.models = model, [{"id": "m", "max_model_len": 4000}]
    same(
        *("on_verifiers", "-n", 1, "--env.id", "user-sim", *on_subprocess("user")),
        *on_subprocess("assistant", "bash"),
    )
    (summarised,) = (body for body in server.bodies if body.get("tool_choice") == "none")
    assert tool_results(summarised) == ["note\nkey=\n", "Edited note", "two\n"]


@pytest.fixture(scope="session")
def their_envs(request):
    """From verifiers' sdist, which is fetched once."""
    folder = request.config.cache.mkdir("verifiers-0.4.0")
    if not (found := [*folder.glob("*/tests/v1/fixtures")]):
        fetch = ["download", "--no-deps", "--no-binary", "verifiers", "verifiers==0.4.0"]
        subprocess.run([sys.executable, "-m", "pip", *fetch, "--retries", "0"], cwd=folder)
        for archive in folder.glob("*.tar.gz"):
            with tarfile.open(archive) as sdist:
                sdist.extractall(folder, filter="data")
        found = [*folder.glob("*/tests/v1/fixtures")]
    return found[0] if found else pytest.skip("verifiers' sdist could not be fetched")


def obliging(body):
    tools = [tool["function"]["name"] for tool in body.get("tools", ())]
    if tools and len(tool_results(body)) < (2 if tools == ["counter_bump"] else 1):
        arguments = {
            "echo_back": {"message": "hello world"},
            "bash": {"command": "echo hello world > answer.txt"},
        }
        return call(tools[0], **arguments.get(tools[0], {}))
    return next(each["content"] for each in body["messages"][::-1] if each["role"] == "user")


EVERY = "VF_TUI_EVERY_TEST_ENV" in os.environ
slow = pytest.mark.skipif(not EVERY, reason="vf-eval is slow; set VF_TUI_EVERY_TEST_ENV")


@pytest.mark.parametrize(
    ("taskset", "flags"),
    [
        pytest.param("counter-tool-v1", on_subprocess("agent"), marks=slow),
        ("echo-v1", on_subprocess("agent")),
        pytest.param("echo-tool-v1", on_subprocess("agent"), marks=slow),
        pytest.param("tool-response-image-v1", on_subprocess("agent"), marks=slow),
        pytest.param("echo-user-sim-v1", on_subprocess("agent"), marks=slow),
        pytest.param("echo-agentic-v1", on_subprocess("agent", "bash"), marks=slow),
        pytest.param("duet-v1", (*on_subprocess("a"), *on_subprocess("b")), marks=slow),
    ],
)
def test_the_envs_of_verifiers_own_tests(their_envs, same, server, taskset, flags):
    server.answer = obliging
    traces = same(taskset, "-n", 1, *flags, folder=their_envs)
    assert {reward["score"] for trace in traces for reward in trace["rewards"].values()} == {1}
