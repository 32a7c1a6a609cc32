"""Redraws `screenshots/` from the real app, on a real run of the demo."""

import asyncio
import re
import tempfile
from pathlib import Path

from support.recordings import Replay, record_demo
from support.scenes import SCENES, set_up

FOLDER = Path(__file__).parents[1] / "screenshots"
NAMES = ("monitor-live", "transcript", "request", "sampling", "context", "retries", "score")


async def draw(name, events, folder):
    replay = Replay(folder / name, events, SCENES[name].seconds)
    app = replay.app()
    async with app.run_test(size=(116, 32)) as pilot:
        await set_up(pilot, SCENES[name], events)
        picture = app.export_screenshot(simplify=True)
    replay.close()
    # Without its web font, the picture fetches nothing when it is shown.
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    (FOLDER / f"{name}.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        demo = record_demo(scratch)
        for scene in NAMES:
            asyncio.run(draw(scene, demo, Path(scratch)))
