import random

from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.sorting import sorted_known


def test_sorting_in_steps_is_sorting():
    rng = random.Random(0)
    for _ in range(300):
        pool = [
            None,
            float("inf"),
            float("-inf"),
            *(rng.random() for _ in range(rng.choice((1, 99)))),
        ]
        values = rng.choices(pool, k=rng.choice((0, 1, 7, 200)))
        known = sorted(value for value in values if value is not None)
        assert finish(sorted_known(values, rng.randint(1, 60))) == known
