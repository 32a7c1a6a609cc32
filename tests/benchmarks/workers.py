"""What more workers give, and how many of them one run can serve."""

import sys
import time
from pathlib import Path

import psutil

from benchmarks.bench import HERE, QUIET, measure
from support.runs import COMMAND, Saved


def workers(bench):
    def seconds(count):
        flags = "-n", 600, "--env.taskset.task.rewards.burn.fn", f"{HERE / 'workload.py'}:burn"
        arguments, folder = bench.arguments(*flags, "--workers", count)
        taken, _ = measure(arguments)
        assert Saved(folder).summary["reward"] == 2
        return taken

    one, two = (seconds(count) for count in (1, 2))
    yield (
        "600 rewards that burn the processor",
        f"{one:.1f} s; two workers {two:.1f} s: {one / two:.2f}×",
    )
    yield "  two bare processes on this machine", f"{_best_possible():.2f}×"
    for name, flags in {
        "20,000 episodes of 1 turn": ("-n", 20_000, "-c", 256),
        "256 episodes of 50 turns": ("-n", 256, "-c", 256, "--env.turns", 50),
    }.items():
        yield name, _events_served(bench, flags)


def _best_possible():
    """Two virtual cores may be the two threads of one."""
    taken = []
    for count in (1, 2):
        began, code = time.perf_counter(), "sum(n * n for n in range(100_000_000))"
        for process in [psutil.Popen([sys.executable, "-c", code]) for _ in range(count)]:
            process.wait()
        taken.append(time.perf_counter() - began)
    return 2 * taken[0] / taken[1]


def _events_served(bench, flags):
    """By processor time, since two cores can't feed the run as fast as it could take events."""
    arguments, folder = bench.arguments(*flags)
    run, used = psutil.Popen([COMMAND, *arguments], **QUIET), {}
    while run.poll() is None:
        try:
            _, worker = run.children(recursive=True)
            used = {each: sum(each.cpu_times()[:2]) for each in (run, worker)}
        except (psutil.Error, ValueError):
            pass
        time.sleep(0.1)
    of_run, of_worker = used.values()
    events = Path(folder, "events.jsonl").read_bytes().count(b"\n")
    rates = (
        f"the run takes {events / of_run:,.0f} events/s, a worker makes {events / of_worker:,.0f}"
    )
    return f"{rates}: {of_worker / of_run:.1f} workers"
