"""The ETA, against simulated runs whose true end is known."""

import heapq
import random
from statistics import median

import pytest

from vf_engine.events import types as ev
from vf_engine.events.records import Tally
from vf_engine.read.store.run import RunStore

DURATIONS = {
    "constant": lambda rng: 20.0,
    "uniform": lambda rng: rng.uniform(10, 30),
    "exponential": lambda rng: rng.expovariate(1 / 20),
    "lognormal": lambda rng: rng.lognormvariate(2.5, 1),
    "some slow": lambda rng: rng.uniform(1, 3) if rng.random() < 0.8 else rng.uniform(80, 120),
    "half slow": lambda rng: rng.uniform(1, 3) if rng.random() < 0.5 else rng.uniform(80, 120),
}


def simulate(durations, slots):
    """At each fortieth of the run, the ETA as a share of the time that was really left."""
    free, events = [1.0] * slots, []
    for number, seconds in enumerate(durations):
        began = heapq.heappop(free)
        heapq.heappush(free, began + seconds)
        events.append(ev.AttemptStarted(number, began, {}, ""))
        events.append(ev.EpisodeFinished(number, began + seconds, "ok", began, Tally()))
    events.sort(key=lambda event: -event.time)
    started = ev.RunStarted(1, 1.0, "", "", "", {}, slots)
    store, end = RunStore(started), max(free)
    store.apply(started)
    store.apply(ev.EpisodesPlanned([0], [""], len(durations)))
    for step in range(1, 32):
        now = 1 + (end - 1) * step / 40
        while events[-1].time <= now:
            store.apply(events.pop())
        eta = store.seconds_left(now)
        yield None if eta is None else eta / (end - now)


@pytest.mark.parametrize(("episodes", "slots"), [(64, 64), (200, 64), (200, 8), (1000, 64)])
@pytest.mark.parametrize("kind", DURATIONS)
def test_it_is_near_or_unknown_and_not_far_too_short(kind, episodes, slots):
    early, shares = [], []
    for seed in range(8):
        rng = random.Random(seed)
        of_run = [*simulate([DURATIONS[kind](rng) for _ in range(episodes)], slots)]
        early += of_run[:10]
        shares += of_run
    # A straggler that is still to come can't be foreseen, nor slow episodes before any has ended.
    for some in (early, shares):
        assert sum(share is not None and share < 1 / 3 for share in some) <= 0.06 * len(some)
    if episodes > 4 * slots:
        known = [share for share in shares if share is not None]
        assert len(known) >= 0.6 * len(shares)
        assert 0.8 < median(known) < 1.25


def test_it_is_unknown_while_only_the_quick_ones_have_ended():
    quick, slow = [1.0] * 40, [100.0] * 24
    assert set(simulate(quick + slow, 64)) == {None}
