from support.recordings import Replay
from vf_engine.read.catalog import Catalog, default_roots


def line_of(ui, name):
    return next(line for line in ui.lines if f" {name} " in line)


def test_it_tells_live_runs_from_dead_ones_and_lists_them_first(browser, drive):
    app, replays = browser

    async def script(ui):
        assert "shorter-summaries" in ui.cursor_line and "running" in ui.cursor_line
        assert "interrupted" in line_of(ui, "first-try")
        assert line_of(ui, "baseline").split()[-4:] == ["12/12", "0.71", "1", "3d"]
        assert "open" in ui.lines[-1]
        replays[1].close()
        await ui.beat()
        assert "interrupted" in ui.cursor_line

    drive(app, script)


def test_filter_fold_open_and_come_back(browser, drive):
    async def script(ui):
        await ui.press("/ l a r g e enter")
        assert "overnight" in ui.cursor_line and "baseline" not in ui.text
        await ui.press("enter")
        await ui.beat()
        assert "vendor-audit" in ui.lines[0] and "12/12" in ui.lines[1]
        await ui.press("escape escape g enter")
        assert "▸ ledger-audit" in ui.cursor_line and "baseline" not in ui.text

    drive(browser[0], script)


def test_it_finds_runs_in_each_default_place_and_names_those_it_cant_read(demo_events, tmp_path):
    Replay("environments/a/outputs/deep/er/run", demo_events).close()
    (tmp_path / "outputs/junk").mkdir(parents=True)
    (tmp_path / "outputs/junk/events.jsonl").write_text("{}")
    (tmp_path / "outputs/loop").symlink_to(tmp_path / "outputs")
    catalog = Catalog(default_roots())
    catalog.work(60)
    junk, run = catalog.listings.values()
    assert "does not begin with the start of a vf-tui run" in junk.problem
    assert (run.status, run.totals.episodes) == ("finished", 12)
