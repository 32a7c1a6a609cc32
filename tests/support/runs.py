"""Playing runs, in this process or through the command, and reading what they left."""

import asyncio
import compileall
import itertools
import json
import os
import subprocess
import sys
import textwrap
import time
from functools import cached_property
from pathlib import Path

import vf_engine as vf
from vf_engine.read.analysis.reports import episode_report, summary_report
from vf_engine.read.formats.opening import open_run
from vf_engine.run.config.flags import parse_arguments

COMMAND = str(Path(sys.executable).with_name("vf-tui"))
ENVS = Path(__file__).parents[1] / "envs"
PATIENCE_SECONDS = 60
_numbers = itertools.count()

PREAMBLE = """
import asyncio, threading, time
import vf_engine as vf

class Task(vf.Task):
    @vf.reward
    async def answered(self, trace):
        return 1.0
"""
TASKSET = """
class Tasks(globals().get("Base", vf.Taskset)):
    INFINITE = True

    def load(self):
        for number in range(10**9):
            yield Task(vf.TaskData(prompt=f"task {number}"), self.config.task)

__all__ = [name for name in ("Tasks", "Env", "Harness") if name in globals()]
"""


def compile_source():
    """As an installation does. Where Python writes no bytecode, each process would compile it."""
    for folder in ("engine", "tui"):
        compileall.compile_dir(Path(__file__).parents[2] / folder, quiet=1, workers=1)


def write_env(folder, source=""):
    """An endless taskset of `Task`s. `source` may define Task, Env, Harness and a Base."""
    path = folder / f"env_{os.getpid()}_{next(_numbers)}.py"
    path.write_text(PREAMBLE + textwrap.dedent(source) + TASKSET)
    return str(path)


def write_tasks(folder, prompts, name="tasks.jsonl"):
    path = folder / name
    path.write_text("".join(json.dumps({"prompt": p, "answer": "ok"}) + "\n" for p in prompts))
    return str(path)


class Saved:
    """A run as a viewer reads it from disk."""

    def __init__(self, path, reward=None):
        self.path = Path(path)
        self.reader = open_run(self.path, reward)
        self.reader.catch_up()
        self.store = self.reader.store
        self.summary = summary_report(self.store)

    @cached_property
    def episodes(self):
        details = self.reader.details(self.store.rows)
        reports = (episode_report(self.store, row, detail) for row, detail in details)
        return [json.loads(json.dumps(report)) for report in reports]

    @property
    def episode(self):
        (only,) = self.episodes
        return only

    @property
    def traces(self):
        return [trace for attempt in self.episode["attempts"] for trace in attempt["traces"]]

    @property
    def trace(self):
        (only,) = self.traces
        return only

    @property
    def rows(self):
        lines = (self.path / "traces.jsonl").read_bytes().split(b"\n")[:-1]
        return [json.loads(line) for line in lines]

    @property
    def all_bytes(self):
        return b"".join(path.read_bytes() for path in self.path.rglob("*") if path.is_file())


def build_run(*arguments):
    return vf.Run(vf.load_config(parse_arguments([*map(str, arguments)])))


def play(*arguments):
    run = build_run(*arguments)
    asyncio.run(run.execute())
    return Saved(run.folder.path)


def command(*arguments, **options):
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_SECONDS,
        **options,
    )


def until(condition, what="the condition"):
    """Waits for something that must happen. The bound only turns a hang into a failure."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def saved_when(path, condition):
    def check():
        try:
            saved = Saved(path)
        except vf.InputError:
            return None
        return saved if saved.store.rows and condition(saved) else None

    return until(check, "the run's state")
