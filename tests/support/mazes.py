"""Made-up runs with something to find in them: loops, a broken tool, a habit, and labels."""

import random

from support.runs import Saved
from support.saved import said, v0_row, v1_episode, v1_trace, write
from support.simulated import tool_turn
from vf_engine.read.analysis.labels import Label, Quote, new_question
from vf_engine.read.analysis.scope import Scope

WIDE_MAP = "#" + "." * 150 + "EXIT"
_NO_MAP = "Traceback (most recent call last):\nFileNotFoundError: maps/hint.txt"


def _episode(rng, number):
    task, is_stuck = number // 4, number == 0 or (number > 1 and rng.random() < 0.2)
    gives_up = number == 1 or (not is_stuck and rng.random() < 0.25)
    turns = tool_turn("look", {}, WIDE_MAP)
    for step in range(rng.randint(1, 4)):
        turns += tool_turn("move", {"to": ["north", "east"][step % 2]}, f"room {rng.randrange(40)}")
    if is_stuck:
        turns += tool_turn("move", {"to": "west"}, "A wall blocks the way.") * 77
    if number == 0 or rng.random() < 0.1:
        turns += tool_turn("hint", {"level": task}, _NO_MAP)
    door = rng.randrange(9)
    reply = "This maze has no exit." if gives_up else f"The exit is behind door {door}."
    return v0_row(
        task,
        float(not (is_stuck or gives_up) and rng.random() < 0.9),
        prompt=[said("user", f"Find the way out of maze {task}.")],
        completion=[*turns, said("assistant", reply)],
        answer=f"door {door}",
        info={"level": ["easy", "hard"][task % 2]},
        stop_condition="done",
        is_truncated=False,
    )


def write_maze():
    rng = random.Random(0)
    write("maze/results.jsonl", *(_episode(rng, number) for number in range(120)))
    write("maze/metadata.json", {"env": "maze", "model": "scout-1b"})
    scope = Scope.of(Saved("maze").reader)
    (transcript,) = scope.contents.reader.transcripts(scope.store.rows[1:2])
    last, _, _ = transcript.traces[0].messages[-1]
    quotes = [Quote("has no exit", last), Quote("I give up", None)]
    scope.labels.add(new_question("gave_up", "Did it give up?"))
    key = scope.labels.key(transcript.row)
    scope.labels.add(
        Label("gave_up", key, "yes", "It calls the maze unsolvable.", quotes, "reader")
    )


def write_duel():
    """Two players, each of whom is told the other's last move."""
    moves = ["e4", "e5", "Nf3", "Nc6"]

    def player(name, first, reward):
        told = ["You open.", *moves]
        messages = [
            m
            for at in (first, first + 2)
            for m in (said("user", told[at]), said("assistant", moves[at]))
        ]
        trace = v1_trace(
            0, reward, [(n - 1 if n else None, m) for n, m in enumerate(messages)], name
        )
        for call in trace["calls"]:
            call["time"] = {key: time + first for key, time in call["time"].items()}
        return trace

    write("duel/traces.jsonl", v1_episode(player("white", 0, 1.0), player("black", 1, 0.0)))
