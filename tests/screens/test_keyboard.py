"""The keyboard and mouse paths through the screens."""

import json
import random
import threading
from collections import defaultdict

import pytest

from support.recordings import monitor_app
from support.runs import Saved, saved_when, until, write_tasks
from support.server import Raw, after, delta, refuse, user_text
from vf_engine.events.types import TokensStreamed
from vf_tui.screens.episode.screen import EpisodeScreen


def test_arrows_and_vim_keys_move_and_the_preview_follows(replay, drive):
    async def script(ui):
        for keys, task in (("j down", 2), ("k", 1), ("G", 11), ("up", 10), ("g", 0), ("ctrl+d", 5)):
            await ui.press(keys)
            await ui.beat()
            assert f" {task}·0 " in ui.cursor_line and f"━ {task}·0 solver" in ui.text
        assert "Compaction failed" in ui.text
        await ui.press("v")
        assert "Compaction failed" not in ui.text

    drive(replay().app(), script)


def test_the_selection_stays_on_its_episode_as_rows_finish(replay, drive):
    run = replay(10)

    async def script(ui):
        await ui.press("j j")
        for seconds in (25, 40, 999):
            run.advance_to(seconds)
            await ui.beat()
            assert " 2·0 " in ui.cursor_line
        assert "finished" in ui.lines[0]

    drive(run.app(), script)


def test_a_live_transcript_follows_until_the_reader_moves(replay, drive):
    run = replay(1)

    async def script(ui):
        await ui.press("enter")
        ui.app.screen.watched.store.stream(TokensStreamed(0, 0, 0, reasoning="first words"))
        await ui.beat()
        assert "first words" in ui.cursor_line
        await ui.press("g")
        run.advance_to(19)
        await ui.beat()
        assert "system" in ui.cursor_line
        await ui.press("G")
        run.advance_to(24.5)
        await ui.beat()
        assert "find_payments" in ui.text

    drive(run.app(), script)


def test_tabs_episodes_and_back(replay, drive):
    async def script(ui):
        await ui.press("enter")
        for key, words in zip(
            "23456",
            ("POST    http", "env default", "Compacts at", "Nothing was retried", "Rewards"),
            strict=True,
        ):
            await ui.press(key)
            assert words in ui.text
        await ui.press("n n p")
        assert "task 1 " in ui.lines[0] and "Rewards" in ui.text
        await ui.press("escape")
        assert " 1·0 " in ui.cursor_line

    drive(replay().app(), script)


def test_folding(replay, drive):
    async def script(ui):
        await ui.press("enter")
        assert "▸ system" in ui.cursor_line and "more lines" in ui.text
        await ui.press("enter")
        assert "▾ system" in ui.cursor_line and "sub-agent" in ui.text
        await ui.press("space J")
        assert "▾ user" in ui.cursor_line
        await ui.press("K")
        assert "▸ system" in ui.cursor_line

    drive(replay().app(), script, (120, 50))


def test_the_transcripts_cursor_chooses_the_request(replay, drive):
    async def script(ui):
        await ui.press("enter ] ] J 2")
        assert "solver › turn 2" in ui.text
        await ui.press("]")
        assert "Changed by prepare_prompt · 1 added" in ui.text and "+ Reminder:" in ui.text
        await ui.press("a")
        assert "judge › turn 2" in ui.text

    drive(replay().app(), script)


def test_the_tree_reaches_sub_agents_and_abandoned_attempts(replay, drive):
    async def script(ui):
        await ui.press("enter h j j j j j j j")
        assert "sub-agent 1" in ui.cursor_line
        await ui.press("l j 2")
        assert "solver › sub-agent 1 › turn 1" in ui.text
        await ui.press("h h h")
        assert "turn 5" in ui.cursor_line
        await ui.press("n n n n g enter j")
        assert "attempt 1 › solver" in ui.text

    drive(replay().app(), script)


def test_enter_on_a_retry_opens_the_failed_attempt_and_escape_returns(replay, drive):
    async def script(ui):
        await ui.press("j j j 5")
        assert "↻ agent" in ui.cursor_line
        await ui.press("enter G")
        assert "safety" in ui.text and "abandoned" in ui.text
        await ui.press("escape")
        assert "↻ agent" in ui.cursor_line
        await ui.press("escape")
        assert not isinstance(ui.app.screen, EpisodeScreen)

    drive(replay().app(), script)


def test_c_jumps_to_a_compaction_or_says_there_is_none(replay, drive):
    async def script(ui):
        await ui.press("enter %")
        assert "⇲ compaction 1" in ui.cursor_line
        await ui.press("a %")
        await ui.see("This conversation was never")

    drive(replay().app(), script)


def test_markdown_is_a_toggle(replay, drive):
    async def script(ui):
        await ui.press("enter G")
        assert "**INV-" in ui.text
        await ui.press("m")
        assert "**INV-" not in ui.text and "INV-" in ui.text

    drive(replay().app(), script)


def test_copying_and_saving(replay, drive, tmp_path):
    run = replay()
    sent = Saved(run.folder.path).episodes[0]["attempts"][0]["traces"][0]["calls"][-1]["request"]

    async def script(ui):
        await ui.press("2 Y")
        assert json.loads(ui.app.clipboard) == sent
        await ui.press("C")
        assert "curl" in ui.app.clipboard and "Handoff" in ui.app.clipboard
        await ui.press("w w 1 g J y")
        assert ui.app.clipboard.startswith("The variable `ledger`")
        await ui.press("Y")
        assert "reward 1.00" in ui.app.clipboard

    drive(run.app(), script)
    assert [json.loads(path.read_text()) for path in tmp_path.glob("t0r0-request-?.json")] == [
        sent
    ] * 2


