"""Mean reward by the turn that was forked at, as a chart or as a table."""

from vf_engine.read.analysis.intervals import FEWEST_TASKS
from vf_engine.read.analysis.turn_rewards import TurnReward, TurnRewards
from vf_tui.render.lines import Line, plain
from vf_tui.render.numbers import interval_text, score
from vf_tui.render.tracks import Track

_COLUMNS = f"{'turn':>4} {'scored':>7} {'failed':>6} {'reward':>7}  {'95% interval':<15}"
_CERTAINTY = {
    True: "",
    False: " (their intervals overlap)",
    None: f" (an interval needs {FEWEST_TASKS} scored forks a turn)",
}


def step_text(rewards: TurnRewards) -> str:
    if (step := rewards.largest_step) is None:
        is_known = all(turn.mean is not None for turn in rewards.turns)
        return (
            "the mean reward is the same at each turn" if is_known else "no drop or rise is known"
        )
    kind = "drop" if step.after < step.before else "rise"
    change = f"{score(step.before)} → {score(step.after)}"
    return f"largest {kind}: turn {step.turn}, {change}{_CERTAINTY[step.is_clear]}"


def original_text(rewards: TurnRewards) -> str:
    older = ", on other code" if rewards.is_code_changed else ""
    return f"the original got {score(rewards.original)}{older}"


def turn_table(rewards: TurnRewards) -> str:
    lines = [_COLUMNS, *(plain(_figures(turn)) for turn in rewards.turns)]
    lines += [original_text(rewards), step_text(rewards)]
    return "\n".join(line.rstrip() for line in lines)


def _figures(turn: TurnReward) -> Line:
    return [
        (f"{turn.turn:>4} ", "strong"),
        (f"{f'{turn.scored}/{turn.forks}':>7} ", "dim"),
        (f"{turn.failed:>6} ", "bad" if turn.failed else "dim"),
        (f"{score(turn.mean):>7}  ", ""),
        (f"{interval_text(turn.interval):<15}", "dim"),
    ]


class TurnChart:
    """A line for each turn: its figures, and then its mean and interval on one scale."""

    def __init__(self, rewards: TurnRewards) -> None:
        self.rewards = rewards
        values = [v for turn in rewards.turns for v in (turn.mean, *(turn.interval or ()))]
        self._track = Track([*values, rewards.original])

    @staticmethod
    def _cells(width: int) -> int:
        return max(4, width - len(_COLUMNS) - len(" ▼ drop") - 1)

    def header(self, width: int) -> Line:
        return [(f" {_COLUMNS} {self._track.ends(self._cells(width))}", "dim")]

    def line(self, turn: TurnReward, width: int) -> Line:
        cells = self._track.line(
            self._cells(width), turn.mean, turn.interval, self.rewards.original
        )
        if (step := self.rewards.largest_step) and step.turn == turn.turn:
            cells.append((" ▼ drop", "bad") if step.after < step.before else (" ▲ rise", "ok"))
        return [*_figures(turn), (" ", ""), *cells]
