"""The estimates, against tables and against slow ways of finding the same thing."""

import json
import random
import statistics
from collections import Counter
from itertools import combinations

import pytest

from support.recordings import Replay
from support.runs import Saved, command
from support.saved import said, training_episode, v0_row, v1_episode, v1_trace, write
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.numbers import pass_rates, percentile
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS, overview_of
from vf_engine.read.analysis.results import as_json, finish
from vf_engine.read.analysis.terms import parse
from vf_tui.cli.where import selected


def report(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_pass_rates_are_those_of_every_draw():
    for rollouts in range(1, 8):
        for passes in range(rollouts + 1):
            for k in range(1, rollouts + 1):
                draws = [*combinations([1] * passes + [0] * (rollouts - passes), k)]
                expected = [statistics.mean(map(test, draws)) for test in (any, all)]
                assert pass_rates(rollouts, passes, k) == pytest.approx(expected)


def test_percentiles_are_the_standard_librarys():
    values = sorted(random.Random(0).sample(range(1000), 37))
    cuts = statistics.quantiles(values, n=100, method="inclusive")
    assert [percentile(values, n / 100) for n in range(1, 100)] == pytest.approx(cuts)


def test_the_overview_of_a_run_worked_out_by_hand():
    rewards = {0: [1, 1, 1], 1: [0, 0, 0], 2: [1, 0, 0.25]}
    rows = [v0_row(t, r, length=10 * t, total_ms=1000) for t, each in rewards.items() for r in each]
    rows += [v0_row(2, 9, error=f"Timeout('job {n}0000 took {n}.5 s')", length=99) for n in (1, 2)]
    stats = report("summary", write("results.jsonl", *rows), "--stats")[0]["stats"]
    assert (stats["reward"]["mean"], stats["reward"]["tasks"]) == (pytest.approx(4.25 / 9), 3)
    assert [(bar["low"], bar["count"]) for bar in stats["histogram"]] == [(0, 4), (0.25, 1), (1, 4)]
    assert [figure for k in stats["pass_at_k"] for figure in (k["pass"], k["pass_all"])] == (
        pytest.approx([4 / 9, 4 / 9, 5 / 9, 1 / 3, 2 / 3, 1 / 3])
    )
    (length,) = (each for each in stats["measures"] if each["name"] == "length")
    assert [length[key] for key in ("mean", "min", "max", "count")] == [10, 0, 20, 9]
    assert [(cause["name"], cause["count"]) for cause in stats["causes"]] == [
        ("Timeout: 'job # took # s'", 2)
    ]
    assert (stats["ttft"], stats["spend"]["input_tokens"], stats["time"]["p50"]) == (None, None, 1)
    groups = report("ls", "results.jsonl", "--groups")
    assert [group["verdict"] for group in groups] == ["all-pass", "all-fail", "mixed"]
    assert groups[2]["spread"] == pytest.approx(statistics.pstdev(rewards[2]))
    advantages = [episode["advantage"] for episode in groups[2]["episodes"]]
    assert advantages == pytest.approx([7 / 12, -5 / 12, -1 / 6, None, None])


def test_waste_and_latency_are_those_of_the_calls(demo_events):
    Replay("demo", demo_events).close()
    stats = report("summary", "demo", "--stats")[0]["stats"]
    traces = [t for e in report("show", "demo") for a in e["attempts"] for t in a["traces"]]
    abandoned = {trace["id"] for trace in traces if trace["abandoned"]}
    ids = {
        (e["episode"], e["trace"]): e["id"] for e in demo_events if e["event"] == "trace_started"
    }
    wasted = sum(
        e["usage"]["prompt_tokens"] + e["usage"]["completion_tokens"]
        for e in demo_events
        if "usage" in e and ("error" in e or ids[e["episode"], e["trace"]] in abandoned)
    )
    assert stats["spend"]["wasted_tokens"] == wasted > 0
    seconds = [made["seconds"] for t in traces for made in t["calls"] if not made["error"]]
    assert stats["latency"]["count"] == len(seconds)
    assert stats["ttft"]["p50"] == pytest.approx(0.6, abs=1e-4)


def test_each_figures_filter_finds_exactly_its_episodes(demo_events):
    rng = random.Random(0)
    Replay("demo", demo_events).close()
    episodes = [training_episode(n, rng.gauss(0, 3), n % 45, env="a b") for n in range(200)]
    write("rl/traces.jsonl", *episodes)
    for path in ("demo", "rl"):
        rows, scope = selected(Saved(path).reader, None, OVERVIEW_NEEDS)
        stats = as_json(finish(overview_of(rows, scope)))
        counted = [
            bar for key in ("histogram", "outcomes", "causes", "errors") for bar in stats[key]
        ]
        points = [point for chart in stats["over_time"] for point in chart["points"]]
        assert len(counted) > 8 and len(points) > 3
        for figure in counted + points:
            found = filters.select(rows, parse(figure["filter"]), scope)
            scored = sum(row.score is not None for row in found)
            assert figure.get("count", figure.get("scored")) == (
                len(found) if "count" in figure else scored
            )


def test_a_training_run_groups_by_step_and_charts_train_and_eval_apart():
    episodes = [training_episode(0, r, step) for step, r in ((1, 0), (1, 0), (2, 1), (2, 0))]
    write("traces.jsonl", *episodes, training_episode(0, 1, 2, "eval"))
    assert [group["verdict"] for group in report("ls", ".", "--groups")] == [
        *("all-fail", "mixed", "single")
    ]
    charts = report("summary", ".", "--stats")[0]["stats"]["over_time"]
    assert {chart["kind"]: [point["mean"] for point in chart["points"]] for chart in charts} == {
        "train": [0, 0.5],
        "eval": [1],
    }


def test_runs_are_paired_by_content_whatever_their_order_format_or_system_prompt():
    before = {0: [1, 1], 1: [0, 1], 2: [0, 0], 3: [1, 1], 4: [1]}
    after = {3: [None], 2: [1, 1, 0, 0], 1: [0.5], 0: [0], 9: [1]}
    write("a/results.jsonl", *(v0_row(t, r) for t, each in before.items() for r in each))
    write("a/metadata.json", {"model": "m", "env": "quiz", "avg_reward": 0.5})

    def moved(place, task, reward):
        data = {"idx": place, "prompt": f"question {task}", "answer": task, "system_prompt": "New."}
        return v1_episode(v1_trace(reward=reward) | {"task": {"type": "T", "data": data}})

    write("b/traces.jsonl", *(moved(n, t, r) for n, t in enumerate(after) for r in after[t]))
    write("b/configs/eval.json", {"sampling": {"seed": 2}})
    (compared,) = report("compare", "a", "b")
    figures = [compared[key] for key in ("paired", "reward_a", "reward_b", "delta")]
    assert figures == pytest.approx([3, 0.5, 1 / 3, -1 / 6])
    counts = [compared[key] for key in ("improved", "regressed", "unscored", "only_a", "only_b")]
    assert counts == [1, 1, 1, 1, 1]
    assert compared["interval"] is None
    assert compared["changed"][0] == {
        "task_a": 0,
        "task_b": 3,
        "a": 1,
        "b": 0,
        "paired_by": "content",
    }
    assert compared["settings"] == {"sampling.seed": [None, 2]}


def test_tasks_that_differ_only_in_their_system_prompt_are_not_mixed_up():
    def row(place, rule, reward):
        return v0_row(place, reward, answer="", prompt=[said("system", rule), said("user", "Go.")])

    write("a.jsonl", row(0, "x", 1), row(1, "y", 0))
    write("b.jsonl", row(0, "y", 0), row(1, "x", 1), row(2, "z", 1))
    (compared,) = report("compare", "a.jsonl", "b.jsonl")
    assert Counter(compared[key] for key in ("improved", "regressed", "delta")) == {0: 3}
    assert compared["paired"] == 2


def test_many_runs_on_any_metric():
    for name, length in (("a", 1), ("b", 3), ("c", None)):
        write(f"{name}/results.jsonl", v0_row(0, length=length), v0_row(1, length=length))
        write(f"{name}/metadata.json", {"env": "e", "model": name, "temperature": 1})
    (table,) = report("compare", "a", "b", "c", "--metric", "length")
    assert [run["mean"] for run in table["runs"]] == [1, 3, None]
    assert table["settings"] == {"model": ["a", "b", "c"]}
    assert "did you mean length" in command("compare", "a", "b", "--metric", "lenght").stderr
