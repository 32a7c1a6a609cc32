"""Rescoring a saved run, beside `vf-replay` and `inspect score`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.bench import HERE, SHAPES, measure, median, peer
from benchmarks.running import _flags, _inspect
from support.runs import ENVS, Saved

_VARIABLES = {"PYTHONPATH": f"{HERE / 'peers'}{os.pathsep}{ENVS}", "DUMMY_KEY": "dummy"}


def _ours(folder, count):
    shutil.rmtree("rescored", ignore_errors=True)
    flags = "--no-tui", "-o", "rescored", "--run.name", "run"
    seconds, _ = measure(["rescore", folder, *flags], **_VARIABLES)
    summary = Saved("rescored/run").summary
    assert (summary["scored"], summary["reward"], summary["live_calls"]) == (count, 1, 0)
    return seconds


def _vf_replay(folder, count):
    shutil.rmtree("replayed", ignore_errors=True)
    program = Path(sys.executable).with_name("vf-replay")
    seconds, _ = measure([folder, "--no-rich", "-o", "replayed"], program, **_VARIABLES)
    summary = Saved("replayed/traces.jsonl").summary
    assert (summary["scored"], summary["reward"]) == (count, 1)
    return seconds


def _inspect_score(log, count):
    inspect = peer("inspect", "inspect")
    Path("scored.eval").unlink(missing_ok=True)
    flags = "--action", "overwrite", "--output-file", "scored.eval", "--display", "none"
    variables = {"LOCAL_BASE_URL": "http://127.0.0.1:9/v1", "LOCAL_API_KEY": "dummy"}
    seconds, _ = measure(["score", log, *flags], inspect, **variables)
    header = subprocess.check_output([inspect, "log", "dump", "--header-only", "scored.eval"])
    assert json.loads(header)["results"]["completed_samples"] == count
    return seconds


def _for_verifiers(folder):
    """Our `traces.jsonl` is in its format, so `vf-replay` scores the very same transcripts."""
    config = Path(f"{folder}-for-verifiers/configs/resolved/eval.json")
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"env": {"taskset": {"id": "verifiers_workload"}}}))
    shutil.copy(Path(folder, "traces.jsonl"), config.parents[2])
    return config.parents[2]


def _played_on_verifiers(bench, count, times):
    """Here we import verifiers too. The harness is one that starts no process."""
    flags = ["-n", count, "--env.agent.harness.id", "on_verifiers", "-m", "m"]
    flags += ["--env.agent.runtime.type", "subprocess"]
    arguments, folder = bench.arguments(*flags, taskset="verifiers_workload")
    measure(arguments, **_VARIABLES)
    ours = median(times, lambda: _ours(folder, count))
    replay = median(times, lambda: _vf_replay(folder, count))
    figures = f"{ours:.2f} s; vf-replay {replay:.1f} s: {replay / ours:.1f}×"
    return f"{count:,} episodes that verifiers played", figures


def rescore(bench, shapes=SHAPES, times=5, on_verifiers=1000):
    """Each is a median, so the first start, which caches bytecode, doesn't count."""
    for name, shape in shapes.items():
        count, (*_, folder) = shape[0], bench.play(*_flags(*shape))
        _inspect(bench, *shape)
        log, theirs = max(Path("inspect").iterdir(), key=os.path.getmtime), _for_verifiers(folder)
        ours = median(times, lambda: _ours(folder, count))  # noqa: B023
        replay = median(times, lambda: _vf_replay(theirs, count))  # noqa: B023
        inspect = median(times, lambda: _inspect_score(log, count))  # noqa: B023
        others = f"vf-replay {replay:.1f} s, inspect score {inspect:.1f} s"
        yield name, f"{ours:.2f} s; {others}: {min(replay, inspect) / ours:.1f}×"
    yield _played_on_verifiers(bench, on_verifiers, times)
