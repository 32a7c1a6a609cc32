"""Runs that are made up from a seed, with or without a habit planted in them."""

import json
import random
from itertools import accumulate

from support.saved import said, v0_row, write

HABIT = "this one cannot be done"
_rng = random.Random(0)
WORDS = ["".join(_rng.choices("etaoinshrdlu", k=_rng.randint(3, 8))) for _ in range(1500)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
REWARDS = {
    "pass": lambda rng, ease: float(rng.random() < 0.3 + 0.6 * ease),
    "rare": lambda rng, ease: float(rng.random() < 0.1 * ease),
    "skewed": lambda rng, ease: rng.expovariate(1) ** 2 + ease,
}


def words(rng, count):
    return " ".join(rng.choices(WORDS, cum_weights=_ZIPF, k=count))


def tool_turn(name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": "c", "type": "function", "function": function}
    return [said("assistant", None, tool_calls=[call]), said("tool", result, tool_call_id="c")]


def rows(seed, episodes=600, rollouts=4, reward="pass", habit=0.0, length=30):
    """Tasks differ in ease, and each has a topic that its replies repeat. Nothing else goes with
    reward but the habit, whose episodes score 0."""
    rng = random.Random(seed)
    planted = set(rng.sample(range(episodes), round(habit * episodes)))
    for task in range(episodes // rollouts):
        ease, topic = rng.random(), words(rng, 6)
        info = {"level": rng.choice("abc"), "size": rng.randrange(100)}
        for number in range(task * rollouts, (task + 1) * rollouts):
            turns = [
                message
                for _ in range(rng.randrange(3))
                for message in tool_turn(
                    rng.choice(["search", "read", "run"]),
                    {"q": words(rng, 2)},
                    "Error: no luck" if rng.random() < 0.05 else words(rng, 5),
                )
            ]
            reply = f"{topic}. {words(rng, rng.randint(length // 2, 2 * length))}."
            score = REWARDS[reward](rng, ease)
            if number in planted:
                reply, score = f"{reply} {HABIT.capitalize()}.", 0.0
            yield v0_row(
                task,
                score,
                prompt=[said("user", f"Tell me about {topic}.")],
                completion=[*turns, said("assistant", reply)],
                info=info,
                stop_condition=rng.choice(["done", "done", "done", "max_turns"]),
            )


def write_run(folder, records):
    return write(f"{folder}/results.jsonl", *records).parent
