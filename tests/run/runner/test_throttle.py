"""Slowing to what a server takes, and speeding up again."""

import asyncio
import heapq
import random

import pytest

from support import runs
from support.server import refuse
from vf_engine.run.runner.throttle import Throttle


def simulate(takes, calls, ceiling=128):
    """Plays calls against a made-up clock. `takes(in_flight, answered, rng)` is the server.
    Returns the calls refused, the time taken and the last limit."""

    async def main():
        rng, throttle = random.Random(1), Throttle(lambda: None)
        ends, now, answered, refused, accepted = [], 0.0, 0, 0, 0
        while answered < calls:
            while not throttle.is_full and throttle.in_flight < ceiling:
                await throttle.acquire()
                is_taken = takes(accepted, answered, rng)
                accepted += is_taken
                heapq.heappush(ends, (now + (rng.uniform(1, 3) if is_taken else 0.01), is_taken))
            now, is_taken = heapq.heappop(ends)
            if is_taken:
                answered, accepted = answered + 1, accepted - 1
                throttle.release_answered()
            else:
                refused += 1
                throttle.release_refused(None)
        return refused, now, throttle.limit

    return asyncio.run(main())


@pytest.mark.parametrize("capacity", [1, 2, 8, 50])
def test_it_finds_what_the_server_takes_and_wastes_few_calls(capacity):
    refused, seconds, limit = simulate(lambda busy, *_: busy < capacity, 5000)
    assert capacity <= limit <= capacity + 1
    assert refused < 128 + 0.07 * 5000
    assert seconds < 1.05 * 5000 * 2 / capacity


def test_it_speeds_up_again():
    _, seconds, limit = simulate(lambda busy, answered, _: busy < 8 or answered > 400, 5000)
    assert limit is None
    assert seconds < 1.25 * (400 * 2 / 8 + 4600 * 2 / 128)


def test_refusals_that_have_nothing_to_do_with_load_hardly_slow_it():
    _, seconds, _ = simulate(lambda busy, answered, rng: rng.random() > 0.1, 20_000)
    assert seconds < 1.15 * 20_000 * 2 / 128


def at_most(server, calls):
    async def slow():
        await asyncio.sleep(0.05)
        return "ok"

    return lambda body: slow() if server.in_flight <= calls else refuse(429)


def test_no_episode_fails_on_a_server_that_takes_few_calls(play, server):
    server.answer = at_most(server, 4)
    saved = play("-n", 200, "-c", 64)
    assert (saved.summary["failed"], saved.summary["scored"]) == (0, 200)
    assert 0 < saved.summary["refused_calls"] == len(server.requests) - 200
    assert "% refused" in runs.command("summary", saved.path).stdout


def test_waiting_for_room_is_charged_to_no_timeout(play, server):
    async def slow():
        await asyncio.sleep(0.25)
        return "ok"

    server.answer = lambda body: slow() if server.in_flight <= 1 else refuse(429)
    summary = play("-n", 24, "--env.agent.timeout.rollout", 5).summary
    assert summary["stops"] == {"agent_completed": 24}


def test_a_limit_on_the_rate_fails_no_episode(play, server):
    def answer(body):
        is_open = len(server.requests) % 40 < 10
        return "ok" if is_open else refuse(429, Retry_After="0.01")

    server.answer = answer
    assert play("-n", 30).summary["status"] == "finished"


def test_a_server_that_takes_no_call_for_two_minutes_stops_the_run(play, server, monkeypatch):
    monkeypatch.setattr("vf_engine.run.runner.admission.LONGEST_WAIT_SECONDS", 0.01)
    server.answer = lambda body: refuse(429)
    summary = play("-n", 1000, "-c", 16).summary
    assert summary["status"] == "interrupted" and "no call was taken" in summary["reason"]
