"""Many kernels at once, and a long run through faults and kills."""

import json
import random
import resource
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.bench import QUIET
from support.runs import COMMAND, Saved, saved_when, until
from support.terminal import Terminal


def rlm(bench):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    arguments, folder = bench.arguments(
        "-n", 256, "-c", 256, "-m", "rlm", "--env.agent.harness.id", "rlm"
    )
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # noqa: E731
    run = psutil.Popen([COMMAND, *arguments], preexec_fn=limit, **QUIET)
    peak = kernels = 0
    while run.poll() is None:
        with suppress(psutil.Error):
            family = [run, *run.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))
            # Less the run, its worker and that worker's guardian.
            kernels = max(kernels, len(family) - 3)
        time.sleep(0.5)
    summary = Saved(folder).summary
    assert (summary["scored"], summary["reward"]) == (256, 1), summary
    yield (
        "256 RLM episodes, 2 sub-agents each",
        f"{peak / 1e6:.0f} MB PSS, {kernels} kernels at once",
    )


def soak(bench):
    """Asserts that each episode ends exactly once, however runs, viewers and workers die."""
    count, rng = 20_000, random.Random(0)
    arguments, folder = bench.arguments(
        "-n", count, "-c", 512, "-m", "faulty", "--call-retries", 12
    )
    traces, started = Path(folder, "traces.jsonl"), time.perf_counter()
    peaks, viewers, workers = [], 0, 0
    for life in range(6):
        run = psutil.Popen(
            [COMMAND, *(["run", "--resume", folder] if life else arguments), "--workers", "2"],
            **QUIET,
        )
        saved_when(folder, lambda saved: saved.store.is_live)
        kill_at = count * (life + 1) / 6 + rng.randint(-500, 500) if life < 5 else count + 1
        memory, ended_before = [], traces.read_bytes().count(b"\n")
        while run.poll() is None and traces.read_bytes().count(b"\n") < kill_at + life // 5 * count:
            window = Terminal(folder)
            until(lambda: "reward" in window.text)  # noqa: B023
            with suppress(psutil.Error):
                memory.append(run.memory_info().rss / 2**20)
            window.process.kill(), window.process.wait(), window.close()
            viewers += 1
            # A death before any episode has ended may be in the env's loading, which ends a run.
            is_playing = traces.read_bytes().count(b"\n") > ended_before
            with suppress(psutil.Error):
                guardians = run.children() if is_playing else []
                if guardians and rng.random() < 0.5 and (below := rng.choice(guardians).children()):
                    below[0].kill()
                    workers += 1
        if life < 5:
            run.kill()
        assert run.wait() == (-9 if life < 5 else 0)
        peaks.append(max(memory))
    seconds = time.perf_counter() - started

    saved = Saved(folder)
    endings = [
        json.loads(line)
        for line in Path(folder, "events.jsonl").read_bytes().split(b"\n")
        if b'"episode_finished"' in line
    ]
    assert sorted(event["episode"] for event in endings) == list(range(count))
    assert sorted(row["id"] for row in saved.rows) == sorted(row.id for row in saved.store.rows)
    assert (saved.summary["scored"], saved.summary["reward"], saved.reader.damage) == (
        count,
        1,
        [],
    )
    yield (
        "soak",
        f"{seconds:.0f} s, {saved.store.spent.retries:,} retries, "
        f"{viewers} viewers and {workers} workers killed",
    )
    yield "  memory in each life", ", ".join(f"{peak:.0f}" for peak in peaks) + " MB"
