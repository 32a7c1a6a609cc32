"""Opening runs: the browser, a large run of each format, and every command."""

import fcntl
import os
import shutil
import time
from contextlib import chdir
from pathlib import Path

import msgspec
import psutil

from benchmarks import inputs
from benchmarks.bench import Window, measure, median, megabytes, peer
from support.runs import COMMAND
from vf_engine.read.disk_cache import SETTLED_SECONDS

LARGE = 100_000


def launch(bench):
    def first_screen(program):
        with chdir(Path(inputs.old_results(100)).parts[0]), Window(program=program) as window:
            return window.until("quiz")

    old = peer("verifiers-0.1.14", "vf-tui")
    theirs, ours = (median(7, lambda: first_screen(each)) for each in (old, COMMAND))  # noqa: B023
    yield "launch to the browser's first run", f"{ours:.2f} s; the old vf-tui {theirs:.2f} s"
    *_, folder = bench.play("-n", 100)
    for number in range(1000):
        os.makedirs(copy := f"many/run-{number}")
        source = (
            f"{folder}/events.jsonl" if number % 2 else f"{inputs.old_results(100)}/results.jsonl"
        )
        os.link(source, f"{copy}/{Path(source).name}")
    with Window("many") as window:
        shown = window.until("100/100")
        yield "browse 1,000 runs of 100 episodes", f"rows with totals in {shown:.2f} s"


class _Reward(msgspec.Struct):
    reward: float | None = None


def _bare_scan(path):
    started, decode = time.perf_counter(), msgspec.json.Decoder(_Reward).decode
    with open(path, "rb") as file:
        for line in file:
            decode(line)
    return time.perf_counter() - started


def _opened(path, count, *, again=False):
    with Window(path, again=again) as window:
        if Path(path, "monitors").exists():
            # A training run opens on its curves.
            window.until("Curves")
            window.type("\x1b")
        rows = window.until(" 0·0 ")
        totals = window.until(f"({count:,} scored")
        memory = window.megabytes
        window.rest(1.5)
        return totals, rows, memory, psutil.Process(window.process.pid).cpu_percent(interval=3)


def _said(totals, rows, memory, idle):
    return f"rows in {rows:.2f} s, totals in {totals:.2f} s, {memory:.0f} MB, idle {idle:.1f}%"


def rollouts(_bench):
    folder = inputs.old_results(LARGE)
    scan = median(3, lambda: _bare_scan(f"{folder}/results.jsonl"))
    ours = median(3, lambda: _opened(folder, LARGE))
    yield f"{LARGE:,} rollouts of verifiers 0.1, {megabytes(folder):.0f} MB", _said(*ours)
    yield (
        "  a bare msgspec scan",
        f"{scan:.2f} s: from rows to totals is {(ours[0] - ours[1]) / scan:.1f}× that",
    )
    with chdir(Path(folder).parts[0]), Window(program=peer("verifiers-0.1.14", "vf-tui")) as window:
        launched = window.until("00000000")
        seconds = launched + window.press("\r", "Rollouts")
        memory = window.megabytes
    ratios = f"{seconds / ours[1]:.0f}× later, in {memory / ours[2]:.1f}× the memory"
    yield "  the old vf-tui", f"rows in {seconds:.1f} s, {memory:.0f} MB: {ratios}"


def _large_runs(bench):
    yield "verifiers 0.1", inputs.old_results(LARGE), LARGE
    yield "v1 traces", inputs.traces(LARGE), LARGE
    yield "prime-rl chunks", inputs.training(LARGE), LARGE
    yield "prime-rl with token arrays", inputs.training(4000, 1000), 4000
    yield "8 agents of 12 short turns", inputs.many_agents(10_000), 10_000
    yield "our own journal", bench.large_run(LARGE)[2], LARGE


def formats(bench):
    for name, folder, count in _large_runs(bench):
        time.sleep(SETTLED_SECONDS)
        yield f"{count:,} episodes: {name}", _said(*_opened(folder, count))
        yield "  opened again", _said(*_opened(folder, count, again=True))
    # Without its last line, and with its lock held, the run counts as live.
    journal = Path(shutil.copy(f"{folder}/events.jsonl", "live.jsonl"))
    os.truncate(journal, journal.stat().st_size - 2)
    with journal.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        yield "  reattaching to it while live", _said(*_opened(journal, count))


def commands(bench):
    runs = [("100 rollouts of 0.1", inputs.old_results(100))]
    runs += [(f"{count:,}: {name}", folder) for name, folder, count in _large_runs(bench)]
    for name, run in runs:
        uses = {
            "summary": ["summary", run],
            "--stats": ["summary", run, "--stats"],
            "ls": ["ls", run],
            "show": ["show", run, "7"],
            "grep": ["grep", inputs.RARE, run],
            "grep \\d{9}": ["grep", r"\d{9}", run],
            "compare": ["compare", run, run],
            "csv": ["export", run, "--format", "csv"],
        }
        times = (f"{use} {measure(words, statuses=(0, 1))[0]:.1f}" for use, words in uses.items())
        yield name, ", ".join(times)


def large_runs(bench):
    """The first time, again, and on 0.1.0. A run is compared with a copy, which is read apart."""
    old = peer("vf-tui-0.1.0", "vf-tui")
    for name, run, count in _large_runs(bench):
        if count != LARGE:
            continue
        copy = shutil.copytree(run, "copy")
        time.sleep(SETTLED_SECONDS)
        metric = {"verifiers 0.1": "correct", "our own journal": "replied"}.get(name, "length")
        uses = {
            "summary": ["summary", run],
            "summary --stats": ["summary", run, "--stats"],
            "a filter on a metric": ["ls", run, "--where", f"{metric}<0"],
            "export to CSV": ["export", run, "--format", "csv"],
            "compare": ["compare", run, copy],
        }
        for use, words in uses.items():
            first = median(3, lambda: measure(words)[0])  # noqa: B023
            again = median(3, lambda: measure(words, again=True)[0])  # noqa: B023
            said = f"{first:.2f} s, again {again:.2f} s"
            # It can't open a journal of today's format.
            if name != "our own journal":
                before, _ = measure(words, old)
                said += f"; 0.1.0 {before:.1f} s: {before / first:.1f}× and {before / again:.1f}×"
            yield f"{name}: {use}", said
        shutil.rmtree(copy)
