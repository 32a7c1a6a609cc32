"""The intervals, by simulation from rewards whose true mean is known."""

import math
import random
import statistics

import pytest

from vf_engine.read.analysis.intervals import FEWEST_TASKS, difference_interval, mean_interval

TRIALS = 400
LEAST_COVERAGE = 0.925
"""95%, less what so many trials can miss it by."""


def coin(chance):
    return lambda rng: [float(rng.random() < chance)]


def clustered(a, b, sizes):
    def task(rng):
        chance = rng.betavariate(a, b)
        return [float(rng.random() < chance) for _ in range(rng.choice(sizes))]

    return task


# A task's rewards, their true mean, and their greatest possible value. The least is 0.
KINDS = {
    "binary": (coin(0.5), 0.5, 1),
    "rarely solved": (coin(0.03), 0.03, 1),
    "nearly always solved": (coin(0.93), 0.93, 1),
    "clustered": (clustered(0.5, 0.5, [4]), 0.5, 1),
    "uneven clusters": (clustered(0.2, 1, [1, 2, 8]), 1 / 6, 1),
    "skewed": (lambda rng: [rng.betavariate(0.2, 3)], 1 / 16, 1),
    "continuous": (lambda rng: [rng.betavariate(8, 8)], 0.5, 1),
    "rare disasters": (lambda rng: [rng.uniform(0.9, 1) * (rng.random() > 0.05)], 0.9025, 1),
    "unbounded": (lambda rng: [rng.expovariate(0.1)], 10, math.inf),
}


def compared(before, after):
    deltas = [statistics.fmean(b) - statistics.fmean(a) for a, b in zip(before, after, strict=True)]
    return difference_interval(deltas, [value for task in before + after for value in task])


@pytest.mark.parametrize("tasks", [FEWEST_TASKS, 12, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_the_interval_of_a_mean_covers_it_and_stays_possible(kind, tasks):
    (draw, truth, ceiling), rng = KINDS[kind], random.Random(0)
    intervals = [mean_interval([draw(rng) for _ in range(tasks)]) for _ in range(TRIALS)]
    assert all(0 <= low < high <= ceiling for low, high in intervals)
    assert sum(low <= truth <= high for low, high in intervals) >= LEAST_COVERAGE * TRIALS


@pytest.mark.parametrize("tasks", [FEWEST_TASKS, 25])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        *((kind, kind) for kind in KINDS),
        ("rarely solved", "nearly always solved"),
        ("skewed", "continuous"),
        ("rare disasters", "uneven clusters"),
    ],
)
def test_the_interval_of_a_difference_covers_it_and_stays_possible(first, second, tasks):
    (draw_a, mean_a, ceiling), (draw_b, mean_b, _) = KINDS[first], KINDS[second]
    rng = random.Random(0)
    intervals = [
        compared([draw_a(rng) for _ in range(tasks)], [draw_b(rng) for _ in range(tasks)])
        for _ in range(TRIALS)
    ]
    assert all(-ceiling <= low < high <= ceiling for low, high in intervals)
    covered = sum(low <= mean_b - mean_a <= high for low, high in intervals)
    assert covered >= LEAST_COVERAGE * TRIALS


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "uneven clusters"])
def test_with_many_tasks_it_is_about_the_normal_interval(kind):
    draw, rng, tasks = KINDS[kind][0], random.Random(0), 3000
    before, after = ([draw(rng) for _ in range(tasks)] for _ in range(2))
    means = [[*map(statistics.fmean, run)] for run in (before, after)]
    deltas = [b - a for a, b in zip(*means, strict=True)]
    for (low, high), values in (
        (mean_interval(before), means[0]),
        (compared(before, after), deltas),
    ):
        normal = 2 * 1.96 * statistics.stdev(values) / math.sqrt(tasks)
        assert 0.99 < (high - low) / normal < 1.25


@pytest.mark.parametrize(
    ("passes", "tasks", "exact"),
    [
        (0, 25, (0, 0.1372)),
        (9, 10, (0.555, 0.9975)),
        (5, 10, (0.1871, 0.8129)),
        (8, 8, (0.6306, 1)),
    ],
)
def test_for_pass_or_fail_it_is_clopper_pearson(passes, tasks, exact):
    rewards = [[float(task < passes)] for task in range(tasks)]
    assert mean_interval(rewards) == pytest.approx(exact, abs=0.002)
    assert mean_interval([task * 9 for task in rewards]) == pytest.approx(exact, abs=0.002)


def test_other_scales_keep_their_ends():
    assert mean_interval([[10.0]] * 9 + [[0.0]]) == pytest.approx((5.55, 9.975), abs=0.02)
    assert mean_interval([[-1.0]] * 9 + [[1.0]])[0] >= -1
    low, high = mean_interval([[0.001 * n] for n in range(1, 21)], is_score=False)
    assert 0 < low < 0.0105 < high < 0.02


def test_equal_values_still_leave_doubt_and_too_few_give_no_interval():
    rng = random.Random(0)
    for _ in range(300):
        choices = rng.sample([0.0, 0.1, 1.0, -1.0, -7.5, 3.0, 1e9, 1e-9], rng.randint(1, 3))
        run = [rng.choices(choices, k=rng.choice([1, 3, 50])) for _ in range(rng.randint(5, 9))]
        low, high = mean_interval(run, is_score=rng.random() < 0.5)
        mean = statistics.fmean(value for task in run for value in task)
        assert low < high and low - 1e-6 <= mean <= high + 1e-6
        low, high = compared(run, run)
        assert low < 0 < high
    assert mean_interval([[1.0] * 100] * (FEWEST_TASKS - 1)) is None
    assert compared([[0.0]] * 2, [[1.0]] * 2) is None
