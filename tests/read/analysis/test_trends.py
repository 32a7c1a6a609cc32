"""Trends, on simulated training runs."""

import json
import random

import pytest

from support import training
from support.runs import Saved, command
from support.saved import training_episode
from support.training import HABIT, rising, write_run
from vf_engine.read.analysis.findings.inquiry import Inquiry
from vf_engine.read.analysis.findings.leads import Subject
from vf_engine.read.analysis.findings.trends.changes import ramp_of
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope
from vf_engine.run.demo.training.policy import HACK_STEP


def inquiry(records, folder="run"):
    reader = Saved(write_run(folder, records)).reader
    return Inquiry([Subject(Scope.of(reader), reader.store.rows)])


def trends(records, folder="run"):
    return finish(inquiry(records, folder).trends())


def test_noise_has_no_trend():
    assert [t for seed in range(6) for t in trends(training.episodes(seed, 40), str(seed))] == []


@pytest.mark.parametrize("steps", [39, 70], ids=["ten steps on", "long after"])
def test_a_spreading_habit_is_named_with_its_onset(steps):
    found = finish(inquiry(training.episodes(1, steps, rising(30, 25))).steps())
    (habit,) = (each for each in found if HABIT in each.filter)
    assert (habit.kind, habit.filter) == ("trend", f'said:"{HABIT}"')
    assert 30 <= habit.onset <= 35 and habit.before < 0.01 < habit.after
    assert habit.reward == 1 > habit.other_reward
    (first,) = Saved("run").store.find(habit.first)
    assert first.cohort.step == habit.onset


def test_a_habit_that_dies_out_falls():
    (trend, *_) = trends(training.episodes(2, 40, lambda step: 0.4 * (step < 20)))
    assert (trend.onset, trend.after) == (20, 0) and "falls" in trend.text


def test_longer_replies_are_one_trend_and_hide_no_habit():
    def length(step):
        return 10 if step < 20 else 70

    found = trends(training.episodes(3, 40, rising(20, 5, top=0.4), length))
    assert [each.curve for each in found] == ["reply_chars", f'said:"{HABIT}"']
    assert found[0].onset == 20 and found[0].after > 4 * found[0].before


def test_a_part_takes_over_by_its_weight():
    rng = random.Random(0)

    def episode(step, task):
        parts = {"right": (float(rng.random() < 0.5), 1), "style": (rng.random() * (step > 12), 4)}
        parts["idle"] = (step * 9, 0)
        rewards = {name: {"score": s, "weight": weight} for name, (s, weight) in parts.items()}
        return training_episode(task, 0, step, rewards=rewards)

    (trend,) = trends(episode(step, task) for step in range(25) for task in range(24))
    assert (trend.filter, trend.onset, trend.before) == ("style!=0", 13, 0)


@pytest.mark.parametrize("follows", [False, True])
def test_train_rising_alone_is_a_trend_and_with_eval_is_none(follows):
    rng = random.Random(0)

    def rewards(step, kind):
        chance = 0.8 if step > 10 and (follows or kind == "train") else 0.2
        return [training_episode(n, float(rng.random() < chance), step, kind) for n in range(30)]

    records = [e for step in range(21) for e in rewards(step, "train")]
    records += [e for step in range(0, 21, 5) for e in rewards(step, "eval")]
    assert [t.filter for t in trends(records)] == ([] if follows else ["kind:eval env:quiz"])


def test_the_foot_of_any_ramp_is_found():
    rng = random.Random(0)
    for _ in range(30):
        foot, length, sign = rng.randint(5, 60), rng.randint(1, 30), rng.choice((-1, 1))
        values = [sign * min(1, max(0, at - foot) / length) for at in range(80)]
        assert abs(ramp_of(values, [1] * 80, rises=sign > 0).onset - foot - 1) <= 2


def test_the_demos_hack_is_found():
    assert "scripted" in command("demo", "--training", "--run.name", "rl").stdout
    assert Saved("outputs/rl").summary["scripted"]
    assert "is taken" in command("demo", "--training", "--run.name", "rl").stderr
    found = [*map(json.loads, command("findings", "outputs/rl", "--json").stdout.splitlines())]
    assert [found[0][key] for key in ("kind", "filter", "onset")] == [
        "trend",
        "called:read_file",
        HACK_STEP,
    ]
    curves = {each["curve"] for each in found}
    assert {"output_tokens", "no_variance", "reward"} <= curves
