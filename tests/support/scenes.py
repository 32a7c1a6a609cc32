"""Each screen and tab in a telling state: the snapshots and `screenshots/` both show these."""

import os
from dataclasses import dataclass
from pathlib import Path

from support.made_up import write_saved_runs
from support.mazes import write_duel, write_maze
from support.recordings import START, Replay, monitor_app, settle
from support.saved import write
from support.training import write_demo
from vf_engine.events.types import TokensStreamed
from vf_engine.read.catalog import Catalog, default_roots
from vf_engine.read.formats.opening import locate, open_run
from vf_tui.app import VfApp
from vf_tui.screens.browser.screen import BrowserScreen

END = float("inf")
LIVE = 21.6


@dataclass
class Scene:
    keys: str
    seconds: float = END
    task: int | None = None
    """The episode to select first."""


SCENES = {
    "monitor-live": Scene("", LIVE, task=0),
    "monitor-starting": Scene("", 5.5, task=1),
    "monitor-finished": Scene("", task=5),
    "transcript-live": Scene("enter", LIVE, task=0),
    "transcript": Scene("enter ] ] ] ] ] ] m", task=0),
    "transcript-compaction": Scene("enter %", task=2),
    "transcript-subagent": Scene("enter ] ] ] ] ] ] tab j l", task=0),
    "request": Scene("2 [ [ [ [", task=0),
    "sampling": Scene("3", task=0),
    "context": Scene("4", task=2),
    "context-failed": Scene("4 G", task=5),
    "retries": Scene("5", task=4),
    "retries-opened": Scene("5 enter G", task=3),
    "score": Scene("6", task=0),
    "score-failed": Scene("6 G", task=4),
    "timeline": Scene("7", task=4),
    "find": Scene("enter / v e n d o r enter n", task=0),
    "filter": Scene("/ r e t r i e d space s t a t u s :"),
    "filter-mistyped": Scene("/ r e w r d < 1"),
    "sort": Scene("s"),
    "sorted-by-idle": Scene("s enter", LIVE),
    "search": Scene("f o v e r p a i d enter"),
    "overview": Scene("o"),
    "overview-end": Scene("o G"),
    "fork-subagent": Scene("enter ] ] ] ] ] ] tab j l E", task=0),
    "export": Scene("e"),
    "help": Scene("enter ?", task=0),
    "palette": Scene(": w h y"),
    "quit": Scene("q", LIVE),
}


GAME_SCENES = {
    "replay-choice": ("game", Scene("/ r e w a r d < 1 enter j u e")),
    "replay-consent": ("game", Scene("u l r")),
    "replay": ("replay", Scene("")),
    "replay-score": ("replay", Scene("6")),
    "replay-transcript": ("replay", Scene("enter")),
    "replay-timeline": ("replay", Scene("7")),
    "replay-diverged": ("replay", Scene("enter", task=5)),
    "fork-dialog": ("game", Scene("enter { ] ] E tab tab tab end exclamation_mark")),
    "fork": ("fork", Scene("")),
    "fork-live": ("fork", Scene("", 4.5)),
    "fork-missed": ("missed", Scene("")),
    "fork-turns": ("turns", Scene("")),
    "fork-turn-listed": ("turns", Scene("enter")),
    "human": ("human", Scene("", 9)),
    "human-reply": ("human", Scene("i 1 1", 9)),
    "human-tool": ("human", Scene("i ctrl+t enter x tab down", 9)),
}
"""Each with the recording that it shows."""
_SOMEONES_CONFIG = {
    "env": {"taskset": {"id": "guess.py"}},
    "client": {"base_url": "https://models.example/v1", "api_key_var": "MODELS_KEY"},
}


def game_app(name, games):
    """Close the replays when done."""
    shown, scene = GAME_SCENES[name]
    names = dict.fromkeys(["game", shown])
    replays = [
        Replay(f"outputs/{n}", games[n], scene.seconds if n == shown else END) for n in names
    ]
    write("outputs/game/config.json", _SOMEONES_CONFIG)
    return replays[-1].app(), replays


