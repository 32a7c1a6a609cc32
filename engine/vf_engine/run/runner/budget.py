"""The run's own limits on money and tokens."""

from dataclasses import dataclass

from vf_engine.events.records import Tally

CALLS_TO_REPORT_A_COST = 16
"""Some agents may be on a free endpoint, so one call with no cost proves nothing."""


@dataclass
class Budget:
    max_cost: float | None
    max_tokens: int | None
    spent: Tally
    _cost_ceiling: float | None = None
    _token_ceiling: int | None = None
    _cost_may_be_unknown: bool = False

    def __post_init__(self) -> None:
        self._cost_ceiling, self._token_ceiling = self.max_cost, self.max_tokens

    @property
    def exceeded(self) -> str | None:
        spent = self.spent
        if self._token_ceiling and self._tokens >= self._token_ceiling:
            about = "about " if spent.estimated else ""
            return f"--max-run-tokens reached: {about}{self._tokens:,} of {self._token_ceiling:,}"
        if self._cost_ceiling and spent.cost is not None and spent.cost >= self._cost_ceiling:
            return f"--max-cost reached: ${spent.cost:.4g} of ${self._cost_ceiling:.4g}"
        if self._cost_is_unknown and not self._cost_may_be_unknown:
            return "--max-cost can't be kept: the endpoint reports no cost (--max-run-tokens can)"
        return None

    @property
    def _tokens(self) -> int:
        return self.spent.tokens - self.spent.free_tokens

    @property
    def _cost_is_unknown(self) -> bool:
        spent = self.spent
        replies = min(spent.turns, spent.live_calls - spent.refused)
        return bool(self.max_cost) and spent.cost is None and replies >= CALLS_TO_REPORT_A_COST

    def extend(self) -> str:
        """Going on from a budget that was reached allows as much again, not any amount."""
        spent, allowed = self.spent, []
        if self.max_tokens and self._token_ceiling and self._tokens >= self._token_ceiling:
            self._token_ceiling = self._tokens + self.max_tokens
            allowed.append(f"{self.max_tokens:,} more tokens")
        if self._cost_is_unknown:
            self._cost_may_be_unknown = True
        elif self.max_cost and self._cost_ceiling and (spent.cost or 0) >= self._cost_ceiling:
            self._cost_ceiling = (spent.cost or 0) + self.max_cost
            allowed.append(f"${self.max_cost:.4g} more")
        return " and ".join(allowed)
