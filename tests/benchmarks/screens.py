"""The screens under load: how soon a key shows, and the longest that anything stalls."""

import asyncio
import random
import statistics
import subprocess
import time

from benchmarks import inputs
from benchmarks.bench import QUIET, Window, empty_cache
from support.runs import COMMAND
from vf_engine.read.analysis import fields
from vf_engine.read.formats.opening import open_run
from vf_tui.app import VfApp
from vf_tui.cli.viewer import spare_the_collector
from vf_tui.screens.compare.screen import PairsScreen
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.watched import Watched


def keys(bench):
    arguments, folder = bench.arguments("-n", 512, "-c", 512, "-m", "slow")
    with Window(*arguments) as window:
        window.until("word word")
        window.rest(1)
        delays = []
        for row in range(1, 300):
            delays.append(1000 * window.press("j", f"m {row}·0 "))
            window.rest(random.uniform(0.02, 0.06))
        subprocess.run([COMMAND, "ctl", folder, "stop"], **QUIET)
    cuts = statistics.quantiles(delays, n=100)
    yield "key to repaint, 512 streaming", f"median {cuts[49]:.0f} ms, 99th {cuts[98]:.0f} ms"


class _Session:
    """The real app, drawn in full but to no terminal, beside a task that notices stalls."""

    def __init__(self, pilot):
        self.app, self.pilot, self.longest = pilot.app, pilot, 0.0

    async def watch(self):
        while True:
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            self.longest = max(self.longest, time.perf_counter() - before)

    async def time(self, act):
        """Seconds until it is done and drawn, and the longest stall in milliseconds."""
        self.longest, started = 0.0, time.perf_counter()
        for key in act.split() if isinstance(act, str) else ():
            self.app.simulate_key(key)
            await asyncio.sleep(0.01)
        if not isinstance(act, str):
            await act()
        await asyncio.sleep(0.02)
        while self.app.main_screen.is_busy:
            await asyncio.sleep(0.005)
        self.app.screen._compositor.render_strips()
        await asyncio.sleep(0.002)
        return f"{time.perf_counter() - started:.2f} s/{1000 * self.longest:.0f} ms"


def timed(path, steps):
    empty_cache()

    async def main():
        app = VfApp(lambda: MonitorScreen(Watched(open_run(path))))
        spare_the_collector()
        async with app.run_test(size=(160, 45)) as pilot:
            session = _Session(pilot)
            watching = asyncio.create_task(session.watch())
            await session.time("")
            if not isinstance(app.screen, MonitorScreen):
                # A training run opens on its curves.
                await session.time("escape")
            figures = [(name, await session.time(act)) for name, act in steps(pilot)]
            watching.cancel()
        return ", ".join(f"{name} {figure}" for name, figure in figures if name)

    return asyncio.run(main())


def transcripts(bench):
    def steps(pilot):
        yield from (("open", "enter"), ("end", "G"), ("page", "pageup"))
        yield "resize", lambda: pilot.resize_terminal(120, 40)
        yield from (("find", "slash z z enter"), ("", "escape"), ("request", "2"))
        yield from (("context", "4"), ("score", "6"), ("timeline", "7"))

    for name, turns, size in (("1,000 turns of 5 KB", 1000, 5000), ("one 5 MB line", 2, 5_000_000)):
        *_, folder = bench.play("-n", 1, "--env.turns", turns, "--env.size", size)
        yield name, timed(folder, steps)


def features(bench):
    def steps(pilot):
        app = pilot.app
        selection, path = app.screen.watched.selection, app.screen.watched.reader.path

        def select(text, sort=None):
            async def act():
                selection.text, selection.sort = text, sort
                app.screen.filter_bar.apply()

            return act

        async def compare():
            await app.push_screen(PairsScreen([Watched(open_run(path)) for _ in "AB"]))

        yield "filter", select("status:ok reward>0.5 -retried")
        yield "sort", select("", "time")
        yield from (("tasks", "t"), ("", "escape"), ("measure", select("latency")))
        yield "by metric", select("", fields.measure_names(app.screen.watched.scope)[0])
        yield from (("", select("")), ("overview", "o"), ("", "escape"))
        yield from (
            ("search", "f " + " ".join(inputs.RARE[:4])),
            ("", "escape"),
            ("star", "asterisk"),
        )
        yield "compare", compare

    for count in (100, 100_000):
        yield f"{count:,} rollouts of 0.1", timed(inputs.old_results(count), steps)
        yield f"{count:,} of our own", timed(bench.large_run(count)[2], steps)
    yield "100,000 in prime-rl chunks", timed(inputs.training(100_000), steps)
