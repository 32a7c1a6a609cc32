"""Content filters against a search, and findings, on large runs with a habit planted in them."""

import json
import os
from functools import cache
from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import measure
from benchmarks.screens import timed
from support import simulated
from support.runs import command
from support.saved import v1_episode, v1_trace

EPISODES = int(os.environ.get("EPISODES", 100_000))


def _as_v1(number, row):
    messages = enumerate([*row["prompt"], *row["completion"]])
    nodes = [(at - 1 if at else None, message) for at, message in messages]
    return v1_episode(v1_trace(row["example_id"], row["reward"], nodes, id=str(number)))


@cache
def _planted(name):
    """About 2 KB of text an episode, with tools, and the habit in 2% of them."""
    path = Path(f"planted-{name}/{name}.jsonl")
    path.parent.mkdir()
    with path.open("w") as file:
        for number, row in enumerate(simulated.rows(0, EPISODES, habit=0.02, length=240)):
            file.write(json.dumps(row if name == "results" else _as_v1(number, row)) + "\n")
    return path.parent


def _runs(bench):
    yield "verifiers 0.1", _planted("results"), "cannot"
    yield "v1 traces", _planted("traces"), "cannot"
    yield "verifiers 0.1, no habit", inputs.old_results(EPISODES), inputs.RARE
    yield "our own, no habit", bench.large_run(EPISODES)[2], inputs.RARE


def content_filters(bench):
    for name, run, word in _runs(bench):
        uses = {"grep": ["grep", "-i", word, run], "grep \\d{9}": ["grep", r"\d{9}", run]}
        for term in (f"said:{word}", r"said:/\d{9}/", "called:peek", "toolerror", "looped"):
            uses[term] = ["summary", run, "--by", term]
        times = (f"{use} {measure(words, statuses=(0, 1))[0]:.1f}" for use, words in uses.items())
        yield f"{EPISODES:,}: {name}", ", ".join(times)


def findings(bench):
    def steps(pilot):
        yield "on screen", "F"

    for name, run, word in _runs(bench):
        seconds, megabytes = measure(["findings", run])
        if word in simulated.HABIT:
            first = json.loads(command("findings", run, "--json").stdout.splitlines()[0])
            assert simulated.HABIT in first["filter"] and first["episodes"] == EPISODES // 50
        yield f"{EPISODES:,}: {name}", f"{seconds:.1f} s, {megabytes:.0f} MB, {timed(run, steps)}"
