"""A run is deleted, or deleted and done again, under an open viewer."""

import shutil
from pathlib import Path

import pytest

from support.recordings import monitor_app
from support.runs import Saved, play, write_tasks
from vf_engine.read import catalog
from vf_engine.read.analysis.notes import Notes
from vf_tui.app import VfApp
from vf_tui.screens.browser.screen import BrowserScreen

RUN = Path("outputs/run")


@pytest.fixture
def redo(server, tmp_path):
    """RUN holds four right answers. Calling this puts so many wrong ones in their place."""
    flags = "--client.base-url", server.url, "-m", "m", "-c", 1, "--run.name"
    play(write_tasks(tmp_path, "ab"), "-r", 2, *flags, "run")
    server.answer = lambda body: "WRONG"
    for name, prompts in (("1", "x"), ("9", "rstuvwxyz")):
        play(write_tasks(tmp_path, prompts), *flags, name, "-o", "spare")

    def replace(episodes):
        shutil.rmtree(RUN, ignore_errors=True)
        shutil.copytree(f"spare/{episodes}", RUN)

    return replace


@pytest.mark.parametrize("in_place", [False, True])
def test_old_rows_never_open_on_the_new_journal(redo, in_place):
    reader = Saved(RUN).reader
    old = reader.store.rows[1]
    if in_place:
        shutil.copyfile("spare/9/events.jsonl", RUN / "events.jsonl")
    else:
        redo(9)
    for _ in ("before it has noticed", "after"):
        episode = reader.episode(old)
        episode.catch_up()
        assert not episode.detail.messages and "replaced" in episode.detail.problem
        for read in (reader.details, reader.tasks):
            with pytest.raises(OSError, match="deleted or replaced"):
                list(read([old]))
        reader.catch_up()
    assert (reader.store.totals, reader.damage) == (Saved(RUN).store.totals, [])


def test_a_journal_that_is_put_back_to_an_earlier_copy_is_read_again(redo):
    reader = Saved(RUN).reader
    whole = (RUN / "events.jsonl").read_bytes()
    (RUN / "events.jsonl").write_bytes(whole[: len(whole) // 2])
    assert reader.catch_up()
    assert reader.store.totals == Saved(RUN).store.totals and reader.store.totals.episodes < 4


@pytest.mark.parametrize("keys", ["G", "G enter 5", "t", "o", "G c", "t c", "G enter ?", "f o k"])
def test_each_screen_gives_way_to_the_new_run(redo, drive, keys):
    reader = Saved(RUN).reader
    Notes(reader).change(reader.store.rows[0], starred=True)

    async def script(ui):
        await ui.press(keys)
        await ui.beat()
        redo(1)
        await ui.beat()
        if keys.endswith("c"):
            assert "WRONG" not in ui.text
            await ui.press("escape")
            await ui.beat()
        assert "reward 0.00 (1 scored)" in ui.text and "WRONG" in ui.text and "★" not in ui.text
        assert len(ui.app.screen_stack) == 1

    drive(monitor_app(reader), script)


def test_a_deleted_run_says_so_until_another_comes(redo, drive):
    async def script(ui):
        await ui.press("/ r e w a r d < 2 enter enter")
        shutil.rmtree(RUN)
        await ui.press("n 2")
        await ui.beat()
        assert "the run was deleted" in ui.text and "1.00" not in ui.text
        for keys in ("enter", "t", "escape", "o", "escape", "L", "escape"):
            await ui.press(keys)
            await ui.beat()
        redo(9)
        await ui.beat()
        assert "reward 0.00 (9 scored)" in ui.text and "reward<2" in ui.text

    drive(monitor_app(Saved(RUN).reader), script)


def test_the_browser_reads_it_again(redo, drive, monkeypatch):
    monkeypatch.setattr(catalog, "RESCAN_SECONDS", 0)
    runs = catalog.Catalog([RUN.parent])

    async def script(ui):
        assert "4/4" in ui.text
        await ui.press("space")
        redo(9)
        await ui.beat()
        assert "9/9" in ui.text and "1.00" not in ui.text
        shutil.rmtree(RUN)
        await ui.beat()
        assert "No runs here yet" in ui.text and "marked" not in ui.text

    drive(VfApp(lambda: BrowserScreen(runs)), script)
