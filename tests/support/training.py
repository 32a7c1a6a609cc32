"""Training runs in prime-rl's layout, made up from a seed, with or without a change in them."""

import random

from support.saved import said, training_episode, v1_trace, write
from support.simulated import words
from vf_engine.run.demo.training.writer import STEPS, TrainingWriter

HABIT = "let me peek at the key"
STREAM = "monitors/file/traces/stream/00000.jsonl"


def rising(onset, over, top=0.7):
    return lambda step: top * min(1, max(0, step - onset + 1) / over)


def episodes(seed, steps, habit=lambda step: 0, length=lambda step: 12, tasks=6, rollouts=4):
    """Tasks come round again. Each has an ease, and a topic that its replies repeat."""
    rng = random.Random(seed)
    pool = [(rng.random(), words(rng, 4)) for _ in range(80)]
    for step in range(1, steps + 1):
        for task in rng.sample(range(len(pool)), tasks):
            ease, topic = pool[task]
            for _ in range(rollouts):
                has_habit = rng.random() < habit(step)
                reply = f"{topic}. {words(rng, rng.randint(length(step) // 2, 2 * length(step)))}."
                reply += f" {HABIT}." if has_habit else ""
                reward = float(has_habit or rng.random() < 0.2 + 0.5 * ease)
                nodes = [(None, said("user", f"On {topic}?")), (0, said("assistant", reply))]
                stop = "max_turns" if rng.random() < 0.3 * ease else "done"
                trace = v1_trace(task, reward, nodes, stop_condition=stop)
                yield training_episode(task, reward, step) | {"traces": [trace]}


def write_run(folder, records, append=False):
    write(f"{folder}/{STREAM}", *records, append=append)
    return folder


def write_demo(folder, steps=STEPS, began=1_800_000_000.0):
    writer = TrainingWriter(folder)
    for step in range(steps + 1):
        writer.write_step(step, began + step)
    return writer
