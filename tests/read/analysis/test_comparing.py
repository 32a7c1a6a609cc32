"""Which tasks are paired, which runs are ranked, and what a figure over a subset says."""

import json
import os
import random

import pytest

from support.runs import command
from support.saved import v0_row, v1_episode, v1_trace, write


def report(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def save(name, tasks, reward=1.0, env="quiz"):
    """Each task is its data, and may hold its `key`."""
    episodes = []
    for index, data in enumerate(tasks):
        own = {field: value for field, value in data.items() if field != "key"}
        task = {
            "type": "T",
            "data": {"idx": index, **own},
            "key": data.get("key", f"{name}{index}"),
        }
        episodes.append(v1_episode(v1_trace(reward=reward) | {"task": task}, env={"id": env}))
    write(f"{name}/traces.jsonl", *episodes)


def paired_by(before, after, env="quiz"):
    save("a", before, 0.0)
    save("b", after, 1.0, env)
    compared = report("compare", "a", "b")
    return compared["paired_by"], {each["task_a"]: each["task_b"] for each in compared["changed"]}


def sums(template="What is {0} + {1}?", start=0, **more):
    return [
        {"prompt": template.format(n + 100, n + 200), "answer": str(2 * n + 300), **more}
        for n in range(start, start + 8)
    ]


IN_ORDER = {n: n for n in range(8)}
REVERSED = {n: 7 - n for n in range(8)}


def test_tasks_pair_across_versions_with_new_default_fields():
    old = sums(network_allow=["*"], network_block=[], timeout={})
    scoring = {"mode": "shared", "retries": {"max_retries": 2, "rules": []}, "not_yet_added": 3}
    new = sums(network={"allow": ["*"], "block": []}, scoring=scoring, next_year={"on": True})
    assert paired_by(old, new[::-1]) == ({"content": 8}, REVERSED)


def test_a_field_that_both_runs_have_still_tells_tasks_apart():
    chess, go = ([{"game": game, "seed": n} for n in range(8)] for game in ("chess", "go"))
    assert paired_by(chess, go) == ({}, {})


@pytest.mark.parametrize(("field", "basis"), [("key", "key"), ("id", "name"), ("name", "name")])
def test_edited_and_reordered_tasks_pair_by_their_labels(field, basis):
    before, after = (
        [task | {field: f"sum-{n}"} for n, task in enumerate(sums(template))]
        for template in ("What is {0} + {1}?", "Add {1} to {0}.")
    )
    assert paired_by(before, after[::-1]) == ({basis: 8}, REVERSED)


def test_edited_prompts_pair_by_index_and_say_so():
    assert paired_by(sums(), sums("Think. {0} plus {1} is"), "renamed") == ({"index": 8}, IN_ORDER)
    text = command("compare", "a", "b").stdout
    assert "8 tasks paired by index" in text and text.count("by index: What is") == 8
    reworded = [task | {"prompt": "問" * (n + 1)} for n, task in enumerate(sums())]
    assert paired_by(sums(), reworded) == ({"index": 8}, IN_ORDER)
    one_edit = [*sums()[:7], sums("Add {0} and {1}.")[7]]
    assert paired_by(sums(), one_edit) == ({"content": 7, "index": 1}, IN_ORDER)
    before, after = (sums(template, answer=None) for template in ("{0} + {1}", "Add {0}, {1}"))
    assert paired_by(before, after) == ({"index": 8}, IN_ORDER)


def test_unrelated_tasks_are_never_paired():
    assert paired_by(sums(), sums(start=8)) == ({}, {})
    assert paired_by(sums(), sums("Add {0} and {1}.")[::-1]) == ({}, {})
    assert paired_by(sums(answer="yes"), sums(start=8, answer="yes")) == ({}, {})
    assert paired_by(sums(answer=None), sums(start=8, answer=None)) == ({}, {})
    rng = random.Random(0)
    quizzes = [
        [
            task | {"answer": rng.choice("AB"), "name": f"q{n}"}
            for n, task in enumerate(sums(start=s))
        ]
        for s in (0, 8)
    ]
    assert paired_by(*quizzes, env="another") == ({}, {})


def test_two_tasks_are_never_a_clear_change_and_many_can_be():
    for tasks, verdict in ((2, "too few tasks"), (8, "a clear change")):
        save("a", sums()[:tasks], 0.0)
        save("b", sums()[:tasks], 1.0)
        text = command("compare", "a", "b").stdout
        assert verdict in text and ("clear" in text) == (tasks == 8)
        assert ("too few tasks" in command("summary", "a", "--stats").stdout) == (tasks == 2)


def failed(task):
    return v0_row(task, 0, error="Timeout('slow')")


def test_pass_at_k_of_a_few_tasks_is_not_the_runs():
    rows = [v0_row(0, 1)] * 4
    for task in range(1, 10):
        rows += [*[v0_row(task, 0)] * 3, failed(task)]
    path = write("results.jsonl", *rows)
    rates = {each["k"]: each for each in report("summary", path, "--stats")["stats"]["pass_at_k"]}
    assert [rates[k]["pass"] for k in (1, 2, 3, 4)] == [0.1, 0.1, 0.1, None]
    assert (rates[4]["pass_range"], rates[4]["pass_all_range"]) == ([0.1, 1], [0.1, 0.1])
    assert "k = 4 0.10 to 1.00 0.10 1 of 10" in " ".join(
        command("summary", path, "--stats").stdout.split()
    )


def test_tasks_that_only_failed_are_not_forgotten():
    path = write("results.jsonl", v0_row(0, 1), *map(failed, range(1, 10)))
    stats = report("summary", path, "--stats")["stats"]
    assert (stats["pass_at_k"][0]["pass"], stats["reward"]["mean_with_failed"]) == (None, 0.1)
    text = command("summary", path, "--stats").stdout
    assert "1 scored, on 1 of 10 tasks" in text and "0.10 counting the 9 failed" in text


def test_a_filter_does_not_change_a_tasks_verdict():
    path = write("results.jsonl", v0_row(0, 1), v0_row(0, 1), v0_row(0, 0))
    groups = report("summary", path, "--where", "reward=1")["stats"]["groups"]
    assert (groups["mixed"], groups["all-pass"]) == (1, 0)


def test_a_mean_over_the_paired_tasks_is_shown_beside_the_runs():
    write("a.jsonl", *(v0_row(task, float(task < 2)) for task in range(20)))
    write("b.jsonl", v0_row(0), v0_row(1), *map(failed, range(2, 20)))
    first, second, *_ = command("compare", "a.jsonl", "b.jsonl").stdout.splitlines()
    assert "1.00" in first and "0.10 over all" in first and "18 failed" in second


def test_only_runs_that_can_be_compared_are_ranked_and_the_table_fits():
    runs = {
        "mostly-failed": [v0_row(0), v0_row(1), *map(failed, range(2, 100))],
        "lost-rollouts": [row for task in range(100) for row in (v0_row(task), failed(task))],
        "two-tasks": [v0_row(0), v0_row(1)],
        "other-tasks": [v0_row(task) for task in range(200, 290)],
        "worse": [v0_row(task, 0.25) for task in range(100)],
        "better-" + "x" * 60: [*(v0_row(task, 0.5) for task in range(98)), failed(98), failed(99)],
    }
    for name, rows in runs.items():
        write(f"{name}/results.jsonl", *rows)
        write(f"{name}/metadata.json", {"env": "e", "model": name, "base_url": f"http://{name}"})
    assert [run["rank"] for run in report("compare", *runs)["runs"]] == [None] * 4 + [2, 1]
    for width in (80, 160):
        text = command("compare", *runs, env=os.environ | {"COLUMNS": str(width)}).stdout
        lines = text.splitlines()
        assert max(map(len, lines)) <= width and "http://worse" in text
        assert [line[0] for line in lines[1:7]] == [*"12––––"] and "worse" in lines[2]
        assert "mostly-failed is not ranked: only 2 of 100 episodes" in text
