"""How long to wait before trying again."""

import random

MAX_BACKOFF_SECONDS = 30.0
LONGEST_WAIT_SECONDS = 120.0
"""A run stops, and says why, sooner than wait longer than this for a server."""
# Its own generator, so that retries never disturb an env that seeds the global one.
_jitter = random.Random()


def backoff(retries_so_far: int, retry_after: float | None = None) -> float:
    if retry_after is not None:
        # Never early, and spread out so that the waiting calls don't all return together.
        return retry_after + _jitter.uniform(0, min(1.0, 0.1 * retry_after + 0.05))
    doubled = 0.5 * 2.0 ** min(retries_so_far, 10)
    return min(doubled, MAX_BACKOFF_SECONDS) * _jitter.uniform(0.5, 1.5)
