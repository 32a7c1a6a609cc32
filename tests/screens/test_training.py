"""Curves, trends and tokens, from the keyboard."""

import re
from pathlib import Path

import pytest

from support.recordings import monitor_app
from support.saved import training_episode
from support.training import write_demo, write_run
from vf_engine.read.formats.opening import open_run
from vf_tui.screens.tokens.choice import CHOICE


@pytest.fixture(autouse=True)
def no_tokenizer(monkeypatch):
    monkeypatch.setattr(CHOICE, "tokenizer", None)


def test_a_trend_appears_while_the_run_goes_on_and_lists_its_episodes(drive):
    writer = write_demo(Path("rl"), steps=20)

    async def script(user):
        assert "step 20, the latest" in user.text and "No trend" in user.text
        for step in range(21, 34):
            writer.write_step(step, 1_800_000_000.0 + step)
        await user.see("Calling read_file rises from step 24")
        await user.see("step 33, the latest")
        await user.type("n")
        assert "┏━ called:read_file" in user.text
        await user.type("enter")
        assert "filter step>=24 step<=33 called:read_file" in user.text

    drive(monitor_app(open_run("rl")), script)


def test_the_cursor_curves_overlay_and_comparing(drive):
    for name, best in (("a", 1), ("b", 0.5)):
        write_run(
            name, (training_episode(n, best * (s > 2), s) for s in range(5) for n in range(3))
        )

    async def script(user):
        await user.type("g", "l", "space", "ll")
        assert "step 1 to 3" in user.text and re.search(r"reward ━+ 0.33", user.text)
        await user.type("c")
        assert re.search(r"B +1.00 +a step:3", user.text) and "3 improved" in user.text
        await user.type("escape", "&", "b", "enter")
        assert "● 0.33 ○ 0.17" in user.text and "○ b train" in user.text
        await user.type("|", "task<1", "enter")
        assert re.search(r"┏━ task<1 ━+ ● 33%", user.text)
        await user.type("|", "nope", "enter", "v")
        assert "nothing here is called 'nope'" in user.text
        await user.type("backspace", "space", "enter")
        assert "filter step:3" in user.text
        await user.type("B", "enter")
        assert re.search(r"step 0 +reward 0.00 .* step 4 +reward 1.00", user.lines[0])
        await user.type("escape", "escape", "H")
        assert "task<1" in user.text and "nope" not in user.text
        await user.type("F", "escape")
        assert "filter step:3" in user.text

    drive(monitor_app(open_run("a")), script)


def test_tokens_by_position_and_then_by_text(drive):
    write_demo(Path("rl"), steps=1)

    async def script(user):
        await user.type("escape", "/", "trained", "enter", "enter", "#")
        assert "figures by position" in user.text and "<|start|>" not in user.text
        await user.app.screen.run_action("tokenizer")
        await user.type("ctrl+u", "rl", "enter", "n")
        assert "<|start|>assistant↵" in user.text
        view = user.app.screen.view
        lowest = min(token.logprob or 0 for token in view.flow.tokens)
        assert f"logprob {lowest:.3f}" in user.text and "trainer's logprob" in user.text
        for scale in ("advantage", "loss mask", "entropy", "trainer − sampler", "logprob"):
            await user.type("M")
            assert user.lines[2].startswith(f" {scale}")
        await user.type("g", "]", "l")
        assert '"user"' in user.text

    drive(monitor_app(open_run("rl")), script)
