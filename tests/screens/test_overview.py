"""The overview as a dashboard: its grid at any size, its cursor, and where that leads."""

import random

import pytest

from support.recordings import monitor_app
from support.saved import v0_row, write
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS, overview_of
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.terms import parse
from vf_engine.read.formats.opening import open_run
from vf_tui.cli.where import selected
from vf_tui.render.lines import plain, width_of
from vf_tui.render.panel_grid import grid_of
from vf_tui.render.panels import Choice, Entry, Panel, sentence


def made_up_panel(rng, number):
    def name():
        return "".join(rng.choices("abc_ 漢", k=rng.choice([3, 12, 30, 120]))) + "z"

    if rng.random() < 0.3:
        bars = [
            Entry(str(n), [str(n * 37)], rng.random(), Choice("x"))
            for n in range(rng.randint(2, 20))
        ]
        return Panel(f"Chart {number}", [sentence(name()), *bars], name(), scale=("0", "1.00"))
    rows = [Entry(name(), ["12", "0.50"], rng.random()) for _ in range(rng.choice([1, 3, 8, 40]))]
    return Panel(f"Table {number}", rows, heads=("traces", "mean"))


@pytest.mark.parametrize("seed", range(12))
def test_any_panels_tile_the_screen_and_no_name_is_cut_off(seed):
    rng = random.Random(seed)
    panels = [made_up_panel(rng, number) for number in range(rng.randint(1, 12))]
    width, height = rng.choice([(60, 15), (80, 21), (117, 30), (160, 42), (251, 70)])
    grid = grid_of(panels, width, height)
    lines = grid.lines(None)
    assert len(lines) == grid.height >= height
    assert {width_of(line) for line in lines} == {width}
    assert sum(box.width * box.height for box in grid.boxes) == width * grid.height
    text = "".join(map(plain, lines))
    rows = [entry for panel in panels for entry in panel.rows]
    assert sum(len(box.spots) for box in grid.boxes) == len(rows)
    assert "…" not in text and text.count("z") >= sum(row.name[-1] == "z" for row in rows)


def test_each_bar_of_a_spread_finds_exactly_its_episodes():
    rng = random.Random(0)
    rows = [v0_row(n, 1, total_ms=round(rng.expovariate(1 / 900), -1)) for n in range(300)]
    reader = open_run(write("results.jsonl", *rows))
    reader.catch_up(float("inf"))
    rows, scope = selected(reader, None, OVERVIEW_NEEDS)
    time = finish(overview_of(rows, scope)).time
    bins = time.bins
    assert len(bins) > 5 and sum(each.count for each in bins) == time.count
    for each in bins:
        assert len(filters.select(rows, parse(each.filter), scope)) == each.count


def test_a_bar_lists_its_episodes(replay, drive):
    async def script(ui):
        await ui.type("o")
        assert "filter scored reward=0" in ui.lines[-2]
        await ui.type("k")
        assert "filter status:failed" in ui.lines[-2]
        await ui.type("j", "enter")
        assert sorted(row.task for row in ui.app.screen.episodes.items) == [5, 6]

    drive(replay().app(), script)


def test_the_arrows_reach_every_entry_and_keep_it_in_view(replay, drive):
    async def script(ui):
        await ui.type("o")
        board = ui.app.screen.dashboard
        reached, waiting = {id(board.stop.spot)}, [board.stop]
        for start in waiting:
            for move in (board.action_move, board.action_across):
                for direction in (-1, 1):
                    board.stop = start
                    move(direction)
                    if id(board.stop.spot) not in reached:
                        assert 0 <= board.stop.spot.y - board._top < board.size.height
                        reached.add(id(board.stop.spot))
                        waiting.append(board.stop)
        assert len(reached) == len(board._stops) > 40
        await ui.type("G", "$")
        assert "Settings" in ui.lines[0] and '"model": "scripted"' in ui.text

    run = replay()
    write("outputs/demo/config.json", {"model": "scripted"})
    drive(run.app(), script, size=(160, 45))


def test_the_cursor_stays_on_its_entry_as_the_run_goes_on(replay, drive):
    run = replay(45)

    async def script(ui):
        await ui.type("o")
        board = ui.app.screen.dashboard
        while board.stop.spot.entry.name != "failed":
            await ui.type("tab")
        assert "unfinished" in ui.text
        run.advance_to(float("inf"))
        while "unfinished" in ui.text:
            await ui.beat()
        assert board.stop.spot.entry.name == "failed" and "▌failed" in ui.text

    drive(run.app(), script)


def test_what_a_format_does_not_record_takes_no_room(drive):
    write("results.jsonl", *(v0_row(n, n % 2) for n in range(6)))

    async def script(ui):
        await ui.type("o")
        assert "Reward 0.50" in ui.text and "█" in ui.text
        for absent in ("not recorded", "Spend", "Passes", "Settings", "Workers"):
            assert absent not in ui.text

    drive(monitor_app(open_run("results.jsonl")), script)


def test_a_failure_is_told_by_a_cause_that_lies_deep_in_its_error(drive):
    body = {"padding": "x" * 400, "error": {"message": "The prompt is too long."}}
    write("results.jsonl", v0_row(0, 0, error=f"Error code: 400 - {body}"))

    async def script(ui):
        await ui.type("o")
        assert "The prompt is too long" in ui.text

    drive(monitor_app(open_run("results.jsonl")), script)
