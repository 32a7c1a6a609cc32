"""Each screen and tab in a telling state: the snapshots and `screenshots/` both show these."""

import os
from dataclasses import dataclass

from support.recordings import START, Replay, settle
from vf_engine.events.types import TokensStreamed
from vf_engine.readers.catalog import Catalog, default_roots
from vf_tui.app import VfApp
from vf_tui.screens.browser import BrowserScreen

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
    "transcript-compaction": Scene("enter c", task=2),
    "transcript-subagent": Scene("enter ] ] ] ] ] ] tab j l", task=0),
    "request": Scene("2 [ [ [ [", task=0),
    "sampling": Scene("3", task=0),
    "context": Scene("4", task=2),
    "context-failed": Scene("4 G", task=5),
    "retries": Scene("5", task=4),
    "retries-opened": Scene("5 enter G", task=3),
    "score": Scene("6", task=0),
    "score-failed": Scene("6 G", task=4),
    "help": Scene("enter ?", task=0),
    "quit": Scene("q", LIVE),
}


def stream_half_of_each_reply(app, events):
    """What the socket would have brought so far: the start of each reply in flight."""
    store = app.main_screen.watched.store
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
            content, reasoning = reply.get("content", ""), reply.get("reasoning_content", "")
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
        await pilot.pause()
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
