"""Unmodified verifiers envs, beside `vf-eval`."""

import os
import sys
from pathlib import Path

from benchmarks.bench import HERE, measure, median
from support.runs import Saved

SHAPES = {
    "of 1 turn": ("verifiers_workload", 500, 64),
    "of 10 turns": ("verifiers_chats", 100, 8),
    "with 3 calls of a stateful tool": ("verifiers_tools", 200, 16),
}
"""Each taskset, with how many episodes we play, and how many `vf-eval` does: it would take many
minutes for as many."""
_PROGRAMS = Path(sys.executable).parent
_VARIABLES = {
    "PYTHONPATH": str(HERE / "peers"),
    "DUMMY_KEY": "dummy",
    "PATH": f"{_PROGRAMS}{os.pathsep}{os.environ['PATH']}",
}


def _seconds(bench, program, taskset, count):
    flags = ["-n", count, "-m", "m", "--no-rich", "--no-push", "--client.api-key-var", "DUMMY_KEY"]
    flags += ["--env.agent.harness.id", "null", "--env.agent.runtime.type", "subprocess"]
    arguments, folder = bench.arguments(*flags, taskset=taskset)
    seconds, _ = measure(arguments[program == "vf-eval" :], _PROGRAMS / program, **_VARIABLES)
    summary = Saved(folder).summary
    assert (summary["scored"], summary["reward"]) == (count, 1)
    return seconds


def bridge(bench, shapes=SHAPES, times=3):
    """Ours is the whole process. `vf-eval`'s is projected from two shorter runs, so that its
    start-up counts once, as it would in a run of the same length."""
    # Once unmeasured, so that uv has built the harness and bytecode is cached.
    _seconds(bench, "vf-eval", "verifiers_workload", 1)
    for name, (taskset, count, fewer) in shapes.items():
        ours = median(times, lambda: _seconds(bench, "vf-tui", taskset, count))  # noqa: B023
        half, whole = (_seconds(bench, "vf-eval", taskset, n) for n in (fewer // 2, fewer))
        theirs = whole + (whole - half) / (fewer - fewer // 2) * (count - fewer)
        timed = f"{half:.0f} s for {fewer // 2} and {whole:.0f} s for {fewer}"
        figures = f"{ours:.1f} s; vf-eval {theirs:.0f} s, projected from {timed}"
        yield f"{count} episodes {name}", f"{figures}: {theirs / ours:.0f}×"
