"""Playing by hand, and replaying, through the command and on both engines."""

import subprocess
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import runs
from support.deriving import answered, calls_of
from support.runs import ENVS, Saved, command, saved_when
from support.server import user_text, whole_reply

on_verifiers = pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")
ON_VERIFIERS = ENVS / "on_verifiers.py"
DOOR = """
class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    def knock(self, times: int) -> str:
        return "knock " * times

class Task(vf.Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    @vf.reward
    async def said(self, trace):
        return float(trace.last_reply == "-ok")
"""


def wait_for_a_person(turns):
    def is_waiting(saved):
        row = saved.store.rows[0]
        return row.progress and row.progress.awaiting_a_person and row.tally.turns == turns

    return saved_when("outputs/run", is_waiting)


def outwait(seconds):
    """Longer than a timeout, by the run's own clock."""
    waiting = wait_for_a_person(0).store.rows[0].progress.awaiting_a_person[0]
    runs.until(lambda: time.time() > waiting.since + seconds)


def reply(*words):
    return command("ctl", "outputs/run", "reply", "t0r0", *words)


def test_a_person_calls_a_tool_and_replies_with_no_endpoint(tmp_path):
    env = runs.write_env(tmp_path, DOOR)
    flags = ["-n", "1", "-m", "human", "--run.name", "run", "--env.agent.timeout.rollout", "2"]
    with subprocess.Popen([runs.COMMAND, "run", env, *flags]) as process:
        try:
            outwait(2.2)
            assert "the tools are: knock" in reply("--tool", "ring", "{}").stderr
            assert reply("--tool", "knock", '{"times": 2}').returncode == 0
            wait_for_a_person(1)
            assert reply("-ok").returncode == 0
            assert process.wait() == 0
        finally:
            process.kill()
    saved = Saved("outputs/run")
    first, second = calls_of(saved.episode)
    assert first["tool_results"][0]["message"]["content"] == "knock knock "
    assert (first["source"], second["source"], saved.summary["reward"]) == ("typed", "typed", 1)
    assert saved.summary["live_calls"] == 0
    assert command("replay", "outputs/run", "--check").returncode == 0


@on_verifiers
def test_a_person_plays_on_verifiers_and_its_timeouts_wait(start, server):
    flags = "--env.agent.model", "human", "--env.agent.timeout.rollout", 3
    process = start(ON_VERIFIERS, "-n", 1, *flags)
    outwait(3.2)
    assert reply("ok").returncode == 0
    assert process.wait() == 0
    saved = Saved("outputs/run")
    assert (saved.summary["reward"], saved.trace["stop"]) == (1, "agent_completed")
    assert not server.requests


@on_verifiers
def test_a_run_on_verifiers_replays_and_forks(start, server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "judge")
    server.answer = lambda body: whole_reply("fine") if body["model"] == "judge" else "ok"
    flags = "--env.agent.harness.id", "on_verifiers", "--env.agent.harness.script", "twice"
    judged = "--env.taskset.task.judge-url", server.url
    assert start(ON_VERIFIERS, "-n", 2, "-r", 2, *flags, *judged).wait() == 0
    parent = Saved("outputs/run")
    done = command("replay", "outputs/run", "--check", "--run.name", "again")
    assert done.returncode == 0, done.stderr
    assert (answered(Saved("outputs/again")), len(server.requests)) == (answered(parent), 12)
    edit = "--turn", 2, "-r", 1, "--message", "once more", "--sampling.top-p", 0.5
    assert command("fork", "outputs/run", "t1r0", *edit, "--run.name", "fork").returncode == 0
    made = calls_of(Saved("outputs/fork").episode)
    assert [each["source"] for each in made] == ["replayed", "live", "live"]
    sent = server.bodies[12]
    assert (user_text(sent), sent["messages"][-1]["content"]) == ("task 1", "once more")
    assert (sent["top_p"], "top_p" in made[0]["request"]) == (0.5, False)


def test_edited_code_is_never_mixed_in_unasked(start, tmp_path):
    (tmp_path / "marks.py").write_text("FULL = 1.0\n")
    source = """
    class Task(vf.Task):
        @vf.reward
        def marked(self):
            import marks
            return marks.FULL / (self.data.idx == 0 or marks.FULL != 1)
    """
    assert start(runs.write_env(tmp_path, source), "-n", 2).wait() == 0
    Path("marks.py").write_text("FULL = 0.5\n")
    refused = command("run", "--resume", "outputs/run")
    assert refused.returncode == 2
    assert all(word in refused.stderr for word in ("marks.py", "replay", "--allow-changed-code"))
    checked = command("replay", "outputs/run", "--check", "--run.name", "again")
    assert (checked.returncode, "2 of 2 changed, 1.00 → 0.50" in checked.stdout) == (1, True)
    assert "code of marks.py" in command("compare", "outputs/run", "outputs/again").stdout
    assert command("run", "--resume", "outputs/run", "--allow-changed-code").returncode == 0
    assert "different versions of marks.py" in Saved("outputs/run").summary["caveat"]


def test_a_key_doesnt_follow_a_fork_to_another_host(start, new_server, tmp_path, monkeypatch):
    monkeypatch.setenv("THE_KEY", "sk-0123456789abcdef")
    assert start(runs.write_env(tmp_path), "-n", 1, "--client.api-key-var", "THE_KEY").wait() == 0
    other = new_server()
    flags = "--turn", 1, "-r", 1, "--client.base-url", other.url
    assert command("fork", "outputs/run", "t0r0", *flags).returncode == 0
    assert "authorization" not in other.requests[0].headers
