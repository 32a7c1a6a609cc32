"""What the benchmarks share: their runs, their peers, and their clocks."""

import os
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from support.runs import COMMAND
from support.terminal import Terminal
from vf_engine.read import disk_cache

HERE = Path(__file__).parent.absolute()
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL}
PEERS = {
    "verifiers-0.1.14": ["verifiers==0.1.14"],
    "inspect": ["inspect-ai==0.3.299", "openai"],
    "vf-tui-0.1.0": [f"git+{HERE.parents[1].as_uri()}@f32e882"],
}
_PEERS_FOLDER = user_cache_path("vf-tui") / "peers"
SHAPES = {
    "2,000 episodes of 1 turn, 256 at once": (2000, 1, 256),
    "64 episodes of 50 turns of 1 KB, 64 at once": (64, 50, 64),
}


class Bench:
    def __init__(self, url):
        self.url = url
        self.runs = 0

    def arguments(self, *flags, taskset=HERE / "workload.py"):
        """A new run's arguments, and its folder."""
        self.runs += 1
        placed = ("--client.base-url", self.url, "--run.name", self.runs)
        return ["run", *map(str, (taskset, *flags, *placed))], f"outputs/{self.runs}"

    def play(self, *flags):
        arguments, folder = self.arguments(*flags)
        return (*measure(arguments), folder)

    @cache  # noqa: B019
    def large_run(self, count):
        return self.play("-n", count, "-c", 256)


def peer(name, program):
    """In a venv of its own that is kept for the next time."""
    venv = _PEERS_FOLDER / name
    if not (venv / "bin" / program).exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *PEERS[name]], check=True)
    return str(venv / "bin" / program)


def empty_cache():
    """Whatever is timed reads its run for the first time, unless it says `again`."""
    shutil.rmtree(disk_cache.folder(), ignore_errors=True)


_MEASURE = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in (0, 1, 2)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


def measure(arguments, program=COMMAND, statuses=(0,), *, again=False, **variables):
    """Seconds of a whole command, and the peak megabytes of its largest process. A small process
    starts it, since a child's peak is never below what its parent had."""
    if not again:
        empty_cache()
    words = [sys.executable, "-S", "-c", _MEASURE, *map(str, (program, *arguments))]
    said = subprocess.check_output(words, env=os.environ | variables)
    seconds, memory, status = map(float, said.split())
    assert status in statuses, (program, arguments)
    return seconds, memory


def median(times, take):
    return sorted(take() for _ in range(times))[times // 2]


def megabytes(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6


class Window(Terminal):
    """It looks at the bytes, since emulating a terminal would take a core from what is timed."""

    def __init__(self, *arguments, again=False, **options):
        if not again:
            empty_cache()
        self.started = time.perf_counter()
        super().__init__(*arguments, size=(160, 45), **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill(), self.process.wait(), self.close()

    def until(self, marker):
        """Seconds since the launch, or since the last key."""
        output = b""
        while marker.encode() not in output:
            output = output[-200:] + (self.read(120) or sys.exit(f"{marker!r} never appeared"))
        return time.perf_counter() - self.started

    def press(self, keys, marker):
        while self.read():
            pass
        self.started = time.perf_counter()
        self.type(keys)
        return self.until(marker)

    def rest(self, seconds):
        give_up = time.monotonic() + seconds
        while (left := give_up - time.monotonic()) > 0:
            self.read(left)

    @property
    def megabytes(self):
        return psutil.Process(self.process.pid).memory_info().rss / 2**20
