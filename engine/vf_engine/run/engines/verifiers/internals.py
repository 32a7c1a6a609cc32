"""All that we change inside verifiers. Each change affects only episodes that we play."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from verifiers.v1 import env, rollout
from verifiers.v1.session import RolloutSession

from vf_engine.run.calls.current import Playing, episode_timeout, playing


class _EpisodeTime:
    """Stands for `asyncio` where verifiers sets its timeouts, so that they go by the episode's
    clock as ours do. They only ask the loop for its time."""

    def __getattr__(self, name: str) -> Any:
        return getattr(asyncio, name)

    def get_running_loop(self) -> Any:
        owner = playing.get()
        return owner.recorder.clock if owner and owner.recorder else asyncio.get_running_loop()

    timeout = staticmethod(episode_timeout)

    def timeout_at(self, when: float | None) -> Any:
        return self.timeout(None if when is None else when - self.get_running_loop().time())


@contextmanager
def adapted(owners: dict[str, Playing]) -> Iterator[None]:
    """`owners` holds the episode of each open trace, by the trace's id."""
    adopt = RolloutSession.adopt

    def adopt_for_its_episode(session: RolloutSession, task: Any) -> None:
        # One server handles every episode's requests, and runs their stops and intercepts.
        if owner := owners.get(session.trace.id):
            playing.set(owner)
        adopt(session, task)

    with ExitStack() as patches:
        patches.enter_context(patch.object(RolloutSession, "adopt", adopt_for_its_episode))
        for module in (env, rollout):
            patches.enter_context(patch.object(module, "asyncio", _EpisodeTime()))
        yield
