"""Joining today's scores with what the env's own hooks made of the old ones."""

from dataclasses import dataclass
from typing import Any

from vf_engine.errors import NotSaved
from vf_engine.events.records import EnvRead, Reward, Scores


@dataclass
class ScoreHistory:
    """One trace's scores."""

    scored: Scores
    """As its task left them when it was played."""
    played: Scores
    """As the env then left them."""
    today: Scores
    read_by_env: list[EnvRead]
    overwritten: list[str]
    had_failed: bool

    @property
    def misleads_env(self) -> bool:
        """The env looked at scores that are now others."""
        return any(
            kind in self.read_by_env and getattr(self.scored, kind) != getattr(self.today, kind)
            for kind in ("rewards", "metrics")
        )


def joined(history: ScoreHistory, *, is_stale: bool) -> tuple[Scores, list[str]]:
    """The trace's scores, and the names of those that are the env's. `is_stale` says that some
    trace of the episode `misleads_env`. Raises NotSaved."""
    if "failure" in history.read_by_env:
        raise NotSaved("the env saw that scoring had failed, and may have left work undone")
    rewards, carried = _rewards(history, is_stale)
    metrics = dict(history.today.metrics)
    for name, value in history.played.metrics.items():
        if name not in history.scored.metrics or value != history.scored.metrics[name]:
            metrics[name] = None if is_stale else value
            carried += [] if is_stale else [name]
    for name in history.scored.metrics.keys() - history.played.metrics.keys():
        metrics.pop(name, None)
    played = history.played
    return Scores(_ordered(rewards, played.rewards), _ordered(metrics, played.metrics)), carried


def _ordered(table: dict[str, Any], like: dict[str, Any]) -> dict[str, Any]:
    """A sum in another order may differ in its last digit."""
    return {name: table[name] for name in like if name in table} | table


def _rewards(history: ScoreHistory, is_stale: bool) -> tuple[dict[str, Reward | None], list[str]]:
    scored, played, today = history.scored.rewards, history.played.rewards, history.today.rewards
    if history.had_failed:
        played = scored | {k: part for k, part in played.items() if part or k not in scored}
    only_weighs = "weights" in history.read_by_env
    overwritten = [] if only_weighs else history.overwritten
    if played == scored and not (only_weighs or overwritten):
        return dict(today), []
    if is_stale:
        raise NotSaved("the env set rewards after reading scores that have now changed")
    weights = {
        name: part.weight
        for name, part in played.items()
        if part
        and (old := scored.get(name))
        and old.score == part.score
        and name not in overwritten
    }
    own = {
        name: part
        for name, part in played.items()
        if name not in weights
        and (name in overwritten or name not in scored or part != scored[name])
    }
    if history.had_failed and None in own.values():
        raise NotSaved("the env's own rewards were lost when scoring failed")
    removed = scored.keys() - played.keys()
    is_reweighed = only_weighs or any(
        old and weights.get(name, old.weight) != old.weight for name, old in scored.items()
    )
    rewards: dict[str, Reward | None] = {}
    for name, part in today.items():
        old = scored.get(name)
        if part != old and (removed or (is_reweighed and name in own)):
            raise NotSaved(f"the env replaced the task's rewards, and {name!r} has changed")
        if name in removed or name in own:
            continue
        if part and is_reweighed:
            part = Reward(part.score, _weight(name, part, scored, weights))
        rewards[name] = part
    return rewards | own, [*own]


def _weight(
    name: str, part: Reward, scored: dict[str, Reward | None], weights: dict[str, float]
) -> float:
    if (old := scored.get(name)) and old.weight == part.weight:
        return weights.get(name, part.weight)
    if any(each and each.weight for each in scored.values()) and not any(weights.values()):
        return 0.0
    raise NotSaved(f"the env weighs the task's rewards, and its weight for {name!r} isn't known")
