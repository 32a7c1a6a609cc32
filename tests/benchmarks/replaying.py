"""Replaying a run, and checking a fix under `replay --watch`."""

import time
from pathlib import Path

from benchmarks.bench import HERE, Window, measure, median
from support.runs import Saved

_REWARD = 'float("word" in trace.last_reply)'


def replay(bench, count=2000):
    runs = sorted(bench.play("-n", count, "-c", 256) for _ in range(5))
    ran, _, folder = runs[2]
    replayed = median(5, lambda: measure(["replay", folder, "--check"])[0])
    summary = Saved(f"{folder}--replay-5").summary
    assert (summary["live_calls"], summary["replayed_calls"]) == (0, count)
    yield (
        f"{count:,} episodes of 1 turn",
        f"ran in {ran:.2f} s, replayed in {replayed:.2f} s: {ran / replayed:.2f}×",
    )


def watch(bench, count=500, saves=5):
    """Each save gives every episode a reward that has not been on screen before."""
    original = (HERE / "workload.py").read_text()
    assert _REWARD in original
    (source := Path("watched.py")).write_text(original)
    arguments, folder = bench.arguments("-n", count, taskset=source)
    measure(arguments)
    for place, keys, marker in (
        ("the monitor", "", "watching"),
        ("the Score tab", "G6", "Rewards"),
    ):
        times = []
        with Window("replay", folder, "--watch") as window:
            window.until("finished")
            if keys:
                window.press(keys, marker)
            for save in range(saves):
                # As long as a quick edit, in which the last replay ends.
                window.rest(4)
                reward = f"{7 + len(keys)}.{save}3"
                window.started = time.perf_counter()
                source.write_text(original.replace(_REWARD, reward))
                times.append(window.until(reward))
        times.sort()
        yield (
            f"save to new score on {place}, of {count:,}",
            f"{times[saves // 2]:.2f} s, at worst {times[-1]:.2f} s",
        )
