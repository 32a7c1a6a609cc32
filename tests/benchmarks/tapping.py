"""What a tap adds to a call, and how many streams it carries."""

import asyncio
import json
import signal
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlsplit

import aiohttp
import psutil

from support.runs import COMMAND, Saved

REPLY = {"role": "assistant", "content": "word " * 20}
SHAPES = {"1 turn": 1, "conversations of 10 turns of 1 KB": 10, "of 50 turns of 1 KB": 50}


@contextmanager
def _tapped(bench):
    """The tap's URL, its process and its folder."""
    bench.runs += 1
    arguments = [COMMAND, "tap", "--client.base-url", bench.url, "--run.name", str(bench.runs)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            url = process.stdout.readline().decode().strip()
            yield url, psutil.Process(process.pid), f"outputs/{bench.runs}"
        finally:
            process.send_signal(signal.SIGINT)


def _body(messages, model="m", stream=True):
    body = {"model": model, "messages": messages, "stream": stream}
    return json.dumps(body, separators=(",", ":")).encode()


def _median_call(url, calls, turns, stream):
    """Milliseconds, to the reply's last byte."""
    parts, seconds = urlsplit(url), []
    connection = HTTPConnection(parts.netloc)
    for number in range(calls // turns):
        messages = [{"role": "user", "content": f"Question {number}"}]
        for _ in range(turns):
            body, started = _body(messages, stream=stream), time.perf_counter()
            connection.request("POST", f"{parts.path}/chat/completions", body)
            assert b"word" in connection.getresponse().read()
            seconds.append(time.perf_counter() - started)
            messages += [REPLY, {"role": "user", "content": "text " * 200}]
    connection.close()
    return 1000 * median(seconds)


def tap_latency(bench, calls=2000):
    for name, turns in SHAPES.items():
        with _tapped(bench) as (url, _, folder):
            streamed, whole = (
                _median_call(url, calls, turns, stream)
                - _median_call(bench.url, calls, turns, stream)
                for stream in (True, False)
            )
        assert Saved(folder).summary["episodes"] == 2 * (calls // turns)
        yield f"tap, {name}", f"adds {streamed:.2f} ms streamed, {whole:.2f} ms not, at the median"


async def _streams(url, count):
    """The seconds that each took. The endpoint sends 20 tokens a second, for 30 seconds."""
    body = _body([{"role": "user", "content": "Question"}], model="slow")

    async def one(session):
        started = time.perf_counter()
        async with session.post(f"{url}/chat/completions", data=body) as response:
            assert (await response.read()).count(b"word") == 600
        return time.perf_counter() - started

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return await asyncio.gather(*(one(session) for _ in range(count)))


def tap_streams(bench, count=500):
    direct = max(asyncio.run(_streams(bench.url, count)))
    with _tapped(bench) as (url, process, folder):
        process.cpu_percent()
        slowest = max(asyncio.run(_streams(url, count)))
        load = f"{process.cpu_percent():.0f}% of a core, {process.memory_info().rss >> 20} MB"
    assert [row.status for row in Saved(folder).store.rows] == ["ok"] * count
    yield (
        f"tap, {count} streams at once",
        f"the slowest {slowest:.1f} s, untapped {direct:.1f} s; {load}",
    )
