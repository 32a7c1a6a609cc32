"""Reading a long episode, a comparison, and two rollouts side by side."""

import shutil
import subprocess
import tempfile

import pytest

from support.recordings import monitor_app
from support.runs import COMMAND, until
from support.saved import said, training_episode, v0_row, v1_episode, v1_trace, write
from vf_engine.read.formats.opening import open_run
from vf_tui.app import VfApp
from vf_tui.render.blocks import Block
from vf_tui.render.message_blocks import content_block
from vf_tui.screens.compare.screen import PairsScreen, RunTableScreen
from vf_tui.screens.side_by_side.divergence import DIVERGENCE, mark_divergence
from vf_tui.watched import Watched


def long_episode():
    messages = [said("system", "rule\n" * 200)]
    for turn in range(1, 41):
        messages += [said("user", f"ask {turn}"), said("assistant", f"reply {turn}")]
    nodes = [(n - 1 if n else None, message) for n, message in enumerate(messages)]
    return monitor_app(open_run(write("traces.jsonl", v1_episode(v1_trace(nodes=nodes)))))


@pytest.mark.parametrize(
    ("keys", "turn"),
    [("j G", 40), ("G g", 1), ("j " + "pagedown " * 30, 40), ("G K K K K K", 39), ("", 1)],
    ids=["end", "top", "pages", "blocks", "unmoved"],
)
def test_the_request_is_that_of_the_turn_on_screen(drive, keys, turn):
    async def script(ui):
        await ui.type("enter")
        await ui.press(keys)
        assert f"ask {turn} " in ui.text or f"reply {turn} " in ui.text
        await ui.type("2")
        assert ui.app.screen.request.ordinal == turn

    drive(long_episode(), script)


def test_the_first_z_folds_though_something_is_folded_already(drive):
    async def script(ui):
        await ui.type("enter", "G")
        assert "│ reply 40" in ui.text
        await ui.type("z")
        assert "│ reply 40" not in ui.text
        await ui.type("z")
        assert "│ reply 40" in ui.text

    drive(long_episode(), script)


def test_tokens_saved_as_one_total_are_not_called_unrecorded(drive):
    row = v0_row(token_usage={"input_tokens": 20_000_000, "output_tokens": 1_000_000})

    async def script(ui):
        await ui.type("6")
        assert "21M tokens" in ui.lines[0] and "21M for the whole episode" in ui.text

    drive(monitor_app(open_run(write("results.jsonl", row))), script)


def test_a_comparison_is_filtered_by_step(drive):
    for name, late in (("a", 0), ("b", 1)):
        episodes = [training_episode(n, late * (s == 2), s) for n in range(8) for s in (1, 2)]
        write(f"{name}/traces.jsonl", *episodes)

    async def script(ui):
        assert "+0.50" in ui.text and "Every step is averaged" in ui.text
        await ui.type("/", "stepp:2", "enter")
        assert "did you mean step?" in ui.text and "+0.50" not in ui.text
        await ui.type("/", *["backspace"] * 7, "step:2", "enter")
        assert "+1.00" in ui.text and "where step:2" in ui.lines[0] and "averaged" not in ui.text

    app = VfApp(lambda: PairsScreen([Watched(open_run(name)) for name in "ab"]))
    drive(app, script)


def test_widening_a_table_of_runs_shows_more_of_its_header(drive):
    for name in "abc":
        write(f"{name}/results.jsonl", v0_row())
        settings = {"env": "e", "model": name * 30, "base_url": name * 30, "last_setting": name}
        write(f"{name}/metadata.json", settings)

    async def script(ui):
        assert "last_setting" not in ui.lines[1]
        await ui.pilot.resize_terminal(160, 45)
        await ui.beat()
        assert "last_setting" in ui.lines[1]

    drive(VfApp(lambda: RunTableScreen([Watched(open_run(name)) for name in "abc"])), script)


def test_the_same_so_far_follows_what_has_streamed():
    def page(reply, *, streams):
        asked, answer = (content_block(text, text, styled=False) for text in ("asked", reply))
        asked.message, answer.message = 0, None if streams else 1
        return [asked, Block("turn"), answer, *([] if streams else [Block("end")])]

    def places(streamed):
        pages = page(streamed, streams=True), page("it is 4", streams=False)
        return [
            [b.key for b in p].index(DIVERGENCE) for p in mark_divergence(*pages, [True, False])
        ]

    assert places("it is") == [3, 3]
    assert places("it was") == [1, 1]


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_copying_in_tmux_with_its_defaults():
    path = write("results.jsonl", v0_row(completion=[said("assistant", "東京")]))
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*arguments):
            command = ["tmux", "-u", "-S", f"{folder}/s", "-f", "/dev/null", *arguments]
            return subprocess.run(command, capture_output=True, encoding="utf-8").stdout

        tmux("new-session", "-d", COMMAND, str(path))
        try:
            until(lambda: "0·0" in tmux("capture-pane", "-p"), "the monitor")
            tmux("send-keys", "Enter")
            until(lambda: "rollout 0" in tmux("capture-pane", "-p"), "the episode")
            tmux("send-keys", "Y")
            assert "東京" in until(lambda: tmux("show-buffer"), "the copy")
        finally:
            tmux("kill-server")
