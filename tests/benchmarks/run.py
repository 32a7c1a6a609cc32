"""The benchmarks: `python tests/benchmarks/run.py [NAME...]`. Run them on an idle machine."""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).parent.absolute()
sys.path.insert(0, str(HERE.parent))

from support.runs import COMMAND, Saved, saved_when, until  # noqa: E402
from support.terminal import Terminal  # noqa: E402

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Bench:
    def __init__(self, url):
        self.url = url
        self.runs = 0

    def arguments(self, *flags):
        """A new run's arguments, and its folder."""
        self.runs += 1
        placed = ("--client.base-url", self.url, "--run.name", self.runs)
        return ["run", *map(str, (HERE / "workload.py", *flags, *placed))], f"outputs/{self.runs}"

    def play(self, *flags):
        arguments, folder = self.arguments(*flags)
        return (*measure(arguments), folder)


def measure(arguments):
    """Seconds and peak megabytes of a whole process."""
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([COMMAND, *arguments], **QUIET).pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def megabytes(folder):
    return sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6


def episodes(bench):
    for name, flags in (
        ("1 episode", ("-n", 1)),
        ("2,000 episodes of 1 turn, 256 at once", ("-n", 2000, "-c", 256)),
        ("64 episodes of 50 turns of 1 KB", ("-n", 64, "-c", 64, "--env.turns", 50)),
        ("1 episode of 1,000 turns", ("-n", 1, "--env.turns", 1000)),
        ("1 episode of 2,000 turns", ("-n", 1, "--env.turns", 2000)),
    ):
        seconds, memory, folder = sorted(bench.play(*flags) for _ in range(5))[2]
        yield name, f"{seconds:.2f} s, {memory:.0f} MB, {megabytes(folder):.1f} MB on disk"


def large(bench):
    for count in (10_000, 100_000):
        seconds, memory, folder = bench.play("-n", count, "-c", 256)
        yield f"run {count:,} episodes", f"{seconds:.1f} s, {memory:.0f} MB"
        for arguments in (["summary", folder], ["ls", folder], ["show", folder, "77"]):
            yield f"  {arguments[0]}", "{:.2f} s, {:.0f} MB".format(*measure(arguments))
        started, window = time.perf_counter(), Terminal(folder)
        window.see(" 0·0 ")
        first = time.perf_counter() - started
        window.see("finished")
        yield (
            "  monitor",
            f"rows in {first:.2f} s, complete in {time.perf_counter() - started:.2f} s",
        )
        viewer = psutil.Process(window.process.pid)
        time.sleep(1)
        yield "  idle monitor", f"{viewer.cpu_percent(interval=5):.1f}% of a core"
        window.type("q")
        window.exit_status()


def browser(bench):
    *_, folder = bench.play("-n", 100)
    for number in range(1000):
        os.makedirs(copy := f"many/run-{number}")
        os.link(f"{folder}/events.jsonl", f"{copy}/events.jsonl")
    started, window = time.perf_counter(), Terminal("many")
    window.see("100/100")
    yield (
        "browse 1,000 runs of 100 episodes",
        f"rows with totals in {time.perf_counter() - started:.2f} s",
    )
    window.type("q")
    window.exit_status()


def repaint_ms(window, key, marker):
    """From a key press to the first bytes that hold `marker`."""
    while window.read():
        pass
    started, output = time.perf_counter(), b""
    window.type(key)
    while marker.encode() not in output:
        output += window.read(5) or sys.exit(f"{marker!r} never appeared")
    return 1000 * (time.perf_counter() - started)


def screen(bench):
    arguments, _ = bench.arguments("-n", 512, "-c", 512, "-m", "slow")
    window = Terminal(*arguments, size=(160, 45))
    window.see("512/512 in flight")
    window.see("word word")
    delays = []
    for row in range(1, 300):
        delays.append(repaint_ms(window, "j", f"m{row}·0 "))
        time.sleep(random.uniform(0.02, 0.06))
    cuts = statistics.quantiles(delays, n=100)
    yield "key to repaint, 512 streaming", f"median {cuts[49]:.0f} ms, 99th {cuts[98]:.0f} ms"
    window.type("q")
    window.see("Stop it")
    window.type("s")
    window.exit_status()

    for name, turns, size in (("1,000 turns of 5 KB", 1000, 5000), ("one 5 MB line", 2, 5_000_000)):
        *_, folder = bench.play("-n", 1, "--env.turns", turns, "--env.size", size)
        window = Terminal(folder, size=(160, 45))
        window.see("ended the conversation")
        steps = (("open", "\r", "Question 0"), ("end", "G", "ended the"), ("request", "2", "POST"))
        steps += (("context", "4", "context by"), ("score", "6", "Rewards"))
        times = [
            (step, (time.sleep(0.5), repaint_ms(window, key, mark))[1]) for step, key, mark in steps
        ]
        yield name, ", ".join(f"{step} {ms:.0f} ms" for step, ms in times)
        window.type("q")
        window.process.wait()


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
            kernels = max(kernels, len(family) - 1)
        time.sleep(0.5)
    summary = Saved(folder).summary
    assert (summary["scored"], summary["reward"]) == (256, 1), summary
    yield (
        "256 RLM episodes, 2 sub-agents each",
        f"{peak / 1e6:.0f} MB PSS, {kernels} kernels at once",
    )


def soak(bench):
    """Asserts that each episode ends exactly once, through faults, kills and dying viewers."""
    count, rng = 20_000, random.Random(0)
    arguments, folder = bench.arguments(
        "-n", count, "-c", 512, "-m", "faulty", "--call-retries", 12
    )
    traces, started = Path(folder, "traces.jsonl"), time.perf_counter()
    peaks, viewers = [], 0
    for life in range(6):
        run = psutil.Popen(
            [COMMAND, *(["run", "--resume", folder] if life else arguments)], **QUIET
        )
        saved_when(folder, lambda saved: saved.store.is_live)
        kill_at = count * (life + 1) / 6 + rng.randint(-500, 500) if life < 5 else count + 1
        memory = []
        while run.poll() is None and traces.read_bytes().count(b"\n") < kill_at + life // 5 * count:
            window = Terminal(folder)
            until(lambda: "reward" in window.text)  # noqa: B023
            with suppress(psutil.Error):
                memory.append(run.memory_info().rss / 2**20)
            window.process.kill(), window.process.wait(), window.close()
            viewers += 1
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
        f"{seconds:.0f} s, {saved.store.spent.retries:,} retries, {viewers} viewers killed",
    )
    yield "  memory in each life", ", ".join(f"{peak:.0f}" for peak in peaks) + " MB"


def main():
    benchmarks = {each.__name__: each for each in (episodes, large, browser, screen, rlm, soak)}
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    endpoint = subprocess.Popen([sys.executable, HERE / "endpoint.py"], stdout=subprocess.PIPE)
    try:
        bench = Bench(f"http://127.0.0.1:{int(endpoint.stdout.readline())}/v1")
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for name in sys.argv[1:] or benchmarks:
                for what, figures in benchmarks[name](bench):
                    print(f"{what:<42}{figures}", flush=True)
    finally:
        endpoint.kill()


if __name__ == "__main__":
    main()
