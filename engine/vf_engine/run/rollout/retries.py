"""Deciding whether to try again, and how long to wait."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from time import time

from vf_engine.events.records import Error
from vf_engine.events.types import RetryDecided, RetryLevel
from vf_engine.run.authoring.trace import AnyTrace
from vf_engine.run.calls.backoff import backoff
from vf_engine.run.config.retries import RetryConfig


def failure_errors(own: list[Error], traces: Iterable[AnyTrace]) -> list[Error]:
    """An attempt's errors, likeliest cause first: its own from the last back, then those of
    each failed trace. A trace that recovered is no cause."""
    return own[::-1] + [error for trace in traces if not trace.ok for error in trace.errors[::-1]]


@dataclass
class Decision:
    cause: Error
    rule: str
    number: int
    budget: int
    wait: float | None

    def event(self, episode: int, level: RetryLevel, trace: int | None = None) -> RetryDecided:
        return RetryDecided(
            episode=episode,
            time=time(),
            level=level,
            cause=self.cause,
            rule=self.rule,
            number=self.number,
            budget=self.budget,
            wait=self.wait,
            trace=trace,
        )


class RetryBudgets:
    """The budgets of one agent run, or of one episode."""

    def __init__(self, config: RetryConfig, flag: str) -> None:
        self._rules = config.rules
        self._budgets = [*(rule.max_retries for rule in config.rules), config.max_retries]
        self._used = [0] * len(self._budgets)
        self._flag = flag

    def decide(self, errors: list[Error]) -> Decision | None:
        """None when retries are off. An error belongs to the first rule that matches it, and
        never falls through to another when that rule's budget is spent."""
        if not errors or not (self._rules or self._budgets[-1]):
            return None
        claims = sorted(((self._budget_of(error), error) for error in errors), key=itemgetter(0))
        allowed = [(i, error) for i, error in claims if self._used[i] < self._budgets[i]]
        index, cause = (allowed or claims)[0]
        wait = None
        if allowed:
            wait = backoff(sum(self._used))
            self._used[index] += 1
        return Decision(cause, self._name(index), self._used[index], self._budgets[index], wait)

    def _budget_of(self, error: Error) -> int:
        """The last budget is for errors that match no rule."""
        matching = (index for index, rule in enumerate(self._rules) if rule.matches(error))
        return next(matching, len(self._rules))

    def _name(self, index: int) -> str:
        if index == len(self._rules):
            return f"{self._flag}.max-retries"
        return f"{self._flag} rule {index + 1} ({self._rules[index]})"
