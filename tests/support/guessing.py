"""The guessing game: a player for it, and evened recordings of its replays, forks and waits."""

import asyncio
import json
import random
from pathlib import Path

from support.deriving import fork, replay
from support.recordings import evened
from support.runs import ENVS, build_run, play
from support.server import Server, call, tool_results, user_text
from vf_engine.events.types import ReplyAwaited

BUG, FIX = "last_reply.split()", 'last_reply.rstrip(".").split()'


def write_game(path, *edits):
    """`edits` are pairs of old and new text."""
    source = (ENVS / "guess.py").read_text()
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    Path(path).write_text(source)
    return str(Path(path).absolute())


def player(body, slips=lambda turn: False):
    """It halves the range. After a slip it has lost count, and its answer is wrong."""
    low, high, answers = 1, 16, tool_results(body)
    for answer in answers:
        low, high = ((low + high) // 2 + 1, high) if "yes" in answer else (low, (low + high) // 2)
    if low < high:
        why = "a hunch" if slips(len(answers) + 1) else "halving"
        return call("ask", number=(low + high) // 2, why=why)
    number = low + ("a hunch" in json.dumps(body))
    return f"It is {number}" + ("." if int(user_text(body)[5]) % 3 == 1 else "")


def play_game(server, path, *flags):
    return play(path, "-m", "m", "--client.base-url", server.url, "-c", 1, *flags)


def record_games(folder):
    """Each run's events by its name. All but `game` and `human` are made from `game`."""
    server, rng, place = Server(), random.Random(4), ("-o", folder)
    try:
        # Only the first game has a slip, at its third turn.
        server.answer = lambda body: player(body, lambda n: n == 3 and "Game 0" in user_text(body))
        source = write_game(folder / "guess.py")
        game = play_game(server, source, *place)
        (folder / "new").mkdir()
        reworded = '"yes" if holds', '("yes" if self._secret < 15 else "yes, far") if holds'
        runs = {
            "game": game,
            "replay": replay(game, write_game(folder / "new/guess.py", (BUG, FIX), reworded)),
            "missed": fork(game, 3, write_game(folder / "new/guess_2.py", ('"yes"', '"yes!"'))),
        }
        server.answer = lambda body: player(body, lambda _: rng.random() < 0.1)
        runs |= {"fork": fork(game, 3), "turns": fork(game, None, "-r", 8)}
    finally:
        server.close()
    recordings = {
        name: _placed(evened(run.path / "events.jsonl"), name) for name, run in runs.items()
    }
    return recordings | {"human": _placed(_waiting_game(source, place), "human")}


def _placed(events, name):
    """As if `game` were in outputs/game, and played by the same code."""
    events[0] |= {"name": name, "sources": [{"name": "guess.py", "path": "guess.py", "digest": ""}]}
    if "derivation" in events[0]:
        events[0]["derivation"] |= {"parent": "outputs/game", "parent_id": "run"}
    return events


def _waiting_game(source, place):
    run = build_run(source, "-m", "human", "-n", 2, *place)

    async def until_both_wait():
        waits = 0
        async with run.events() as events:
            async for event in events:
                if (waits := waits + isinstance(event, ReplyAwaited)) == 2:
                    break
            return run.folder.journal.read_text()

    (cut := run.folder.path.with_name("waiting.jsonl")).write_text(asyncio.run(until_both_wait()))
    return evened(cut)
