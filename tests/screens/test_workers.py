"""Stuck episodes, an episode's own log, and running episodes again after the run has ended."""

from pathlib import Path

from support.recordings import monitor_app
from support.runs import Saved, saved_when, write_env

ENV = """
class Task(vf.Task):
    @vf.reward
    def graded(self, trace):
        print("grading", self.data.prompt)
        return {}
"""


def test_a_stuck_episode_is_named_and_its_stack_shown(start, drive, tmp_path):
    process = start(write_env(tmp_path, ENV.format("9**9**9")), "-n", 1)

    async def script(ui):
        await ui.see("holds up its worker, in graded (env_")
        await ui.type("W")
        assert "▶ graded" in ui.text and "return 9**9**9" in ui.text
        await ui.type("escape", "x", "y")
        await ui.see("finished")
        await ui.type("o", "G")
        await ui.see("was stuck, and was replaced")

    drive(monitor_app(saved_when("outputs/run", bool).reader), script, size=(120, 200))
    process.wait()


def test_an_ended_run_plays_its_failures_again_on_the_fixed_code(start, drive, tmp_path):
    env = Path(write_env(tmp_path, ENV.format("1 / self.data.idx")))
    assert start(env, "-n", 2).wait() == 0

    async def script(ui):
        await ui.type("enter", "L")
        assert "grading task 0" in ui.text and "task 1" not in ui.text
        await ui.type("escape", "escape")
        env.write_text(env.read_text().replace("1 / self.data.idx", "3"))
        await ui.type("R", "y")
        await ui.see("reward 2.00 (2 scored)")
        assert "different versions of" in ui.text

    drive(monitor_app(Saved("outputs/run").reader), script)
