"""The RLM harness, on real kernels."""

import contextlib
import os
import threading

import psutil
import pytest

import vf_engine as vf
from support.runs import until
from support.server import Say, after, call, cell, refuse, tool_results, user_text

RLM = ("--env.agent.harness.id", "rlm")
HARNESS = "--env.agent.harness"
both_runtimes = pytest.mark.parametrize("runtime", ["monty", "subprocess"])

DOCUMENT = """
class Notes(vf.State):
    kept: list[str] = []

class Tools(vf.Toolset[vf.ToolsetConfig, Notes]):
    TOOL_PREFIX = None

    @vf.tool
    def keep(self, text: str, times: int = 1) -> dict:
        '''Keep a note.'''
        self.state.kept += [text] * times
        return {"kept": self.state.kept}

class Task(vf.Task[vf.TaskData, Notes]):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    def preload(self):
        return {"document": "word " * 1_000_000 + "needle"}
"""


def is_root(body):
    return user_text(body).startswith("task")


@pytest.fixture
def cells(play, server):
    """Runs cells as the root agent, and returns their results. `sub` answers for sub-agents."""

    def run_cells(
        *codes, runtime="monty", flags=(), env="", sub=lambda body: user_text(body) + "!"
    ):
        def answer(body):
            done = len(tool_results(body))
            return (
                sub(body) if not is_root(body) else cell(codes[done]) if done < len(codes) else "ok"
            )

        server.answer = answer
        run_cells.saved = play(*RLM, "--env.agent.runtime.type", runtime, *flags, env=env)
        return tool_results([body for body in server.bodies if is_root(body)][-1])

    return run_cells


@both_runtimes
def test_state_lasts_and_errors_are_results(cells, server, runtime):
    results = cells(
        "x = 20", "print('a')\nx + 1", "print('b')\n1 / 0", "def f(:", "x", runtime=runtime
    )
    assert results[:2] == ["(no output)", "a\n21"]
    assert results[2].startswith("b\nTraceback") and results[2].endswith("division by zero")
    assert "SyntaxError" in results[3]
    assert results[4] == "20"
    first = server.bodies[0]
    assert [tool["function"]["name"] for tool in first["tools"]] == ["ipython"]
    assert ("Monty" if runtime == "monty" else "CPython 3") in first["messages"][0]["content"]


@both_runtimes
def test_a_cells_last_value_is_shown_as_python_would(cells, runtime):
    shown = "class A:\n    def __repr__(self): return 'an A'\nx = 'é'; (\n A()) # end"
    results = cells("range(3)", shown, "None", "import math\nmath.factorial(2000)", runtime=runtime)
    assert results[:3] == ["range(0, 3)", "an A", "(no output)"]
    assert cells.saved.episode["status"] == "ok"


@both_runtimes
def test_a_cell_cant_outlast_its_rollouts_stop(play, server, runtime):
    server.answer = lambda body: cell("while True:\n try: await rlm('a')\n except Exception: pass")
    flags = (f"{HARNESS}.max-total-turns", 1, "--env.agent.runtime.type", runtime)
    assert play(*RLM, *flags, f"{HARNESS}.exec-timeout", 9999).trace["stop"] == "max_turns"


@both_runtimes
def test_long_output_is_cut_in_the_middle_and_says_so(cells, runtime):
    flags = (f"{HARNESS}.max-tool-output-bytes", 100)
    (result,) = cells("print('start' + 'é' * 500_000 + 'end')", runtime=runtime, flags=flags)
    assert "start" in result and result.endswith("end\n")
    assert "[... 999909 bytes truncated ...]" in result and len(result) < 250


@both_runtimes
def test_preloads_and_tools_need_no_import_and_stay_out_of_the_prompt(cells, server, runtime):
    codes = ("document[-6:]", "await keep('a', times=2)", "await keep(1, 2, 3)")
    results = cells(*codes, runtime=runtime, env=DOCUMENT)
    assert results[:2] == ["'needle'", "{'kept': ['a', 'a']}"]
    assert "don't fit keep(text: str, times: int = 1)" in results[2]
    system = server.bodies[0]["messages"][0]["content"]
    assert "`document`: str of 5,000,006 characters" in system and "Keep a note." in system
    assert max(map(len, server.raw_bodies)) < 10_000


@both_runtimes
@pytest.mark.parametrize("code", ["while True: pass", "import time\ntime.sleep(99)"])
def test_a_cell_that_runs_too_long_restarts_the_kernel(cells, runtime, code):
    flags = (f"{HARNESS}.exec-timeout", 2)
    results = cells("x = 1", code, "x", "document[-6:]", runtime=runtime, flags=flags, env=DOCUMENT)
    assert "timed out after 2 seconds" in results[1] and "restarted" in results[1]
    assert "NameError" in results[2]
    assert results[3] == "'needle'"


