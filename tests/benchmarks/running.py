"""Running episodes: alone, beside the peers, and under the monitor."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.bench import HERE, SHAPES, Window, measure, median, megabytes, peer
from support.runs import COMMAND, Saved


def _flags(count, turns, at_once):
    return "-n", count, "--env.turns", turns, "-c", at_once


def episodes(bench):
    long = {f"1 episode of {turns:,} turns": (1, turns, 1) for turns in (1, 1000, 2000)}
    for name, shape in (SHAPES | long).items():
        seconds, memory, folder = median(5, lambda: bench.play(*_flags(*shape)))  # noqa: B023
        yield name, f"{seconds:.2f} s, {memory:.0f} MB, {megabytes(folder):.1f} MB on disk"


def _old_verifiers(bench, count, turns, at_once):
    settings = json.dumps({"count": count, "turns": turns})
    flags = ["-n", count, "-r", 1, "-c", at_once, "-a", settings, "-m", "m", "-s", "-o", "old"]
    flags += ["-b", bench.url, "-k", "DUMMY_KEY", "--disable-tui"]
    variables = {"PYTHONPATH": str(HERE / "peers"), "DUMMY_KEY": "dummy"}
    seconds, _ = measure(["old_workload", *flags], peer("verifiers-0.1.14", "vf-eval"), **variables)
    results = max(Path("old").rglob("results.jsonl"), key=os.path.getmtime)
    assert (Saved(results).summary["scored"], Saved(results).summary["reward"]) == (count, 1)
    return seconds


def _inspect(bench, count, turns, at_once):
    flags = ["-T", f"count={count}", "-T", f"turns={turns}", "--max-connections", at_once]
    flags += ["--model", "openai-api/local/m", "--display", "none", "--log-dir", "inspect"]
    variables = {"LOCAL_BASE_URL": bench.url, "LOCAL_API_KEY": "dummy"}
    task = os.path.relpath(HERE / "peers/inspect_workload.py")
    inspect = peer("inspect", "inspect")
    seconds, _ = measure(["eval", task, *flags], inspect, **variables)
    log = max(Path("inspect").iterdir(), key=os.path.getmtime)
    header = json.loads(subprocess.check_output([inspect, "log", "dump", "--header-only", log]))
    assert (header["status"], header["results"]["completed_samples"]) == ("success", count)
    return seconds


def peers(bench):
    for other in (_old_verifiers, _inspect):
        # Once unmeasured, so that its bytecode is cached.
        other(bench, 1, 2, 1)
    for name, shape in SHAPES.items():
        old, inspect = _old_verifiers(bench, *shape), _inspect(bench, *shape)
        ours = median(5, lambda: bench.play(*_flags(*shape)))[0]  # noqa: B023
        others = f"verifiers 0.1.14 {old:.1f} s, Inspect {inspect:.1f} s"
        yield name, f"{ours:.2f} s; {others}: {min(old, inspect) / ours:.1f}×"


def release(bench):
    """Against 0.1.0, in turns, so that the machine's drift falls on both alike."""
    programs = peer("vf-tui-0.1.0", "vf-tui"), COMMAND
    for name, shape in ({"1 episode": (1, 1, 1)} | SHAPES).items():
        pairs = [
            [measure(bench.arguments(*_flags(*shape))[0], program)[0] for program in programs]
            for _ in range(15)
        ]
        old, ours = map(statistics.median, zip(*pairs, strict=True))
        yield name, f"{ours:.3f} s, 0.1.0 {old:.3f} s: {ours / old - 1:+.0%}"


def monitored(bench):
    """To the run's last event, since the monitor then stays open."""

    def seconds(shape, is_watched):
        arguments, folder = bench.arguments(*_flags(*shape))
        began = time.time()
        if is_watched:
            with Window(*arguments) as window:
                window.until(" finished")
        else:
            measure(arguments)
        return Saved(folder).store.ended.time - began

    for name, shape in SHAPES.items():
        pairs = [(seconds(shape, False), seconds(shape, True)) for _ in range(7)]
        alone, watched = map(statistics.median, zip(*pairs, strict=True))
        yield name, f"{alone:.2f} s, with the monitor {watched:.2f} s: {watched / alone - 1:+.0%}"


def large(bench):
    for count in (10_000, 100_000):
        seconds, memory, _ = bench.large_run(count)
        each = f"{1000 * seconds / count:.2f} ms each"
        yield f"{count:,} episodes, 256 at once", f"{seconds:.1f} s, {each}, {memory:.0f} MB"
