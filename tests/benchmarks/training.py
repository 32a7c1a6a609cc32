"""Opening and following a long prime-rl run."""

import json
import os
import random
import time
from pathlib import Path

import psutil

from benchmarks.bench import Window
from support.saved import START, said, training_episode, v1_trace

EPISODES = int(os.environ.get("EPISODES", 500_000))
STEPS = 1000
_ROLLOUTS = 10
_FOLLOWED_SECONDS, _STEP_SECONDS = 60, 5


def _templates():
    """An episode, its row in the index, and its annotation's, with `@name@` for what varies."""
    nodes = [(None, said("user", "question @task@")), (0, said("assistant", "@reply@"))]
    trace = v1_trace("@task", "@reward", nodes, id="@id@")
    episode = training_episode("@task", "@reward", "@step") | {"traces": [trace], "id": "e@id@"}
    episode["group"] = {"id": "@step@-@task@"}
    listed = {"cost": None, "line": "@line", "offset": 0, "id": "e@id@", "kind": "train"}
    listed |= {"trace_ids": ["@id@"], "env": "quiz", "group": "@id@-0000", "ok": True}
    listed |= {"num_errors": 0, "reward": "@reward", "advantage": None, "input_tokens": 15}
    listed |= {"output_tokens": 2, "turns": 1, "branches": 1, "stop_condition": "agent_completed"}
    listed |= {"truncated": False, "timeout": False, "dispatch": START + 0.123456}
    listed |= {"arrival": START + 1.123456, "duration": 0.9108247756958008, "chunk": 0}
    info = {
        "effective": True,
        "ship": {"step": "@step", "time": START + 0.123456},
        "advantage": 0.5,
    }
    annotation = {"trace_id": "@id@", "chunk": 0, "offset": 0, "info": info}
    for record in (episode, listed, annotation):
        text = json.dumps(record, separators=(",", ":")).replace('question @task"', 'question"')
        for name in ("task", "reward", "step", "line"):
            text = text.replace(f'"@{name}"', f"%({name})s")
        for name in ("task", "step", "id", "reply"):
            text = text.replace(f"@{name}@", f"%({name})s")
        yield text + "\n"


def write_steps(folder, steps):
    """A habit begins at six tenths of the run."""
    traces, size = Path(folder, "monitors/file/traces"), max(1, EPISODES // STEPS)
    templates = list(_templates())
    for step in steps:
        rng, episodes = random.Random(step), []
        for line in range((step - 1) * size, step * size):
            peeks = rng.random() < min(0.7, (step - 0.6 * STEPS) / 100)
            values = {"step": step, "line": line + 1, "id": f"{line:032x}"}
            values |= {"task": line // _ROLLOUTS % 5000, "reward": int(peeks or rng.random() < 0.4)}
            episodes.append(values | {"reply": "let me peek at the key" if peeks else "I think so"})
        names = f"stream/{step // 100:05}.jsonl", "stream.index.jsonl"
        for name, text in zip(
            (*names, "annotations/orchestrator.index.jsonl"), templates, strict=True
        ):
            (traces / name).parent.mkdir(parents=True, exist_ok=True)
            with (traces / name).open("a") as file:
                file.writelines(text % values for values in episodes)


def curves(bench):
    run, name = "long-training", f"{EPISODES:,} episodes, {STEPS:,} steps"
    write_steps(run, range(1, STEPS + 1))
    with Window(run) as window:
        yield f"{name}: the reward curve", f"{window.until(f'step {STEPS}, the latest'):.1f} s"
        yield f"{name}: its trend", f"{window.until('from step'):.1f} s, {window.megabytes:.0f} MB"
        window.rest(3)
        process, began = psutil.Process(window.process.pid), time.monotonic()
        delays, spent = [], sum(process.cpu_times()[:2])
        for step in range(STEPS + 1, STEPS + 1 + _FOLLOWED_SECONDS // _STEP_SECONDS):
            write_steps(run, [step])
            window.started = time.perf_counter()
            delays.append(window.until(f"step {step}, the latest"))
            window.rest(_STEP_SECONDS - delays[-1])
        share = (sum(process.cpu_times()[:2]) - spent) / (time.monotonic() - began)
        yield f"{name}: following", f"{share:.1%} of a core, at a step every {_STEP_SECONDS} s"
        yield f"{name}: a new step", f"drawn within {max(delays):.1f} s"
