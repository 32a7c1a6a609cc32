"""Running counts over a rollout's whole tree of agents."""

from dataclasses import dataclass


@dataclass(slots=True)
class RolloutCounts:
    turns_started: int = 0
    """Summaries are not turns."""
    in_flight: int = 0
    lost_tokens: int = 0
    """Output of calls that then failed."""
    estimated: bool = False
    """Some call reported no usage."""
    compactions: int = 0
    rejected_summaries: int = 0
    subagent_calls: int = 0
    depth: int = 0
    peak_context: int = 0
    are_metrics: bool = False
    """Whether the trace records them, as it does where the harness compacts or delegates."""

    def metrics(self) -> dict[str, float]:
        return {
            "num_compactions": self.compactions,
            "num_compaction_attempts": self.compactions + self.rejected_summaries,
            "num_failed_compaction_attempts": self.rejected_summaries,
            "num_subagent_calls": self.subagent_calls,
            "subagent_depth": self.depth,
            "peak_context_tokens": self.peak_context,
        }
