"""Large saved runs of several shapes, made up from a seed."""

import json
import random
from functools import cache
from pathlib import Path

from support.saved import compress, said, training_episode, v0_row, v1_episode, v1_trace, write

_rng = random.Random(0)
_WORDS = ["".join(_rng.choices("etaoinshrdlu", k=_rng.randint(2, 9))) for _ in range(5000)]
_TEXT = "".join(word + _rng.choice([" "] * 14 + [".\n"]) for word in _rng.choices(_WORDS, k=10**5))
RARE = "Xylophone"
"""In one episode of every 10,000."""


def _text(size):
    start = _rng.randrange(len(_TEXT) - size)
    return _TEXT[start : start + size]


def _turns(number, turns, size):
    for turn in range(turns):
        yield said(
            "user", f"question {number // 4}: " + "so " * 40 if turn == 0 else _text(size // 4)
        )
        yield said("assistant", _text(size) + RARE * (number % 10_000 == turn == 0))


def _trace(number, turns, size, **more):
    nodes = [(n - 1 if n else None, each) for n, each in enumerate(_turns(number, turns, size))]
    metrics = {"length": _rng.randrange(900)}
    return v1_trace(number // 4, round(_rng.random(), 2), nodes, metrics=metrics, **more)


def _write(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


@cache
def old_results(count):
    """6.5 KB a rollout, where verifiers 0.1's own viewer looks for it."""

    def row(number):
        prompt, *completion = _turns(number, 4, 1220)
        parts = {"correct": float(_rng.random() < 0.6), "num_turns": 4.0}
        timing = {"start_time": 1.7e9 + number, "total_ms": 900.0, "generation_ms": 800.0}
        facts = {
            "metrics": parts,
            "timing": timing,
            "is_truncated": False,
            "stop_condition": "done",
        }
        return v0_row(
            number // 4, parts["correct"], prompt=[prompt], completion=completion, **facts, **parts
        )

    folder = f"old-{count}/outputs/evals/quiz--m/00000000"
    _write(f"{folder}/results.jsonl", map(row, range(count)))
    config = {"env_id": "quiz", "model": "m", "num_examples": count // 4, "rollouts_per_example": 4}
    write(f"{folder}/metadata.json", {**config, "avg_reward": 0.6})
    return folder


@cache
def traces(count):
    _write(f"v1-{count}/traces.jsonl", (v1_episode(_trace(n, 4, 700)) for n in range(count)))
    return f"v1-{count}"


@cache
def many_agents(count):
    def episode(number):
        return v1_episode(*(_trace(number, 12, 40, name=f"agent{n}") for n in range(8)))

    _write(f"agents-{count}/traces.jsonl", map(episode, range(count)))
    return f"agents-{count}"


@cache
def training(count, tokens=0):
    """In sealed chunks. With `tokens`, each node has a training run's arrays."""
    ids = [_rng.randrange(150_000) for _ in range(tokens)]
    arrays = {"token_ids": ids, "mask": [True] * tokens, "logprobs": [-n / 1e5 for n in ids]}

    def episode(number):
        trace = _trace(number, 4, 700)
        trace["nodes"] = [node | arrays for node in trace["nodes"]]
        return training_episode(number // 4, 0, number // 512) | {"traces": [trace]}

    folder, size = f"rl-{count}-{tokens}", max(1, count // 10)
    for chunk, start in enumerate(range(0, count, size)):
        path = Path(f"{folder}/monitors/file/traces/stream/{chunk:05}.jsonl")
        _write(path, map(episode, range(start, start + size)))
        compress(path, frame_bytes=1 << 20)
    return folder