@both_runtimes
def test_memory_is_limited(cells, runtime):
    hog = "hog = []\nwhile True: hog.append('x' * 100_000 + str(len(hog)))"
    flags = (f"{HARNESS}.max-memory-mb", 200)
    results = cells("y = 'x' * 10**9", hog, "hog = None\n1 + 1", runtime=runtime, flags=flags)
    assert "MemoryError" in results[0] and (
        "MemoryError" in results[1] or "restarted" in results[1]
    )
    assert results[2] == "2"


def test_a_monty_worker_that_is_killed_restarts(play, server):
    def answer(body):
        done = len(tool_results(body))
        if done == 1:
            for child in psutil.Process().children():
                with contextlib.suppress(psutil.Error):
                    if "monty" in child.name():
                        child.kill()
        return cell("1 + 1") if done < 3 else "ok"

    server.answer = answer
    play(*RLM)
    first, second, third = tool_results(server.bodies[-1])
    assert (first, "restarted" in second, third) == ("2", True, "2")


def test_monty_sees_no_files_variables_or_network(cells, tmp_path, monkeypatch):
    (tmp_path / "private.txt").write_text("private words")
    monkeypatch.setenv("PRIVATE", "private words")
    results = cells(
        f"open('{tmp_path}/private.txt').read()",
        f"open('../..{tmp_path}/private.txt').read()",
        "import os\nos.getenv('PRIVATE')",
        "import socket",
        "import subprocess",
    )
    assert all("Error" in result and "private words" not in result for result in results)


def test_montys_advertised_modules_exist_and_its_host_calls_do_not_run_out(cells, server):
    many = "for i in range(1200):\n    await keep('a', 0)\ni"
    assert cells(many, env=DOCUMENT) == ["1199"]
    listed = server.bodies[0]["messages"][0]["content"].split("can import ")[1].split(".")[0]
    assert cells(f"import {listed.replace(' and', ',')}") == ["(no output)"]


def test_a_subprocess_kernel_inherits_no_secrets_and_dies_with_its_children(cells, monkeypatch):
    monkeypatch.setenv("PRIVATE", "private words")
    monkeypatch.setenv("WANTED", "yes")
    spawn = "import os, subprocess\nsubprocess.Popen(['sleep', '999']).pid"
    codes = (spawn, "dict(os.environ)", "os.getcwd()", "print('bye'); os._exit(7)", spawn)
    first, variables, folder, death, second = cells(
        *codes, runtime="subprocess", flags=(f"{HARNESS}.forward-env", "WANTED")
    )
    assert "private" not in variables and "'WANTED': 'yes'" in variables
    assert death.startswith("bye\n") and "exit status 7" in death
    assert not os.path.exists(folder.strip("'"))

    def is_gone(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: is_gone(first) and is_gone(second))


@both_runtimes
def test_edit_replaces_exactly_one_occurrence_inside_the_scratch_folder(cells, runtime, tmp_path):
    (tmp_path / "outside.txt").write_text("one")
    results = cells(
        "f = open('a.txt', 'w')\nf.write('one two two')\nf.close()",
        "await edit('a.txt', 'one', '1')\nopen('a.txt').read()",
        "await edit('a.txt', 'two', '2')",
        f"await edit('{tmp_path}/outside.txt', 'one', '1')",
        runtime=runtime,
        flags=(f"{HARNESS}.builtin-skills", "edit"),
    )
    assert results[1] == "'1 two two'"
    assert "it occurs 2 times" in results[2] and "outside the working folder" in results[3]


@both_runtimes
def test_sub_agents_have_their_own_kernels_and_links(cells, server, runtime):
    def sub(body):
        return (
            tool_results(body)[0]
            if tool_results(body)
            else cell("try:\n    secret\nexcept NameError:\n    print(n * 2, end='')")
        )

    code = "secret = 1\nawait asyncio.gather(rlm('a', n=1), rlm('b', n=2))"
    assert cells(code, runtime=runtime, sub=sub) == ["['2', '4']"]
    saved = cells.saved
    assert sorted(map(str, (c["request"] for c in saved.trace["calls"]))) == sorted(
        map(str, server.bodies)
    )
    assert (
        saved.trace["metrics"]["num_subagent_calls"],
        saved.trace["metrics"]["subagent_depth"],
    ) == (2, 1)
    (trace,) = saved.rows[0]["traces"]
    links = [link["type"] for node in trace["nodes"] for link in node.get("semantic_parents", ())]
    assert (links.count("subagent_call"), links.count("subagent_return")) == (2, 2)
    assert trace["root_reply"] == "ok"


def test_depth_limits_who_has_rlm(cells, server):
    assert "NameError" in cells("await rlm('a')", flags=(f"{HARNESS}.max-depth", 0))[0]
    assert "rlm(" not in server.bodies[0]["messages"][0]["content"]
    sub = lambda body: tool_results(body)[0] if tool_results(body) else cell("await rlm('b')")  # noqa: E731
    assert "NameError" in cells("await rlm('a')", sub=sub)[0]


