"""What the screens of figures draw, and what they leave out."""

import re

from support.mazes import write_maze
from support.recordings import monitor_app
from support.saved import training_episode, v0_row, write
from support.scenes import saved_app
from support.training import write_run
from vf_engine.read.formats.opening import open_run


def test_a_curve_that_is_always_zero_is_drawn_only_when_asked_for(drive):
    write_run("rl", (training_episode(n, n % 2, step) for step in range(5) for n in range(3)))

    async def script(ui):
        assert "━ reward" in ui.text and "failed" not in ui.text
        await ui.type("|", "failed", "enter")
        assert "┏━ failed" in ui.text

    drive(monitor_app(open_run("rl")), script)


def test_with_no_finding_enter_is_not_offered(drive):
    write("results.jsonl", *(v0_row(n, n % 2) for n in range(6)))

    async def script(ui):
        await ui.type("F")
        assert "Nothing stands out" in ui.text and "enter" not in ui.lines[-1]

    drive(monitor_app(open_run("results.jsonl")), script)


def test_a_findings_bars_agree_with_its_sentence(drive):
    write_maze()

    async def script(ui):
        await ui.type("F")
        said = re.search(r"reward: (\S+) against (\S+),", ui.text).groups()
        assert tuple(re.findall(r"with(?:out)? it .* (\S+) reward", ui.text)[:2]) == said
        assert "enter episodes" in ui.lines[-1]

    drive(monitor_app(open_run("maze")), script)


def test_a_wide_comparison_charts_how_many_tasks_changed(drive):
    async def script(ui):
        await ui.type("/", "ase", "enter", "c")
        assert "8 tasks paired · 1 regressed · 3 improved" in ui.text
        chart = "\n".join(line[-60:] for line in ui.lines[2:9])
        assert sorted(re.findall(r"\d+", chart)) == ["1", "1", "2", "4"]

    drive(saved_app("compare"), script, size=(160, 45))
