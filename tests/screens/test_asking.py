"""Filtering, searching, grouping, comparing and exporting, from the keyboard."""

import json
import os
import time
from pathlib import Path

import pytest
from platformdirs import user_config_path

from support.recordings import START, monitor_app
from support.runs import Saved, command
from support.saved import delta_file, said, training_episode, v0_row, v1_trace, write
from support.scenes import LIVE, saved_app
from vf_engine.errors import InputError
from vf_engine.read.formats.opening import open_run
from vf_tui.app import VfApp
from vf_tui.keymap import SCREENS, keymap
from vf_tui.screens.common.base import MainScreen
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.watched import Watched


def listed(ui):
    return [row.task for row in ui.app.screen.episodes.items]


def test_the_filter_completes_explains_and_clears(replay, drive):
    async def script(ui):
        await ui.type("/", "stat", "tab", "f", "tab")
        assert listed(ui) == [9] and "1 of 12" in ui.text
        await ui.type("escape", "/", "invoice<1 rewrd>0", "enter")
        assert "did you mean reward?" in ui.text
        await ui.type(*["backspace"] * 8, "enter", "j")
        assert listed(ui) == [5, 6, 7] and " 6·0 " in ui.cursor_line
        await ui.type("escape")
        assert len(listed(ui)) == 12 and " 6·0 " in ui.cursor_line

    drive(replay().app(), script)


def test_sorting_by_idle_time_and_by_a_metric(replay, drive):
    run = replay(LIVE)

    async def script(ui):
        await ui.type("s", "enter")
        idle = [row.idle(run.now) for row in ui.app.screen.episodes.items if row.progress]
        assert idle == sorted(idle, reverse=True) and "idle↓" in ui.text
        run.advance_to(999)
        await ui.type("s", "cells", "enter")
        assert listed(ui)[0] == 6 and "cells↓" in ui.text
        await ui.type("S")
        assert listed(ui)[-1] == 6

    drive(run.app(), script)


def test_a_hit_opens_at_its_line_in_an_abandoned_attempt(replay, drive):
    async def script(ui):
        await ui.type("f", "(")
        assert "bad pattern" in ui.text
        await ui.type("backspace", "argue eith", "enter")
        assert "1 message in 1 episode" in ui.text
        await ui.type("enter")
        await ui.see("n next")
        assert "argue" in ui.cursor_line and "task 4" in ui.lines[0]
        await ui.type("escape", "escape")
        assert "1 message in 1 episode" in ui.text

    drive(replay().app(), script)


def test_find_reveals_folded_text_and_steps_both_ways(drive):
    result = "\n".join(f"line {n}" + " needle" * (n in (500, 900)) for n in range(2000))
    long_line = "filler " * 3000 + "needle at last"
    call = [{"id": "c", "name": "f", "arguments": "{}"}]
    completion = [
        said("assistant", tool_calls=call),
        said("tool", result),
        said("assistant", long_line),
    ]

    async def script(ui):
        await ui.type("enter", "/", "needle", "enter")
        for key, words in (("", "line 500"), ("n", "line 900"), ("n", "needle"), ("n", "line 500")):
            await ui.type(*key)
            assert words in ui.cursor_line
        await ui.type("N")
        assert "at last" in ui.text
        await ui.type("/", "(")
        assert "bad pattern" in ui.text

    drive(monitor_app(open_run(write("results.jsonl", v0_row(completion=completion)))), script)


def test_the_log_is_searched_and_followed(replay, drive):
    run = replay()
    run.folder.log.write_text("".join(f"line {n}\n" for n in range(500)))

    async def script(ui):
        await ui.type("L", "/", "line 42$", "enter")
        assert "line 42 " in ui.cursor_line
        with run.folder.log.open("a") as log:
            log.write("\x1b[31mlater\x1b[0m\n")
        await ui.type("escape", "G")
        assert ui.cursor_line.strip("▌▐ ") == "later"

    drive(run.app(), script)


def test_tasks_show_their_variance_and_two_rollouts_diverge(drive):
    async def script(ui):
        await ui.type("t")
        assert "with no variance" in ui.text and "all-fail" in ui.cursor_line
        await ui.type("G", "c")
        assert ui.text.count("they differ from here") == 2
        assert "I kept only the rows" in ui.text and "That query covers it" in ui.text
        await ui.type("escape", "enter")
        assert "reward 1.00" in ui.lines[0]
        await ui.type("n")
        assert "reward 0.00" in ui.lines[0]

    drive(saved_app("tasks"), script)


def test_the_timeline_leads_to_its_slowest_step(replay, drive):
    async def script(ui):
        await ui.type("j", "7")
        assert "backoff" in ui.text and "sub 2" in ui.text
        await ui.type("G", "enter")
        assert "1 Transcript" in ui.lines[1] and "──" in ui.cursor_line

    drive(replay().app(), script)


def test_steps_and_kinds_of_a_training_run(drive):
    def cohorts(ui):
        return {row.cohort[1:] for row in ui.app.screen.episodes.items}

    async def script(ui):
        await ui.type("escape", "]", "]")
        assert cohorts(ui) == {("train", 2), ("eval", 2)}
        await ui.type("T", "T", "]")
        assert cohorts(ui) == {("eval", 4)}
        await ui.type("]")
        assert cohorts(ui) == {("eval", 2), ("eval", 4)}

    drive(saved_app("training-step"), script)


