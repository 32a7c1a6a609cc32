"""Episode ids, and other names that both halves know."""

import re

DEMO_SOURCE = "ledger_audit"
"""How the name of a copy of the demo's env begins."""

_TYPED = re.compile(r"t?(\d+)(?:[r.·:-](\d+))?")


def episode_id(task: int, rollout: int) -> str:
    return f"t{task}r{rollout}"


def typed_episode(text: str) -> tuple[int, int | None] | None:
    """The task and rollout in `t17r0`, `17.0` or `17`."""
    match = _TYPED.fullmatch(text.strip())
    return (int(match[1]), int(match[2]) if match[2] else None) if match else None


def log_prefix(episode: str) -> str:
    """What each line that the episode prints begins with, in the run's log."""
    return f"[{episode}] "
