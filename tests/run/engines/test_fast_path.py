"""The fast path on verifiers: who takes it, and that all else still works there."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from support.deriving import answered, fork, replay
from support.runs import ENVS, Saved, command, saved_when, until
from support.server import Say, after, call, in_turn, tool_results, user_text, whole_reply

pytestmark = pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")
ENV = ENVS / "workshop.py"
NO_TOOLS = "--env.taskset.task.has-tools", "false"
BASH = "--env.maker.harness.id", "bash"


@pytest.fixture(autouse=True)
def variables(isolated, monkeypatch):
    """A run in this process adds to them."""
    for name in ("PYTHONPATH", "PATH", "VF_RUN_ID"):
        monkeypatch.setenv(name, os.environ.get(name, ""))
    monkeypatch.setenv("JUDGE_KEY", "judge")


def prompts(*texts):
    return "--env.taskset.prompts", json.dumps(texts)


def ended(process, status=0):
    _, errors = process.communicate(timeout=140)
    assert process.returncode == status, errors
    return Saved("outputs/run")


def unaccounted_seconds(saved, row=0):
    (attempt,) = next(saved.reader.details([saved.store.rows[row]]))[1].attempts
    spans = sorted(span[1:] for lane in saved.episodes[row]["timeline"] for span in lane["spans"])
    reached, missing = attempt.start.time, 0
    for start, end in (*spans, (attempt.end.time,) * 2):
        missing, reached = missing + max(0, start - reached), max(reached, end)
    return missing


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def waiting_tool(name):
    path = Path(name)
    pid, parent, drawn, folder = until(lambda: path.exists() and path.read_text()).split()
    return int(pid), int(parent), drawn, Path(folder)


def test_the_flag_takes_verifiers_own_path_which_is_followed_as_closely(
    start, server, real_home, monkeypatch
):
    # The real home keeps uv's cache, from which verifiers builds its harness.
    monkeypatch.setenv("HOME", real_home)
    server.answer = in_turn(call("add", parts=2), "done")
    saved = ended(start(ENV, "--no-fast-path"))
    assert (saved.summary["engine_path"], saved.summary["reward"]) == (
        "own path: --no-fast-path",
        2,
    )
    assert "(own path: --no-fast-path)" in command("summary", saved.path).stdout
    assert server.requests[0].headers["x-stainless-package-version"] > "3"
    assert "[t0r0] added 2 for build\n" in (saved.path / "run.log").read_text()
    assert unaccounted_seconds(saved) == 0
    assert saved.reader.settings()["fast_path"] is False


def test_what_can_not_be_promised_takes_verifiers_own_path(monkeypatch):
    from vf_engine.run.config.flags import parse_arguments
    from vf_engine.run.engines.choosing import load_config
    from vf_engine.run.engines.verifiers.fast import path

    def words(*flags):
        return load_config(parse_arguments([str(ENV), *flags])).plan().engine_path

    monkeypatch.syspath_prepend(ENVS)
    assert words(*BASH) == "fast path"
    docker = "--env.maker.runtime.type", "docker"
    assert words(*docker) == "own path for maker: docker runtime"
    other = "--env.checker.harness.id", "on_verifiers"
    assert words(*docker, *other) == "own path: docker runtime, on_verifiers harness"
    monkeypatch.setattr(path, "VERSION", "0.4.9")
    assert words() == "own path: untested version"


def test_a_variable_that_python_reads_as_it_starts_rules_out_a_fork(caplog):
    from vf_engine.run.engines.verifiers.fast.forks import ForkServer

    async def can_start():
        return await ForkServer().can_start({**os.environ, "PYTHONHASHSEED": "7"})

    assert not asyncio.run(can_start())
    assert "its own $PYTHONHASHSEED starts on verifiers' own path" in caplog.text


def test_errors_name_the_envs_function_and_start_at_its_frame(start, server):
    server.answer = lambda body: user_text(body)
    texts = "break the reward", "break the hook", "break the env", "unbuildable"
    rule = json.dumps([{"message": "scoring: ZeroDivisionError", "max_retries": 1}])
    saved = ended(start(ENV, *prompts(*texts), "--env.maker.retries.rules", rule), status=1)
    reward, hook, env, tools = (row.error for row in saved.store.rows)
    assert reward == "TaskError: task Job scoring, in built(): ZeroDivisionError: division by zero"
    assert hook == "TaskError: response interception failed, in censor(): KeyError: 'censor'"
    assert env == "EnvError: Workshop.run(): OSError: the shop is shut"
    assert "server Tools exited with status 1: LookupError: no bench is free" in tools
    # The rule saw verifiers' own words.
    assert [retry["level"] for retry in saved.episodes[0]["retries"]] == ["agent"]
    lone = Saved((saved.path / "traces.jsonl").rename("lone.jsonl"))
    for run in (saved, lone):
        for episode, name in zip(
            sorted(run.episodes, key=lambda each: each["id"]),
            ("built", "censor", "run"),
            strict=False,
        ):
            first_frame = episode["attempts"][-1]["error"]["traceback"].splitlines()[1]
            assert first_frame.startswith(f'  File "{ENV}"') and first_frame.endswith(f"in {name}")


def test_tools_are_cancelled_timed_out_and_survive_a_lost_fork_server(start, server, tmp_path):
    def model(body):
        name = user_text(body)
        if name == "after":
            return "done" if tool_results(body) else call("add", parts=4)
        return call("wait", pid_file=str(tmp_path / name))

    server.answer = model
    process = start(ENV, "-c", 1, *prompts("cancelled", "killed", "after"))
    first, parent, drawn, folder = waiting_tool("cancelled")
    assert psutil.Process(parent).num_threads() == 1
    assert command("ctl", "outputs/run", "cancel", "t0r0").returncode == 0
    until(lambda: is_gone(first) and not folder.exists())
    second, same_parent, drawn_again, _ = waiting_tool("killed")
    assert (same_parent, drawn_again != drawn) == (parent, True)
    os.kill(parent, signal.SIGKILL)
    until(lambda: is_gone(second))
    assert command("ctl", "outputs/run", "cancel", "t1r0").returncode == 0
    process.wait()
    saved = Saved("outputs/run")
    assert [episode["reward"] for episode in saved.episodes] == [None, None, 4]
    assert "[t2r0] added 4 for after\n" in (saved.path / "run.log").read_text()


@pytest.mark.parametrize("workers", [1, 0])
def test_kill_9_leaves_no_tool_server(start, server, tmp_path, monkeypatch, workers):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    server.answer = lambda body: call("wait", pid_file=str(tmp_path / "pid"))
    process = start(ENV, "--workers", workers)
    tool, parent, _, folder = waiting_tool("pid")
    process.kill()
    until(lambda: is_gone(tool) and is_gone(parent))
    if workers:
        assert folder.is_relative_to(scratch)
        until(lambda: not [*scratch.iterdir()])


def test_a_command_can_end_only_its_own_harness_and_a_timeout_ends_the_command(
    start, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("SOME_API_KEY", "sk-kept-0123456789")
    commands = {
        "kill": "kill $PPID",
        "slow": f"echo $$ > {tmp_path}/pid; sleep 100",
        "look": "env; ps eww $PPID",
    }
    server.answer = lambda body: (
        "done" if tool_results(body) else call("bash", command=commands[user_text(body)])
    )
    flags = *BASH, *NO_TOOLS, *prompts(*commands)
    saved = ended(start(ENV, *flags))
    stops = [episode["attempts"][0]["traces"][0]["stop"] for episode in saved.episodes]
    assert stops == ["harness_error", "agent_timeout", "agent_completed"]
    assert "harness 'bash' exited -15 while calling bash" in saved.store.rows[0].error
    assert is_gone(int(Path("pid").read_text()))
    assert b"JOB=2" in (sent := b"".join(server.raw_bodies)) and b"sk-kept" not in sent


def test_a_replay_compacts_at_the_recorded_window_and_a_fork_goes_live(play, server):
    def model(body):
        if body.get("tool_choice") == "none":
            return "a summary"
        usage = {"prompt_tokens": 3000, "completion_tokens": 1}
        return (
            Say(calls=(("add", {"parts": 1}),), usage=usage) if user_text(body) == "build" else "ok"
        )

    server.answer, server.models = model, [{"id": "m", "context_length": 4000}]
    parent = play(*BASH, taskset=ENV)
    assert (parent.summary["compactions"], parent.trace["compaction_threshold"]) == (1, 2000)
    server.models = [{"id": "m", "context_length": 400_000}]
    again = replay(parent)
    assert (answered(again), again.summary["reward"]) == (answered(parent), 1)
    forked = fork(parent, 2, "-r", 1)
    assert (forked.summary["compactions"], forked.summary["live_calls"]) == (1, 1)
    assert (len(server.requests), len(server.listing_headers)) == (4, 1)


def test_a_judge_that_this_process_serves_is_recorded_and_replayed(play, server):
    server.answer = lambda body: whole_reply("yes") if body["model"] == "judge" else "done"
    parent = play(*NO_TOOLS, "--env.taskset.task.judge-url", server.url, taskset=ENV)
    assert [trace["agent"] for trace in parent.traces] == ["maker", "vf.Judge"]
    for kind in ("replay", "rescore"):
        assert (replay(parent, kind=kind).summary["reward"], len(server.requests)) == (1, 2)


def test_a_pause_and_a_person_hold_the_chat_program_and_the_timeline_says_so(start, server):
    release = threading.Event()
    server.answer = lambda body: "check it" if tool_results(body) else after(release, call("none"))
    process = start(ENV, *NO_TOOLS, "--env.checker.model", "human")
    until(lambda: server.in_flight)
    assert command("ctl", "outputs/run", "pause").returncode == 0
    release.set()
    saved_when("outputs/run", lambda saved: saved.store.rows[0].progress.now.kind == "paused")
    assert command("ctl", "outputs/run", "resume").returncode == 0
    saved_when("outputs/run", lambda saved: saved.store.rows[0].progress.awaiting_a_person)
    assert command("ctl", "outputs/run", "reply", "t0r0", "fine").returncode == 0
    saved = ended(process)
    assert saved.traces[1]["calls"][0]["reply"]["content"] == "fine"
    kinds = {span[0] for lane in saved.episode["timeline"] for span in lane["spans"]}
    assert kinds >= {"held", "typed", "harness", "setup", "scoring"}
    assert unaccounted_seconds(saved) == 0


def test_libraries_that_are_put_off_load_on_first_use():
    code = """
import sys
from vf_engine.run.engines.verifiers.internals.imports import importing_quickly
with importing_quickly():
    import verifiers.v1 as vf, verifiers.v1.tasksets
assert not {"anthropic", "math_verify", "prime_sandboxes", "mcp"} & {*sys.modules}
assert vf.verify_boxed_math_answer(r"\\boxed{1/2}", "0.5") == 1
from verifiers.v1.tasksets import HarborTaskset
from verifiers.v1.dialects.anthropic import AnthropicDialect
usage = {"input_tokens": 1, "output_tokens": 2, "service_tier": "their own"}
raw = {"id": "i", "type": "message", "role": "assistant", "model": "m", "usage": usage}
message = AnthropicDialect().validate_response({**raw, "content": [{"type": "text", "text": "hi"}]})
assert AnthropicDialect().parse_response(message).message.content == "hi"
try:
    vf.PrimeConfig(allow=["https://example.com/a"])
except ValueError:
    print("refused")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "refused\n", done.stderr
