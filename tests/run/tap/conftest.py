import asyncio
import threading
from pathlib import Path

import httpx
import pytest

from support.runs import Saved, saved_when
from vf_engine.events.live import Command
from vf_engine.run.config.flags import parse_arguments
from vf_engine.run.tap.config import load_tap_config
from vf_engine.run.tap.tap import Tap


class Tapped:
    """A tap with no command, on a thread of its own, and a client of it."""

    def __init__(self, *flags):
        config = load_tap_config(parse_arguments([*map(str, flags)]))
        self.tap = Tap(config, [], echo=None, watched=False)
        self.url, *self.other_urls = self.tap.urls.values()
        self.path = Path(self.tap.folder.path)
        self.http = httpx.Client(trust_env=False, verify=False, timeout=60)
        started = threading.Event()

        async def serve():
            self._loop = asyncio.get_running_loop()
            async with self.tap.bus.subscribe() as batches:
                playing = asyncio.create_task(self.tap.execute())
                async for _ in batches:
                    started.set()
            await playing

        self._thread = threading.Thread(target=asyncio.run, args=[serve()])
        self._thread.start()
        assert started.wait(60)

    def post(self, route="/chat/completions", headers=None, **body):
        return self.http.post(self.url + route, json={"model": "m", **body}, headers=headers)

    def chat(self, *messages, episode=None, headers=(), **settings):
        """Plain texts take turns, the user's first."""
        messages = [
            {"role": ("user", "assistant")[place % 2], "content": each}
            if isinstance(each, str)
            else each
            for place, each in enumerate(messages)
        ]
        headers = {**dict(headers), **({"X-Episode": episode} if episode else {})}
        return self.post(headers=headers, messages=messages, **settings)

    def reward(self, episode, reward):
        return self.http.post(f"{self.url}/reward", json={"episode": episode, "reward": reward})

    def ctl(self, action, **fields):
        return Saved(self.path).reader.command(Command(action, **fields))

    def when(self, condition):
        return saved_when(self.path, condition)

    def join(self):
        self._thread.join()
        self.http.close()
        return Saved(self.path)

    def end(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self.tap.stop, "stopped")
        return self.join()


@pytest.fixture
def new_tap(server):
    made = []

    def make(*flags):
        made.append(Tapped("--client.base-url", server.url, *flags))
        return made[-1]

    yield make
    for each in made:
        each.end()


@pytest.fixture
def tap(new_tap):
    return new_tap()
