"""Other programs' logs: Inspect's against its own reader, and every command on each format."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import pyarrow
from pyarrow import parquet

from benchmarks.bench import HERE, QUIET, Window, measure, median, peer
from support.other_logs import gym_row, verl_row, write_trial
from support.runs import COMMAND
from support.saved import said, write

SAMPLES = int(os.environ.get("VF_BENCH_SAMPLES", 10_000))
ROWS = 5 * SAMPLES
TEXT = "Two and two make four. " * 40


@cache
def _inspect_logs():
    paths = "large.eval", "large.json"
    writer = [peer("inspect", "python"), HERE / "peers/inspect_log.py", str(SAMPLES), *paths]
    subprocess.run(writer, check=True, **QUIET)
    return paths


def inspect_log(_bench):
    def opened(path):
        with Window(path) as window:
            rows = window.until(" 0·0 ")
            totals = window.until(f"({SAMPLES:,} scored")
            window.rest(3)
            return rows, totals, window.megabytes

    for path in _inspect_logs():
        load = f"from inspect_ai.log import read_eval_log; read_eval_log({path!r})"
        seconds, memory = measure(["-c", load], program=peer("inspect", "python"))
        rows, totals, ours = median(3, lambda: opened(path))  # noqa: B023
        yield (
            f"{SAMPLES:,} samples in {path}",
            f"rows in {rows:.2f} s, totals in {totals:.2f} s, {ours:.0f} MB",
        )
        ratios = f"{seconds / rows:.0f}× later, in {memory / ours:.1f}× the memory"
        yield "  read_eval_log", f"{seconds:.1f} s, {memory:.0f} MB: {ratios}"


def _logs():
    yield from ((f"{SAMPLES:,} in {path}", path) for path in _inspect_logs())
    for number in range(trials := SAMPLES // 5):
        write_trial("job", f"task{number // 4}__{number:07}", {"reward": number % 2})
    yield f"{trials:,} Harbor trials", "job"
    write("gym.jsonl", *(gym_row(n // 4, n % 4, n % 2, notes=TEXT) for n in range(ROWS)))
    yield f"{ROWS:,} of NeMo Gym", "gym.jsonl"
    for step in range(50):
        write(
            f"verl/{step}.jsonl",
            *(verl_row(f"Sum {n // 4}", TEXT, n % 2) for n in range(ROWS // 50)),
        )
    yield f"{ROWS:,} of verl", "verl"
    chats = [
        {"messages": [said("user", f"Sum {n // 4}"), said("assistant", TEXT)], "reward": n % 2}
        for n in range(ROWS)
    ]
    Path("chats.json").write_text(json.dumps(chats, indent=2))
    parquet.write_table(pyarrow.Table.from_pylist(chats), "chats.parquet")
    yield from ((f"{ROWS:,} in {path}", path) for path in ("chats.json", "chats.parquet"))
    with open("export.jsonl", "w") as file:
        subprocess.run(
            [COMMAND, "export", "chats.json", "--format", "jsonl"], stdout=file, check=True
        )
    yield f"{ROWS:,} of our export", "export.jsonl"


def log_commands(_bench):
    for name, run in _logs():
        uses = {
            "summary": ["summary", run],
            "--stats": ["summary", run, "--stats"],
            "ls": ["ls", run],
            "show": ["show", run, "7"],
            "grep": ["grep", "Xylophone", run],
            "findings": ["findings", run],
            "compare": ["compare", run, run],
            "csv": ["export", run, "--format", "csv"],
            "jsonl": ["export", run, "--format", "jsonl"],
        }
        times = (f"{use} {measure(words, statuses=(0, 1))[0]:.1f}" for use, words in uses.items())
        yield name, ", ".join(times)
