"""Real runs of the engine, with their clocks, ports and ids evened out so that they repeat."""

import asyncio
import fcntl
import json
import re
import time
from pathlib import Path

import vf_engine as vf
from support.runs import PATIENCE_SECONDS
from vf_engine.events.folder import RunFolder
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.run.config.flags import parse_arguments
from vf_engine.run.demo.settings import demo_settings
from vf_tui.app import VfApp
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.watched import Watched

START = 1_700_000_000.0
_SECONDS_BEFORE = {"reply_started": 0.6, "call_finished": 1.4, "tool_finished": 0.03}
_STAGGER_SECONDS = 2.3


def record_demo(folder):
    """The demo's twelve plots, one episode and one sub-agent at a time so that they repeat."""
    flags = ["-n", "12", "-c", "1", "-o", str(folder), "--run.name", "demo"]
    flags += ["--env.solver.harness.max-concurrent-subagents", "1"]
    settings, scripted = demo_settings(parse_arguments(flags), paced=False)
    run = vf.Run(vf.load_config(settings), scripted=scripted)
    asyncio.run(run.execute())
    return evened(run.folder.journal)


def evened(journal):
    """The journal's events, timed as if its episodes had overlapped on a slow model."""
    text = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8000", Path(journal).read_text())
    events = [json.loads(line) for line in text.split("\n")[:-1]]
    clocks, began, phases = {}, {}, {}
    for event in events:
        if "episode" not in event:
            event |= {"time": max(clocks.values(), default=START)} if "time" in event else {}
            if event["event"] == "run_started":
                event |= {"id": "run", "socket": None, "workdir": "", "concurrency": 12}
            continue
        episode = event["episode"]
        began.setdefault(episode, START + episode * _STAGGER_SECONDS)
        seconds = 0.002 if event.get("source") else _SECONDS_BEFORE.get(event["event"], 0)
        event["time"] = clocks.get(episode, began[episode]) + seconds
        if event.get("wait") is not None:
            event["wait"] = 4.0
        if "started" in event:
            event["started"] = began[episode]
        clocks[episode] = event["time"] + (event.get("wait") or 0)
        if event["event"] == "trace_started":
            trace_began = event["time"]
        if event["event"] == "trace_finished":
            phases[episode, event["trace"]] = event["time"] - trace_began
            event["outcome"]["phases"] = _phases(event["outcome"], phases[episode, event["trace"]])
        for trace, outcome in event.get("revised", {}).items():
            outcome["phases"] = _phases(outcome, phases[episode, int(trace)])
        _even_tracebacks(event)
    return sorted(events, key=lambda event: event.get("time", START))


def _phases(outcome, agent_seconds):
    return {name: agent_seconds if name == "agent" else 0.004 for name in outcome["phases"]}


def _even_tracebacks(value):
    if isinstance(value, list):
        for item in value:
            _even_tracebacks(item)
    elif isinstance(value, dict):
        if frames := value.get("traceback"):
            # Only the last frame, without the path and line number of this checkout.
            last = frames[frames.rindex("  File ") :]
            place = re.sub(r'".*/(\w+\.py)", line \d+', r'"\1"', last, count=1)
            lines = [line for line in place.split("\n") if line.strip(" ~^")]
            value["traceback"] = "\n".join(["Traceback (most recent call last):", *lines])
        for item in value.values():
            _even_tracebacks(item)


def monitor_app(reader, clock=time.time):
    return VfApp(lambda: MonitorScreen(Watched(reader, clock)))


async def settle(pilot):
    """Until the screen in front has read all there is. The bound only names the cause of a hang."""
    app, give_up = pilot.app, time.monotonic() + PATIENCE_SECONDS
    while True:
        await pilot.pause()
        app.beat()
        if not (awaited := app._follower or (app.main_screen.is_busy and app.main_screen)):
            return await pilot.pause()
        assert time.monotonic() < give_up, f"gave up waiting for {awaited}"


class Replay:
    """A run's folder that holds `events` up to some moment, and counts as live until its end."""

    def __init__(self, path, events, seconds=float("inf")):
        self.folder = RunFolder(Path(path))
        self.folder.path.mkdir(parents=True, exist_ok=True)
        self._left = list(events)
        self._journal = self.folder.journal.open("wb", buffering=0)
        fcntl.flock(self._journal, fcntl.LOCK_EX)
        self.advance_to(seconds)

    def advance_to(self, seconds):
        self.now = START + seconds
        while self._left and self._left[0].get("time", START) <= self.now:
            self._journal.write(
                json.dumps(self._left.pop(0), separators=(",", ":")).encode() + b"\n"
            )

    def app(self):
        reader = JournalRun(self.folder)
        reader.catch_up()
        return monitor_app(reader, lambda: self.now)

    def close(self):
        self._journal.close()