def test_one_place_at_depth_three_does_not_deadlock(cells, server):
    def sub(body):
        if len(user_text(body)) == 3 or tool_results(body):
            return "done"
        return cell(f"await asyncio.gather(rlm('{user_text(body)}a'), rlm('{user_text(body)}b'))")

    flags = (f"{HARNESS}.max-depth", 3, f"{HARNESS}.max-concurrent-subagents", 1)
    assert cells("await asyncio.gather(rlm('a'), rlm('b'))", flags=flags, sub=sub) == [
        "['done', 'done']"
    ]
    assert (cells.saved.trace["metrics"]["num_subagent_calls"], server.most_in_flight) == (14, 1)


def test_sub_agents_run_as_many_at_once_as_allowed(cells, server):
    reached = threading.Event()

    def sub(body):
        if server.in_flight == 3:
            threading.Timer(0.1, reached.set).start()
        return after(reached, "x")

    flags = (f"{HARNESS}.max-concurrent-subagents", 3)
    assert cells(
        "len(await asyncio.gather(*[rlm('a') for _ in range(7)]))", flags=flags, sub=sub
    ) == ["7"]
    assert server.most_in_flight == 3


@both_runtimes
def test_waiting_for_a_sub_agent_is_not_charged_to_the_cell(cells, runtime):
    def sub(body):
        late = threading.Event()
        threading.Timer(3, late.set).start()
        return after(late, "slow")

    assert cells(
        "await rlm('a')", runtime=runtime, flags=(f"{HARNESS}.exec-timeout", 2), sub=sub
    ) == ["'slow'"]


@both_runtimes
def test_a_failed_sub_agent_is_an_error_in_the_cell_and_its_siblings_are_ended(cells, runtime):
    def sub(body):
        return refuse(400, "no") if user_text(body) == "bad" else after(threading.Event(), "never")

    results = cells(
        "await asyncio.gather(rlm('bad'), rlm('slow'))",
        "await rlm(1)",
        "2",
        runtime=runtime,
        sub=sub,
    )
    assert "the sub-agent failed: ProviderError 400: no" in results[0]
    assert "takes a string" in results[1]
    assert (results[2], cells.saved.episode["status"]) == ("2", "ok")


def test_a_hook_that_fails_in_a_sub_agent_fails_the_trace(play, server):
    source = """
    class Harness(vf.RLMHarness):
        def prepare_prompt(self, prompt, state):
            assert prompt[-1].content != "a"
    """
    server.answer = lambda body: cell("try:\n    await rlm('a')\nexcept Exception:\n    pass")
    assert play(env=source).trace["error"]["type"] == "HarnessError"


SPEND = {"prompt_tokens": 100, "completion_tokens": 10}


@pytest.mark.parametrize(
    ("setting", "value", "stop", "calls"),
    [
        ("max-total-turns", 3, "max_turns", 3),
        ("token-budget", 20, "max_output_tokens", 2),
        ("max-total-tokens", 300, "max_total_tokens", 3),
    ],
)
def test_budgets_cover_the_whole_tree(play, server, setting, value, stop, calls):
    code = {"code": "await asyncio.gather(*[rlm('a') for _ in range(9)])"}
    server.answer = lambda body: Say("x", (("ipython", code),) * is_root(body), usage=SPEND)
    at_once = 9 if stop == "max_turns" else 1
    saved = play(
        *RLM, f"{HARNESS}.{setting}", value, f"{HARNESS}.max-concurrent-subagents", at_once
    )
    trace = saved.trace
    assert (trace["stop"], trace["truncated"], trace["reward"]) == (stop, True, 1)
    # A call that the stop cuts off may not have reached the server.
    assert len(server.requests) <= len(trace["calls"]) == calls
    assert f"{HARNESS}.{setting}" in trace["stop_explained"]
    assert saved.summary["failed"] == 0


def test_the_tokens_of_a_sub_agent_that_failed_still_count(play, server):
    def answer(body):
        if is_root(body):
            return cell("await rlm('a')")
        big = {"prompt_tokens": 1, "completion_tokens": 500}
        return (
            Say("x", finish="error", usage=big)
            if tool_results(body)
            else Say(calls=call("ipython", code="1").calls, usage=big)
        )

    server.answer = answer
    trace = play(*RLM, f"{HARNESS}.token-budget", 900, "--call-retries", 0).trace
    assert (trace["stop"], len(server.requests)) == ("max_output_tokens", 3)


def test_the_token_budget_is_ten_million_and_zero_lifts_it(play, server):
    huge = Say(calls=cell("1").calls, usage={"prompt_tokens": 1, "completion_tokens": 6_000_000})
    server.answer = lambda body: huge if len(tool_results(body)) < 3 else "ok"
    assert play(*RLM).trace["stop"] == "max_total_tokens"
    assert play(*RLM, f"{HARNESS}.max-total-tokens", 0).trace["stop"] == "agent_completed"


def test_disabled_tools_is_refused_with_a_reason(play):
    with pytest.raises(vf.InputError, match="disabled-tools: the rlm harness has one fixed tool"):
        play(*RLM, f"{HARNESS}.disabled-tools", "ipython")
