"""Giving each rollout a seed of its own. With one seed, a task's rollouts would all be equal."""

from collections import Counter

from vf_engine.jsonio import Json

FORK_STEP = 50_000
REPEAT_STEP = 100_000
"""Past any number of rollouts, so that no two seeds of a task meet."""


class Seeds:
    """Of one attempt at an episode."""

    def __init__(self, rollout: int) -> None:
        self._rollout = rollout
        self._runs: Counter[tuple[str, str]] = Counter()

    def take(self, sampling: Json, agent: str, task_key: str) -> int | None:
        """For one run of an agent; None if it sets no seed. An env may run it on one task several
        times, as best-of-n does, and those runs must differ too."""
        seed = sampling.get("seed")
        # llama.cpp and Ollama read a negative seed as "choose one".
        if type(seed) is not int or seed < 0:
            return None
        earlier_runs = self._runs[agent, task_key]
        self._runs[agent, task_key] += 1
        return seed + self._rollout + earlier_runs * REPEAT_STEP
