"""An episode spends its room on what it has to say."""

import re
from pathlib import Path

from support.recordings import monitor_app
from support.saved import said, v0_row, write
from vf_engine.read.formats.opening import open_run
from vf_tui.render.bodies import data_body
from vf_tui.render.frames import meter
from vf_tui.render.lines import plain

ERROR = (
    "ModelError(BadRequestError('Error code: 400 - "
    "{\\'error\\': {\\'message\\': \\'The prompt is too long\\', \\'code\\': \\'E17\\'}}'))"
)


def old_run(*rows):
    write("old/results.jsonl", *rows)
    return monitor_app(open_run(Path("old")))


def test_on_a_narrow_screen_every_tab_fits_and_the_tree_waits_to_be_asked(replay, drive):
    async def script(ui):
        await ui.type("j", "enter")
        assert re.search(r"Context⇲1 5 Retries↻1 6 Score 7 Timeline", ui.lines[1])
        assert "sub-agent 1" not in ui.text
        await ui.type("tab", "j", "j")
        assert "turn 2" in ui.cursor_line and "sub-agent 1" in ui.text
        await ui.type("tab")
        assert "sub-agent 1" not in ui.text and "solver › turn 2/" in ui.lines[0]
        await ui.pilot.resize_terminal(160, 30)
        await ui.see("sub-agent 1")
        await ui.type("v")
        assert "sub-agent 1" not in ui.text

    drive(replay().app(), script)


def test_what_an_old_run_did_not_record_takes_no_line(drive):
    call = [{"id": "a", "name": "look", "arguments": '{"at": '}]
    turns = [said("assistant", tool_calls=call), said("user", "a door"), said("assistant", "Done")]

    async def script(ui):
        await ui.type("enter")
        assert "○ reward 0.00" in ui.text and "look · not valid JSON" in ui.text
        for tab in "1236":
            await ui.type(tab)
            assert not re.search("not recorded|no result|✓ ended", ui.text)
        assert re.search(r"replied +Done", ui.text)

    drive(old_run(v0_row(0, 0.0, completion=turns)), script, size=(80, 40))


def test_an_error_is_its_cause_until_it_is_unfolded(drive):
    async def script(ui):
        await ui.type("enter", "G")
        assert "✗ The prompt is too long" in ui.cursor_line
        assert "E17" not in ui.text and "failed with" not in ui.text
        await ui.type("enter")
        assert "E17" in ui.text

    drive(old_run(v0_row(0, 0.0, error=ERROR)), script, size=(120, 24))


def test_side_by_side_steps_through_the_turns_of_both_sides(drive):
    def rollout(word, reward):
        replies = [said("assistant", f"{word} {n}\n" * 30) for n in range(3)]
        turns = [message for reply in replies for message in (reply, said("user", "go on"))]
        return v0_row(0, reward, completion=turns)

    async def script(ui):
        await ui.type("enter", "c", "]")
        assert ui.lines[1].count("turn 2") == 2
        await ui.type("]]]", "[")
        assert "left 1" in ui.text and "right 1" in ui.text

    drive(old_run(rollout("left", 1.0), rollout("right", 0.0)), script)


def test_data_keeps_its_types_and_its_lines():
    data = {"n": 4, "text": "4", "note": "a: b\nc", "steps": [{"to": None}], "none": {}}
    assert data_body(data).text().splitlines() == [
        *("n: 4", 'text: "4"', "note:", "  │ a: b", "  │ c"),
        *("steps:", "  0:", "    to: null", "none: {}"),
    ]


def test_a_meter_is_empty_or_full_only_at_its_ends():
    shares = (float("nan"), -1, 0, 0.001, 0.5, 0.999, 1, 7)
    assert [10 - plain(meter(share, 10)).count("▁") for share in shares] == [
        0,
        0,
        0,
        1,
        5,
        9,
        10,
        10,
    ]


def test_a_scripted_replay_keeps_both_rewards_in_its_title(replay, games, drive):
    started, *events = games["replay"]

    async def script(ui):
        await ui.type("enter")
        assert re.search(r"changed.*reward 0\.00 → 1\.00 .*SCRIPTED", ui.lines[0])

    drive(replay(events=[{**started, "scripted": True}, *events]).app(), script)
