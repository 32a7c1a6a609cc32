"""The context size at which a rollout compacts, and the error of one that can't."""

import random

from vf_engine.events.records import CompactionPolicy, Limit
from vf_engine.events.types import CompactionArmed
from vf_engine.run.config.harness import CompactionConfig
from vf_engine.run.rollout.harness import RolloutParts

RESERVE_TOKENS = 16_384
"""Left free below the model's window. A small window keeps half."""


class CompactionFailed(Exception):
    def __init__(self, limit: Limit) -> None:
        super().__init__(limit.reason)
        self.limit = limit


def threshold_for(window: int) -> int:
    return max(window - RESERVE_TOKENS, window // 2)


async def arm_compaction(
    rollout: RolloutParts, config: CompactionConfig | None
) -> CompactionPolicy | None:
    """The rollout's policy, announced to viewers; None when compaction is off."""
    if config is None:
        return None
    setting = config.summarize_at_tokens
    policy = CompactionPolicy(None, config.max_attempts, config.max_compactions)
    if isinstance(setting, int):
        policy.threshold = setting
    elif setting is not None:
        # Seeded by the task, so that its rollouts share a threshold and can be compared.
        policy.threshold = random.Random(rollout.task.data.idx or 0).randint(*setting)
        policy.drawn_from = setting
    elif window := await rollout.context_window():
        policy.threshold = threshold_for(window)
        policy.window = window
    rollout.counts.are_metrics = True
    rollout.recorder.emit(CompactionArmed(*rollout.recorder.stamp(), policy))
    return policy
