"""Replays, rescores and forks, played in this process."""

import asyncio
import json

import vf_engine as vf
from support.runs import Saved
from vf_engine.run.config.flags import parse_arguments
from vf_engine.run.replay.deriving import ForkOptions, derive_fork, derive_replay, open_parent


def _play(derived):
    run = vf.Run(vf.load_config(derived.settings), derived=derived, scripted=derived.scripted)
    asyncio.run(run.execute())
    return Saved(run.folder.path)


def replay(saved, *flags, live=False, kind="replay"):
    parent, given = open_parent(saved.path), parse_arguments([*map(str, flags)])
    return _play(derive_replay(kind, parent, parent.store.rows, given, live=live))


def fork(saved, turn, *flags, **options):
    parent, given = open_parent(saved.path), parse_arguments([*map(str, flags)])
    return _play(derive_fork(parent, parent.store.rows[0], ForkOptions(turn, **options), given))


def calls_of(episode):
    return [c for a in episode["attempts"] for trace in a["traces"] for c in trace["calls"]]


def answered(saved):
    """For each episode, its requests that got a reply, with that reply, in any order."""
    return [
        sorted(repr((c["request"], c["reply"])) for c in calls_of(episode) if not c["error"])
        for episode in saved.episodes
    ]


def scores(saved):
    """For each episode, how it ended, with the scores and info of its last attempt's traces."""
    return [
        (
            *(episode[key] for key in ("status", "reward")),
            [
                [trace[key] for key in ("agent", "stop", "rewards", "metrics", "info")]
                for trace in episode["attempts"][-1]["traces"]
                if trace["id"]
            ],
        )
        for episode in saved.episodes
    ]


def to_format_1(saved):
    """Takes out of its journal what 0.1.0 didn't record about scoring."""
    journal = saved.path / "events.jsonl"
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    events[0]["format"] = 1
    for event in events:
        event.pop("scoring", None)
        for outcome in (event.get("outcome", {}), *event.get("revised", {}).values()):
            outcome.pop("read_by_env", None)
            outcome.pop("overwritten", None)
    journal.write_text("".join(json.dumps(e, separators=(",", ":")) + "\n" for e in events))
    return Saved(saved.path)
