import asyncio
import time

import pytest

from support.guessing import play_game, player, record_games, write_game
from support.recordings import Replay, settle
from support.scenes import browser_app

KEY_NAMES = ("enter", "escape", "tab", "space", "backspace", "f2", "end", "down")
KEY_NAMES += ("ctrl+s", "ctrl+t", "ctrl+n", "ctrl+j", "ctrl+u")


@pytest.fixture
def replay(demo_events):
    """The demo's run (or other events), as it stood after so many seconds."""
    made = []

    def at(seconds=float("inf"), events=demo_events):
        made.append(Replay("outputs/demo", events, seconds))
        return made[-1]

    yield at
    for each in made:
        each.close()


@pytest.fixture
def drive():
    """Runs an async script against an app, giving it a Driver."""

    def run(app, script, size=(80, 24)):
        async def main():
            async with app.run_test(size=size, notifications=True) as pilot:
                driver = Driver(app, pilot)
                await driver.beat()
                await script(driver)

        asyncio.run(main())

    return run


class Driver:
    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot

    async def press(self, keys):
        await self.pilot.press(*keys.split())
        while self.app._follower and self.app.is_running and not self.app._exit:
            await asyncio.sleep(0.005)
        await self.pilot.pause()

    async def type(self, *parts):
        """Each part is a key's name or some text, and the screen settles after it."""
        for part in parts:
            await self.pilot.press(*([part] if part in KEY_NAMES else part))
            await self.beat()

    async def beat(self):
        await settle(self.pilot)

    async def see(self, text):
        """For what another process or thread brings about."""
        give_up = time.monotonic() + 60
        while text not in self.text:
            assert time.monotonic() < give_up, f"{text!r} is not in:\n{self.text}"
            await self.pilot.pause(0.02)

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor_line(self):
        region = self.app.focused.region
        return next(line[region.x : region.right] for line in self.lines if line[region.x] == "▌")


@pytest.fixture
def browser(demo_events):
    app, replays = browser_app(demo_events)
    yield app, replays
    for each in replays:
        each.close()


@pytest.fixture(scope="session")
def games(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        patch.delenv("XDG_STATE_HOME", raising=False)
        return record_games(folder)


@pytest.fixture
def game(server):
    """A run of the guessing game, whose source is ./guess.py."""
    server.answer = player
    return play_game(server, write_game("guess.py"), "-n", 5, "--run.name", "game")