def test_help_and_the_palette(replay, drive):
    async def script(ui):
        await ui.press("?")
        assert "Look at the whole run" in ui.text
        await ui.press("escape ctrl+p")
        await ui.press(" ".join("sampling"))
        await ui.press("enter")
        await ui.see("env default")

    drive(replay().app(), script)


def test_the_mouse(replay, drive):
    async def click(ui, words, times=1):
        y = max(n for n, line in enumerate(ui.lines) if words in line)
        await ui.pilot.click(offset=(ui.lines[y].index(words), y), times=times)
        await ui.pilot.pause()

    async def script(ui):
        await click(ui, "✓ 3·0", times=2)
        assert "task 3 " in ui.lines[0]
        await click(ui, "▸ system")
        assert "▾ system" in ui.text
        await click(ui, "2 Req")
        await click(ui, "tab tree")
        await click(ui, "turn 3")
        assert "› turn 3" in ui.text
        await click(ui, "esc back")
        assert " 3·0 " in ui.cursor_line

    drive(replay().app(), script)


def test_a_resize_keeps_the_readers_place_and_every_tab_draws_when_tiny(replay, drive):
    async def script(ui):
        await ui.press("enter %")
        for size in ((160, 45), (60, 12)):
            await ui.pilot.resize_terminal(*size)
            await ui.pilot.pause()
            assert "⇲ compaction 1" in ui.cursor_line
        for tab in "123456":
            await ui.press(f"{tab} G pageup")
            assert "? help" in ui.lines[-1] and "6" in ui.lines[1]
        await ui.pilot.resize_terminal(12, 4)
        await ui.press("1 2 3 4 5 6 escape")

    drive(replay().app(), script)


def test_a_run_whose_process_dies_says_so(replay, drive):
    run = replay(10)

    async def script(ui):
        await ui.press("enter")
        run.close()
        await ui.beat()
        assert "cancelled" in ui.lines[0] and "cancelled before it finished" in ui.text
        await ui.press("escape")
        await ui.beat()
        assert "interrupted" in ui.lines[0] and "its process died" in ui.text

    drive(run.app(), script)


@pytest.mark.parametrize("seed", [2, 3])
def test_no_run_of_keys_breaks_a_live_screen(replay, drive, seed):
    rng = random.Random(seed)
    run = replay(0)
    keys = "j j k g G J K h l enter enter space z tab escape 1 1 2 3 4 5 6 "
    keys += "[ ] ] a % n p m y Y C v pagedown ctrl+u"

    async def script(ui):
        ui.app.theme = rng.choice(sorted(ui.app.available_themes))
        for step in range(60):
            await ui.press(rng.choice(keys.split()))
            if step == 50 and seed % 2:
                run.close()
            elif step < 50 or not seed % 2:
                run.advance_to(step * 1.4)
            if rng.random() < 0.1:
                await ui.pilot.resize_terminal(rng.randint(40, 170), rng.randint(8, 50))
            await ui.beat()
            assert "? help" in ui.lines[-1] or ui.app._notifications

    drive(run.app(), script)


def test_a_hidden_preview_leaves_nothing_loading(replay, drive):
    run = replay(3)

    async def script(ui):
        await ui.press("v")
        run.advance_to(9)
        await ui.beat()
        assert not ui.app.screen.is_busy

    drive(run.app(), script)


def test_the_log_view_follows_the_log(replay, drive):
    run = replay(10)

    async def script(ui):
        await ui.press("L")
        assert "Nothing has been printed" in ui.text
        run.folder.log.write_text("".join(f"line {n}\n" for n in range(100)))
        await ui.beat()
        assert "line 99" in ui.cursor_line
        await ui.press("escape")
        assert "in flight" in ui.text

    drive(run.app(), script)


def test_steering_a_real_run(start, server, tmp_path, drive):
    asked = defaultdict(int)

    def answer(body):
        asked[prompt := user_text(body)] += 1
        if prompt == "fails":
            return refuse(400) if asked[prompt] == 1 else "ok"
        if prompt == "talks":
            return Raw([delta(content="live words"), threading.Event()])
        return after(threading.Event(), "never")

    server.answer = answer
    run = start(write_tasks(tmp_path, ["talks", "stuck", "fails"]), "-c", 4)
    reader = saved_when("outputs/run", lambda saved: saved.summary["failed"]).reader

    async def script(ui):
        await ui.see("live words")
        for keys, words in (
            ("P", "paused 0"),
            ("P", "running 0"),
            ("+", "/5 in flight"),
            ("R y", "(1 scored)"),
        ):
            await ui.press(keys)
            await ui.see(words)
        await ui.press("g j x escape x y")
        await ui.see("⊘ 1·0")
        await ui.press("r y")
        await ui.see("● 1·0")
        await ui.press("5")
        await ui.see("a re-run or a resume")
        await ui.press("X y")
        await ui.see("cancelled")

    drive(monitor_app(reader), script, (150, 40))
    reader.close()
    assert run.wait() == 130
    until(lambda: asked == {"talks": 1, "stuck": 2, "fails": 2})
