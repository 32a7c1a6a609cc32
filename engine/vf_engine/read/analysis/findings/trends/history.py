"""A run's episodes step by step, and telling a trend from those that its filter finds."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from math import asin, ceil, fsum, sqrt
from zlib import crc32

from vf_engine.read.analysis.findings.leads import Trend, figure
from vf_engine.read.analysis.findings.trends.changes import Ramp, ramp_of
from vf_engine.read.analysis.numbers import mean, share
from vf_engine.read.analysis.results import Steps
from vf_engine.read.store.rows import Row

FEWEST_STEPS = 4
_LATELY = 12
_ROWS_A_STEP = 10_000

ByStep = dict[int, list[Row]]


def step_of(row: Row) -> int:
    assert row.cohort and row.cohort.step is not None
    return row.cohort.step


def group_of(row: Row) -> Hashable:
    return row.task, row.cohort


class History:
    def __init__(self) -> None:
        self.train: ByStep = {}
        """In order. Those of its evals, in a run that has no others."""
        self.evals: dict[str, ByStep] = {}
        """By env."""
        self.kind = "train"

    def read(self, rows: Sequence[Row]) -> Steps[None]:
        kinds: dict[str, ByStep] = defaultdict(lambda: defaultdict(list))
        for count, row in enumerate(rows):
            if (cohort := row.cohort) and cohort.step is not None and row.is_finished:
                kinds[cohort.kind][cohort.step].append(row)
            if not count % _ROWS_A_STEP:
                yield
        self.kind = "train" if "train" in kinds else "eval"
        self.train = dict(sorted(kinds.pop(self.kind, {}).items()))
        for step, some in sorted(kinds.get("eval", {}).items()):
            for row in some:
                assert row.cohort is not None
                self.evals.setdefault(row.cohort.env, {}).setdefault(step, []).append(row)

    def holds(self, row: Row) -> bool:
        cohort = row.cohort
        return bool(
            cohort and cohort.kind == self.kind and cohort.step in self.train and row.is_finished
        )

    def sample(self, size: int) -> Steps[list[Row]]:
        """A third is of the latest steps, so that a new habit is soon seen. A step's part is
        spread over as many of its tasks as it can be, since their rollouts are alike."""
        chosen: list[Row] = []
        steps = list(self.train)
        for place, step in enumerate(steps):
            part = 2 * size / 3 / len(steps)
            if place >= len(steps) - _LATELY:
                part += size / 3 / min(_LATELY, len(steps))
            seen = Counter[Hashable]()
            ranked = []
            for row in self.train[step]:
                seen[group := group_of(row)] += 1
                ranked.append((seen[group], crc32(b"%d %d" % (row.task, step)), row.number, row))
            chosen += [each[-1] for each in sorted(ranked)[: ceil(part)]]
            yield
        return chosen

    def share_trend(self, words: str, found: set[Row], curve: str, *, rises: bool) -> Trend | None:
        """None if, over the whole run, it doesn't move that way."""
        counts = Counter(step_of(row) for row in found if self.holds(row))
        having, sizes = [counts[step] for step in self.train], [*map(len, self.train.values())]
        # On this scale chance moves a small share as much as a large one.
        evened = [asin(sqrt(min(1, some / size))) for some, size in zip(having, sizes, strict=True)]
        ramp = ramp_of(evened, sizes, rises=rises)
        before = sum(having[: ramp.onset]), sum(sizes[: ramp.onset])
        after = sum(having[ramp.settled :]), sum(sizes[ramp.settled :])
        shares = before[0] / before[1], after[0] / after[1]
        if shares[0] == shares[1] or (shares[1] > shares[0]) != rises:
            return None
        change = f"{share(*before)} → {share(*after)} of episodes"
        subject = f"{words} {'rises' if rises else 'falls'}"
        return self.trend(subject, change, shares, [*self.train][ramp.onset], found, curve)

    def trend(
        self,
        subject: str,
        change: str,
        levels: tuple[float, float],
        onset: int,
        found: set[Row],
        curve: str,
    ) -> Trend:
        """Rewards are of the steps since the onset, or the later ones would win by being later."""
        own = [row for row in found if self.holds(row)]
        since = [row for row in own if step_of(row) >= onset]
        first = min(since or own or found, key=_when, default=None)
        scores = _scores(since)
        every = _scores(row for step, rows in self.train.items() if step >= onset for row in rows)
        others = len(every) - len(scores)
        reward = mean(scores)
        other = round((fsum(every) - fsum(scores)) / others, 9) if others > 0 else None
        if reward is not None and other is not None:
            change += f", with reward {figure(reward)} against {figure(other)}"
        text = f"{subject} from step {onset}: {change}."
        return Trend(text, onset, *levels, reward, other, first.id if first else None, curve)


def levels_of(values: Sequence[float], ramp: Ramp) -> tuple[float, float]:
    return mean(values[: ramp.onset]) or 0.0, mean(values[ramp.settled :]) or 0.0


def _when(row: Row) -> tuple[int, int]:
    return (row.cohort and row.cohort.step) or 0, row.number


def _scores(rows: Iterable[Row]) -> list[float]:
    return [row.reward for row in rows if row.status == "ok" and row.reward is not None]
