"""Forking from the episode screen, and reading where an episode was lost."""

import json
import random
from pathlib import Path

import pytest

from support.deriving import fork
from support.guessing import play_game, player, write_game
from support.recordings import Replay, monitor_app
from support.runs import Saved, command
from support.scenes import saved_app
from support.terminal import Terminal
from vf_engine.errors import InputError
from vf_engine.jsonio import dotted
from vf_engine.read.analysis.turn_rewards import rewards_by_turn
from vf_tui.launching.sampling_line import changed_sampling, sampling_line


def test_edits_start_at_the_turn_and_the_forks_open_beside_the_original(server, drive):
    server.answer = player
    game = play_game(server, write_game("guess.py"), "-n", 1, "--sampling.temperature", 1)
    before = game.all_bytes

    async def script(ui):
        await ui.type("enter", "{", "]", "]", "E", "x", "enter")
        assert "needs a whole number" in ui.text
        await ui.type("backspace", "2", "tab", "2", "tab", "end", "ctrl+u", "oops")
        assert "expected key=value" in ui.text
        await ui.type("ctrl+u", "a.b=2", "tab", "end", "!")
        assert "about 6 model calls" in ui.text and len(server.bodies) == 5
        await ui.type("ctrl+s")
        await ui.see("6 live, 4 replayed")
        await ui.type("!")
        assert ui.text.count("» forked at turn 3") == 2 and "edited for the fork" in ui.text
        await ui.type("n")
        assert "2/2" in ui.text
        await ui.type("escape", "escape")
        assert "task 0 · rollout 0" in ui.text and "Fork t0r0" not in ui.text

    drive(monitor_app(game.reader), script, size=(160, 45))
    forked = server.bodies[5]
    assert (forked["model"], forked["a"], "temperature" in forked) == ("2m", {"b": 2}, False)
    assert forked["messages"][-1]["content"] == "no!" and game.all_bytes == before


def test_a_later_play_of_one_agent_is_forked_with_a_typed_reply(play, server, drive):
    run = play("--env.id", "best-of-n", "--env.n", 2)

    async def script(ui):
        await ui.type("enter", "a", "E", "1", *["tab"] * 4, "my ", "ctrl+s")
        await ui.see("my ok")
        await ui.see("assistant · typed")
        await ui.see("[✓ 1.00]")

    drive(monitor_app(run.reader), script, size=(160, 45))
    (episode,) = Saved(f"{run.path}--fork-1").episodes
    sources = [[call["source"] for call in t["calls"]] for t in episode["attempts"][0]["traces"]]
    assert sources == [["replayed"], ["typed"]]


def test_the_editor_edits_a_box(game, server, monkeypatch):
    Path("edit.sh").write_text('echo "Game 0, from the editor" > "$1"')
    monkeypatch.setenv("VISUAL", "sh edit.sh")
    terminal = Terminal(game.path)
    try:
        terminal.see("finished")
        terminal.type("\r{E")
        terminal.see("Last message · user · as recorded")
        terminal.type("\t\t\t\x0f")
        terminal.see("Game 0, from the editor")
        terminal.see("✎ edited")
    finally:
        terminal.process.kill(), terminal.process.wait(), terminal.close()


def test_what_cannot_be_forked_says_what_can(replay, drive):
    async def in_the_demo(ui):
        await ui.type("enter", "%", "E")
        assert "A summary can't be forked" in ui.text
        await ui.type("f")
        assert "Fork t0r0 at solver › turn 3" in ui.text

    async def in_a_saved_run(ui):
        await ui.type("2", "E")
        assert "Another program saved this run" in ui.text and "curl" in ui.text

    drive(replay().app(), in_the_demo)
    drive(saved_app("tasks"), in_a_saved_run)


def test_the_turn_that_lost_the_episode_is_named(games, drive):
    for name in ("game", "turns"):
        Replay(name, games[name]).close()
    run = Saved("turns")
    rewards = rewards_by_turn(run.store)
    for turn in rewards.turns:
        scores = [row.reward for row in run.store.rows if row.origin.forked_at == turn.turn]
        assert turn.interval[0] <= turn.mean == sum(scores) / 8 <= turn.interval[1]
    assert (rewards.largest_step.turn, rewards.largest_step.after) == (3, 0)
    assert "largest drop: turn 3" in command("summary", "turns").stdout

    async def script(ui):
        await ui.beat()
        assert "▼ drop" in ui.cursor_line
        await ui.type("j", "enter")
        assert "forked_at:4" in ui.text and "8 of 40 (20%) · reward 0.00" in ui.text
        await ui.type("c")
        assert "The original can't be shown" in str([*ui.app._notifications])

    drive(monitor_app(run.reader), script)


def test_few_forks_have_no_interval_and_other_code_makes_no_step(game):
    edited = write_game("edited.py", ("return float(", "return 0.5 * float("))
    rewards = rewards_by_turn(fork(game, None, edited, "-r", 1).store)
    assert {(turn.mean, turn.interval) for turn in rewards.turns} == {(0.5, None)}
    assert (rewards.original, rewards.is_code_changed, rewards.largest_step) == (1, True, None)


@pytest.mark.parametrize("seed", range(5))
def test_a_sampling_line_reads_back_as_it_was_written(seed):
    rng = random.Random(seed)
    values = [0, 0.5, True, "1", "true", "None", "a b", "it's", "\n", "", ["x y", '"'], "é"]
    sampling = {f"key{n}{rng.choice(['', '.inner'])}": rng.choice(values) for n in range(30)}
    assert changed_sampling(sampling, sampling_line(sampling)) == {}
    written = dotted(changed_sampling({}, sampling_line(sampling)))
    assert json.dumps(written, sort_keys=True) == json.dumps(sampling, sort_keys=True)
    with pytest.raises(InputError, match="not a table"):
        changed_sampling({}, "a=1 a.b=2")
