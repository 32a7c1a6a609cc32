"""Redraws `screenshots/` from the real app, on a run of the demo and on made-up saved runs."""

import asyncio
import contextlib
import os
import re
import tempfile
from pathlib import Path

from support.guessing import record_games
from support.recordings import Replay, record_demo, settle
from support.scenes import (
    GAME_SCENES,
    SCENES,
    STUCK_SCENES,
    Scene,
    browser_app,
    game_app,
    saved_app,
    set_up,
    set_up_saved,
    stuck_app,
)

FOLDER = Path(__file__).absolute().parents[1] / "screenshots"
SIZE = (116, 32)
SHORT = {"tasks": 19, "browser": 20, "brief": 13, "compare": 17, "findings": 19, "stack": 12}
SHORT |= {"fork-turns": 13, "replay-score": 20, "human-tool": 17, "sampling": 25}
"""The heights of those with few rows to show."""
TELLING = {
    "monitor-live": Scene("", 36.4, task=8),
    "search": Scene("f o v e r p a y m e n t enter"),
}
"""In place of the scenes of the snapshots, which were chosen to cover many states."""
NAMES = ("monitor-live", "transcript", "request", "sampling", "context", "retries", "score")
NAMES += ("timeline", "search", "overview")
GAME_NAMES = ("replay", "replay-score", "fork", "fork-turns", "human-tool")
SAVED_NAMES = ("tasks", "side-by-side", "compare", "training", "findings", "brief")


def size_of(name):
    return SIZE[0], SHORT.get(name, SIZE[1])


async def draw(name, events, folder):
    scene = TELLING.get(name, SCENES[name])
    replay = Replay(folder / name, events, scene.seconds)
    app = replay.app()
    async with app.run_test(size=size_of(name)) as pilot:
        await set_up(pilot, scene, events)
        save(app, name)
    replay.close()


async def draw_game(name, games):
    app, replays = game_app(name, games)
    shown, scene = GAME_SCENES[name]
    async with app.run_test(size=size_of(name)) as pilot:
        await set_up(pilot, scene, games[shown])
        save(app, name)
    for replay in replays:
        replay.close()


async def draw_browser(events):
    app, replays = browser_app(events)
    async with app.run_test(size=size_of("browser")) as pilot:
        await settle(pilot)
        save(app, "browser")
    for replay in replays:
        replay.close()


async def draw_stack(events):
    app, replay = stuck_app(events)
    async with app.run_test(size=size_of("stack")) as pilot:
        await set_up(pilot, STUCK_SCENES["stack"], [])
        save(app, "stack")
    replay.close()


async def draw_saved(name):
    app = saved_app(name)
    async with app.run_test(size=size_of(name)) as pilot:
        await set_up_saved(pilot, name)
        save(app, name)


def save(app, name):
    # Without its web font, the picture fetches nothing when it is shown.
    picture = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(simplify=True), flags=re.S)
    (FOLDER / f"{name}.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        # Whatever theme the user has chosen, the pictures have the default.
        os.environ["XDG_CONFIG_HOME"] = scratch
        demo = record_demo("recorded")
        asyncio.run(draw_browser(demo))
        asyncio.run(draw_stack(demo))
        for scene in NAMES:
            asyncio.run(draw(scene, demo, Path(scratch)))
        games = record_games(Path(scratch))
        for scene in GAME_NAMES:
            asyncio.run(draw_game(scene, games))
        for scene in SAVED_NAMES:
            asyncio.run(draw_saved(scene))