def stuck_app(demo_events):
    """The demo, as if its first episode had hung in a tool. Close the replay when done."""
    Path("doors.py").write_text(
        "def solve(text):\n    return eval(text)\n\nreturn solve(expression)\n"
    )
    stack = [
        {"function": "calculate", "file": "doors.py", "line": 4},
        {"function": "solve", "file": "doors.py", "line": 2},
        {"function": "<module>", "file": "<string>", "line": 1},
    ]
    events = [event for event in demo_events if event.get("time", START) < START + LIVE]
    at = {"time": START + LIVE}
    events += [
        {"event": "worker_started", **at, "worker": 1, "pid": 4101},
        {"event": "worker_ended", **at, "worker": 1, "cause": "was ended by SIGSEGV"},
        {"event": "worker_started", **at, "worker": 2, "pid": 4187},
        {"event": "stack_sampled", "episode": 0, **at, "stack": stack, "place": stack[1]},
    ]
    events[-1]["is_blocking"] = True
    replay = Replay("outputs/stuck", events, LIVE + 40)
    return replay.app(), replay


STUCK_SCENES = {"stuck": Scene("", task=0), "stack": Scene("W", task=0), "workers": Scene("o G")}


def stream_half_of_each_reply(app, events):
    """What the socket would have brought so far: the start of each reply in flight."""
    store = app.screen_stack[0].watched.store
    messages = {
        (e["episode"], e["number"]): e["message"] for e in events if e["event"] == "message_added"
    }
    for event in events:
        row = store.running.get(event.get("episode"))
        doing = row and row.progress.now
        if (
            event["event"] == "call_finished"
            and doing
            and doing.kind == "generating"
            and doing.request == event["request"]
        ):
            reply = messages[event["episode"], event["reply"]]
            content, reasoning = reply.get("content") or "", reply.get("reasoning_content", "")
            if not content:
                reasoning = reasoning[: len(reasoning) * 3 // 4]
            call = row.progress.calls[doing.request]
            store.stream(
                TokensStreamed(
                    row.number, doing.request, call, content[: len(content) // 2], reasoning
                )
            )


async def set_up(pilot, scene, events):
    app = pilot.app
    stream_half_of_each_reply(app, events)
    await pilot.pause()
    if scene.task is not None:
        place = [row.task for row in app.screen.episodes.items].index(scene.task)
        await pilot.press("g", *["j"] * place)
    for key in scene.keys.split():
        await pilot.press(key)
        await settle(pilot)
    await settle(pilot)


def browser_app(events):
    """Some runs under ./outputs: live, finished and dead. Close the replays when done."""

    def renamed(env, model):
        agents = {name: {**spec, "model": model} for name, spec in events[0]["agents"].items()}
        return [{**events[0], "env": env, "agents": agents}, *events[1:]]

    runs = (
        ("baseline", events, END, 3 * 86_400),
        ("shorter-summaries", events, 45, 0),
        ("first-try", events, 30, 4 * 86_400),
        ("overnight", renamed("vendor-audit", "scripted-large"), END, 7200),
    )
    replays = []
    for name, its_events, seconds, age in runs:
        replays.append(replay := Replay(f"outputs/{name}", its_events, seconds))
        os.utime(replay.folder.journal, (START - age, START - age))
        if age:
            replay.close()
    return VfApp(lambda: BrowserScreen(Catalog(default_roots()), lambda: START)), replays


SAVED_SCENES = {
    "training": ("training-demo", "n"),
    "training-step": ("rl", "escape ] T"),
    "training-overview": ("rl", "escape o"),
    "tasks": ("evals/base", "t"),
    "side-by-side": ("evals/base", "t G c"),
    "saved-request": ("evals/base", "2"),
    "saved-sampling": ("evals/base", "3"),
    "old-format": ("old", ""),
    "old-format-score": ("old", "6"),
    "compare": ("evals", "/ a s e enter c"),
    "compare-many": ("evals", "c"),
    "findings": ("maze", "F"),
    "finding-listed": ("maze", "F enter | l e v e l enter"),
    "by-field": ("maze", "d c a l l e d enter"),
    "tools": ("maze", "o tab tab tab"),
    "brief": ("maze", "enter b"),
    "label": ("maze", "j enter ."),
    "ask": ("maze", "Q"),
    "interleaved": ("duel", "enter &"),
}


def saved_app(name):
    writers = {"maze": write_maze, "duel": write_duel}
    writers["training-demo"] = lambda: write_demo(Path("training-demo"))
    writers.get(SAVED_SCENES[name][0], write_saved_runs)()
    path, clock = Path(SAVED_SCENES[name][0]), lambda: START + 12
    if locate(path):
        return monitor_app(open_run(path), clock)
    return VfApp(lambda: BrowserScreen(Catalog([path]), clock))


async def set_up_saved(pilot, name):
    await settle(pilot)
    for key in SAVED_SCENES[name][1].split():
        await pilot.press(key)
        await settle(pilot)
