"""A rescore must not score with what only a played episode would have put in place."""

import os
import textwrap
from functools import partial
from pathlib import Path

import pytest

from support import runs
from support.deriving import replay
from vf_engine.events.records import SourceFile

rescore = partial(replay, kind="rescore")

NOTING = """
SEEN = {}

class Task(vf.Task):
    async def setup(self, trace):
        SEEN[trace.id] = 1

    @vf.reward
    async def seen(self, trace):
        return SEEN.get(trace.id, 0)
"""


def test_a_reward_that_reads_what_a_hook_left_in_a_global_is_refused(server, tmp_path):
    flags = "-n", 1, "--client.base-url", server.url, "--run.name", "run"
    runs.command("run", runs.write_env(tmp_path, NOTING), *flags)
    runs.command("rescore", "outputs/run", "--run.name", "again")
    runs.command("replay", "outputs/run", "--run.name", "whole")
    again = runs.Saved("outputs/again").episode
    assert again["reward"] is None
    assert "seen() reads the global SEEN, which setup() changes" in again["error"]
    assert runs.Saved("outputs/whole").episode["reward"] == 1


SHAPE = """
import notes
from notes import SHARED

LOG, TABLE, COUNT, CLIENT, STORE = [], {{}}, 0, None, Store()

class Store:
    def keep(self, value):
        self.values.append(value)

    def size(self):
        return len(self.values)

def client():
    global CLIENT
    CLIENT = CLIENT or object()
    return CLIENT

def board(key):
    return TABLE.setdefault(key, [])

class Kit(vf.Toolset):
    calls = []

    @vf.tool
    def act(self):
{tool}

class Task(vf.Task):
    @vf.reward(weight=2)
    def scored(self, trace):
{reward}

class Tasks(vf.Taskset):
    def load(self):
        TABLE["loaded"] = 1
"""


@pytest.mark.parametrize(
    ("tool", "reward", "name"),
    [
        ("LOG.append(1)", "return len(LOG)", "LOG"),
        ("global COUNT; COUNT += 1", "return COUNT", "COUNT"),
        ("TABLE['a']['b'] = 1", "return TABLE", "TABLE"),
        ("mine = TABLE['a']; mine.append(1)", "return TABLE", "TABLE"),
        ("board(1).append(1)", "return board(1)", "TABLE"),
        ("STORE.keep(1)", "return STORE.size()", "STORE"),
        ("self.calls.append(1)", "return Kit.calls", "Kit.calls"),
        ("notes.SHARED.add(1)", "return SHARED", "SHARED"),
        ("notes.note()", "return notes.SHARED", "SHARED"),
        ("LOG.append(1)", "return len(TABLE)", None),
        ("return TABLE['loaded']", "return TABLE['loaded']", None),
        ("client()", "return client()", None),
        ("STORE.size()", "return STORE.size()", None),
        ("pass", "TABLE[1] = 1; return TABLE[1]", None),
        ("LOG = []; LOG.append(1)", "return LOG", None),
        ("own = list(LOG); own.append(1)", "return LOG", None),
        ("LOG.append(1)", "LOG.append(2); return 1", None),
        ("self.state.calls.append(1)", "return trace.state.calls", None),
    ],
)
def test_which_globals_only_playing_sets(tool, reward, name):
    from vf_engine.run.replay.rescoring.env_code import EnvCode

    bodies = {"tool": textwrap.indent(tool, " " * 8), "reward": textwrap.indent(reward, " " * 8)}
    Path("env.py").write_text(SHAPE.format(**bodies))
    Path("notes.py").write_text("SHARED = set()\ndef note(): SHARED.add(1)")
    code = EnvCode([SourceFile(file, file, "") for file in ("env.py", "notes.py")])
    problem = code.unsaved_read("scored")
    assert problem is None if name is None else f"the global {name}," in problem


ON_VERIFIERS = """
import os, threading
import verifiers.v1 as vf

__all__ = ["Tasks", "Env"]

class Task(vf.Task):
    async def setup(self, trace):
        trace.info["big"] = "x" * 2**21

    @vf.reward
    async def said(self, trace):
        return eval(os.environ.get("SCORE", "1"))

class Tasks(vf.Taskset[Task]):
    def load(self):
        yield Task(vf.TaskData(prompt="task"), self.config.task)

class Env(vf.SingleAgentEnv):
    async def finalize(self, task, episode):
        for trace in episode.traces:
            trace.record_reward("bonus", trace.model_dump()["rewards"]["said"]["score"])
"""


@pytest.fixture
def dumping(play, tmp_path, monkeypatch):
    pytest.importorskip("verifiers")
    for name in ("PYTHONPATH", "PATH", "VF_RUN_ID"):
        monkeypatch.setenv(name, os.environ.get(name, ""))
    (path := Path(runs.write_env(tmp_path))).write_text(ON_VERIFIERS)
    return play(
        "--env.agent.harness.id", "null", "--env.agent.runtime.type", "subprocess", taskset=path
    )


def test_a_hook_that_read_scores_from_a_dump_is_not_carried_past_a_change(dumping, monkeypatch):
    assert rescore(dumping).episode["reward"] == dumping.episode["reward"] == 2
    monkeypatch.setenv("SCORE", "0")
    assert "scores that have now changed" in (rescore(dumping).episode["error"] or "")


def test_no_way_round_to_a_value_that_was_not_saved_gives_a_score(dumping, monkeypatch):
    for way in (
        "trace.model_dump()['info']",
        "dict(trace.info)",
        "trace.info.copy()",
        "trace.info",
    ):
        monkeypatch.setenv("SCORE", f"any(isinstance(v, str) for v in {way}.values())")
        assert "trace.info['big']" in (rescore(dumping).episode["error"] or ""), way