def test_an_open_rollout_of_a_training_run_grows_and_lands(drive):
    traces, trace = Path("rl/monitors/file/traces"), v1_trace(3)
    path = delta_file(traces, trace)

    async def script(ui):
        await ui.type("enter")
        assert "question 3" in ui.text and "waiting for the reply" in ui.text
        write(path, {"trace": trace["id"], "nodes": trace["nodes"]}, append=True)
        await ui.see("│ answer")
        write(traces / "stream/00000.jsonl", training_episode(3, 1, 2))
        os.remove(path)
        await ui.see("reward 1.00")

    drive(monitor_app(open_run("rl")), script)


def test_two_runs_and_then_many_are_compared(drive):
    async def script(ui):
        await ui.type("G", "space", "k", "space", "c")
        assert "sampling.temperature: 1.0 → 0.7" in ui.text and "8 tasks paired" in ui.text
        await ui.type("S")
        assert "0.7 → 1.0" in ui.text and " -0." in ui.cursor_line
        await ui.type("enter")
        assert "they differ from here" in ui.text
        await ui.type("escape", "escape", "escape", "c", "M", "words", "enter")
        assert "3 runs on words" in ui.text and "temperature" in ui.lines[1]
        await ui.type("G", "space", "g", "c")
        assert "on words, task by task" in ui.text

    drive(saved_app("compare"), script)


def test_stars_notes_and_an_export_of_what_is_listed(replay, drive):
    async def script(ui):
        await ui.type("j", "*", "A", "odd [/x] one", "enter")
        assert "★ ✎ odd [/x] one" in ui.cursor_line
        await ui.type("O")
        assert json.loads(ui.app.clipboard)[0]["event"] == "attempt_started"
        await ui.type("/", "starred", "enter", "e", "c")
        await ui.see("Saved demo-t1r0-1.csv")

    drive(replay().app(), script)
    printed = command("export", "outputs/demo", "--where", "noted", "--format", "csv").stdout
    assert Path("demo-t1r0-1.csv").read_text(encoding="utf-8-sig") == printed
    assert printed.count("\n") == 2


def test_keys_are_remapped_and_the_theme_is_kept(replay, drive):
    replay()
    (folder := user_config_path("vf-tui")).mkdir(parents=True)
    (folder / "keys.toml").write_bytes(b'\xef\xbb\xbfOverview = ["w", "F2"]\r\ndown = "f9"\r\n')

    def app():
        return VfApp(lambda: MonitorScreen(Watched(Saved("outputs/demo").reader)), keymap())

    async def script(ui):
        assert "w overview" in ui.lines[-1]
        await ui.type("o")
        await ui.press("f9")
        assert " 1·0 " in ui.cursor_line
        await ui.type("f2")
        assert "Overview" in ui.lines[0]
        ui.app.theme = "vf-light"
        await ui.beat()

    drive(app(), script)
    assert app().theme == "vf-light"
    (folder / "keys.toml").write_text('overveiw = "w"')
    with pytest.raises(InputError, match="did you mean overview"):
        keymap()
    (folder / "keys.toml").write_text('tasks = "j"')
    with pytest.raises(InputError, match="tasks and down would share the key j"):
        keymap()
    (folder / "keys.toml").write_text('tasks = "j"\ndown = "f9"')
    assert keymap() == {"tasks": "j", "down": "f9"}


def test_the_keymap_knows_every_screen_that_has_keys():
    screens = [MainScreen]
    for screen in screens:
        screens += screen.__subclasses__()
    known = {base for screen in SCREENS for base in screen.__mro__}
    assert [
        screen for screen in screens if "BINDINGS" in vars(screen) and screen not in known
    ] == []


def test_side_by_side_follows_a_live_run_and_waits_to_call_a_difference(drive):
    first, second = (delta_file("run/monitors/file/traces", v1_trace(id=name)) for name in "ab")
    for file, reply in ((first, "yes"), (second, None)):
        nodes = [{"message": said("user", "question 0")}]
        nodes += [{"parent": 0, "message": said("assistant", reply), "sampled": True}] * bool(reply)
        write(file, {"nodes": nodes}, append=True)
    stream = write("run/monitors/file/traces/stream/00000.jsonl")

    async def script(ui):
        await ui.type("c")
        assert "the same so far" in ui.text and "they differ" not in ui.text
        for name, reply in (("a", "yes"), ("b", "never")):
            nodes = [(None, said("user", "question 0")), (0, said("assistant", reply))]
            write(stream, training_episode(0, 1.0, 2, nodes=nodes, id=name), append=True)
        await ui.see("never")
        await ui.see("they differ from here")

    drive(monitor_app(open_run(Path("run")), lambda: START + 12), script)


def test_time_spent_idle_does_not_hold_the_lists_back(drive, monkeypatch):
    path = write("run/results.jsonl", v0_row(0))

    async def script(ui):
        for module in ("vf_tui.rest", "vf_tui.selection", "vf_tui.screens.tasks.screen"):
            monkeypatch.setattr(f"{module}.monotonic", lambda: time.monotonic() + 3600)
        await ui.type("t")
        write(path, v0_row(1), append=True)
        await ui.see("2 tasks")

    drive(monitor_app(open_run(path), lambda: START), script)
