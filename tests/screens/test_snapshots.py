"""Pictures of every screen and tab, drawn from the events of a real run."""

from functools import partial
from types import SimpleNamespace

import pytest

from support.recordings import settle
from support.scenes import (
    GAME_SCENES,
    SAVED_SCENES,
    SCENES,
    STUCK_SCENES,
    game_app,
    saved_app,
    set_up,
    set_up_saved,
    stuck_app,
)
from vf_engine.read.formats.opening import open_run
from vf_tui.app import VfApp
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.watched import Watched


@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
@pytest.mark.parametrize("name", SCENES)
def test_scene(snap_compare, replay, demo_events, name, size):
    scene = SCENES[name]
    before = partial(set_up, scene=scene, events=demo_events)
    assert snap_compare(replay(scene.seconds).app(), terminal_size=size, run_before=before)


@pytest.mark.parametrize("name", ["monitor-live", "transcript-compaction"])
@pytest.mark.parametrize(
    ("size", "theme"), [((60, 12), "vf-dark"), ((80, 24), "vf-light")], ids=["tiny", "light"]
)
def test_small_and_light(snap_compare, replay, demo_events, name, size, theme):
    app = replay(SCENES[name].seconds).app()
    app.theme = theme
    before = partial(set_up, scene=SCENES[name], events=demo_events)
    assert snap_compare(app, terminal_size=size, run_before=before)


@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
def test_browser(snap_compare, browser, size):
    assert snap_compare(browser[0], terminal_size=size, run_before=settle)


@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
def test_log(snap_compare, replay, size):
    run = replay()
    run.folder.log.write_text("loading 12 ledgers\nWARNING episode t9r0 failed: \x1b[31m[/x]\n")
    assert snap_compare(run.app(), terminal_size=size, press=["L"])


@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
@pytest.mark.parametrize("name", SAVED_SCENES)
def test_saved_scene(snap_compare, name, size):
    before = partial(set_up_saved, name=name)
    assert snap_compare(saved_app(name), terminal_size=size, run_before=before)


@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
@pytest.mark.parametrize("name", GAME_SCENES)
def test_game_scene(snap_compare, games, name, size):
    app, replays = game_app(name, games)
    shown, scene = GAME_SCENES[name]
    before = partial(set_up, scene=scene, events=games[shown])
    assert snap_compare(app, terminal_size=size, run_before=before)
    for each in replays:
        each.close()


@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
@pytest.mark.parametrize("state", ["watching", "broken"])
def test_watch(snap_compare, replay, games, state, size):
    """The watch is a stand-in, since a real one's runs have their own times and paths."""
    error = (
        "taskset guess.py failed to import: SyntaxError: '(' was never closed (guess.py, line 35)"
    )
    watch = SimpleNamespace(files=["guess.py"], replays=2, is_loading=False, close=lambda: None)
    watch.error, watch.poll = error if state == "broken" else None, lambda on_screen: False
    watched = Watched(open_run(replay(events=games["replay"]).folder.path), replays=watch)
    assert snap_compare(
        VfApp(lambda: MonitorScreen(watched)), terminal_size=size, run_before=settle
    )


@pytest.mark.parametrize("name", STUCK_SCENES)
def test_stuck_scene(snap_compare, demo_events, name):
    app, replay = stuck_app(demo_events)
    before = partial(set_up, scene=STUCK_SCENES[name], events=[])
    assert snap_compare(app, terminal_size=(80, 24), run_before=before)
    replay.close()
