"""Leaving the fast path while a run plays is said where the user looks."""

import pytest

from support import runs

SOURCE = """
import verifiers.v1 as vf

__all__ = ["Tasks"]

class Kit(vf.Toolset[vf.ToolsetConfig]):
    @vf.tool
    def look(self) -> str:
        "Look."
        return "a door"

class Task(vf.Task):
    @classmethod
    def toolsets(cls, config):
        return [Kit(vf.ToolsetConfig(colocated=True))]

    def runtime_env(self):
        return {"TZ": "Asia/Tokyo"}

class Tasks(vf.Taskset[Task]):
    def load(self):
        yield Task(vf.TaskData(prompt="task"), self.config.task)

if __name__ == "__main__":
    Kit.run()
"""


def test_the_summary_names_the_variable_that_slows_a_run(start, tmp_path):
    pytest.importorskip("verifiers")
    (tmp_path / "zoned.py").write_text(SOURCE)
    run = start(
        "zoned.py", "--env.agent.harness.id", "null", "--env.agent.runtime.type", "subprocess"
    )
    printed, errors = run.communicate()
    assert run.returncode == 0, errors
    assert "$TZ" in runs.Saved("outputs/run").summary["caveat"] and "$TZ" in printed
