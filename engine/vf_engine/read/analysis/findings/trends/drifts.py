"""Trends in a run's figures: length, variance, the reward's parts, and train against eval."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from math import exp, log, sqrt
from statistics import fmean, pvariance
from typing import NamedTuple

from vf_engine.read.analysis.fields import NUMBERS, measure_names
from vf_engine.read.analysis.findings.leads import Lead, Trend, figure
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.findings.trends.changes import level_shift, ramp_of
from vf_engine.read.analysis.findings.trends.history import ByStep, History, levels_of, step_of
from vf_engine.read.analysis.groups import groups_of
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.terms import Term
from vf_engine.read.store.rows import Row

_ALLOWANCE = 0.001
"""Of a false trend, for each figure."""
_LEAST_RATIO = 1.3
_LEAST_GAIN = 0.2
"""In a share, which must also end at half or more."""
_LENGTHS = {
    "output_tokens": ("Output", "tokens"),
    "reply_chars": ("The length of replies", "characters"),
    "thought_chars": ("The length of reasoning", "characters"),
}


class _Drift(NamedTuple):
    onset: int
    settled: int
    """Both are steps."""
    before: float
    after: float
    strength: float


def _drift(by_step: Mapping[int, float]) -> _Drift | None:
    steps = sorted(by_step)
    values = [by_step[step] for step in steps]
    shift = level_shift(values)
    if not values or shift.evidence <= log(len(values) / _ALLOWANCE):
        return None
    ramp = ramp_of(values, [1.0] * len(values), rises=shift.after > shift.before)
    strength = sqrt(2 * shift.evidence)
    return _Drift(steps[ramp.onset], steps[ramp.settled], *levels_of(values, ramp), strength)


def _by_step(rows: ByStep, figure: Callable[[list[Row]], float | None]) -> Steps[dict[int, float]]:
    values = {}
    for step, some in rows.items():
        if (value := figure(some)) is not None:
            values[step] = value
        yield
    return values


def _mean_of(read: Callable[[Row], float | None]) -> Callable[[list[Row]], float | None]:
    return lambda rows: mean([value for value in map(read, rows) if value is not None])


def _lead(
    history: History, drift: _Drift, terms: list[Term], subject: str, change: str, curve: str
) -> Lead:
    def describe(found: set[Row]) -> Trend:
        levels = drift.before, drift.after
        return history.trend(subject, change, levels, drift.onset, found, curve)

    return Lead("trend", terms, drift.strength, describe)


def drift_leads(sample: Sample, history: History) -> Steps[list[Lead]]:
    sampled: ByStep = defaultdict(list)
    for episode in sample.episodes:
        if history.holds(episode.row):
            sampled[step_of(episode.row)].append(episode.row)
    return [
        *(yield from _length(sample, history, sampled)),
        *(yield from _variance(history)),
        *(yield from _parts(sample, history, sampled)),
        *(yield from eval_gap_leads(history)),
    ]


def _length(sample: Sample, history: History, sampled: ByStep) -> Steps[list[Lead]]:
    """In tokens, or where those show nothing, in characters."""
    for name, (subject, unit) in _LENGTHS.items():
        read = NUMBERS[name].reader(sample.subjects[0].scope)
        lengths = yield from _by_step(
            history.train if unit == "tokens" else sampled, _mean_of(read)
        )
        drift = _drift({step: log(1 + length) for step, length in lengths.items()})
        if drift and abs(drift.after - drift.before) >= log(_LEAST_RATIO):
            before, after = exp(drift.before) - 1, exp(drift.after) - 1
            between = round(exp((drift.before + drift.after) / 2) - 1)
            term = Term(name, ">" if after > before else "<=", str(between))
            subject += " grows" if after > before else " shrinks"
            change = f"{before:,.0f} → {after:,.0f} {unit} an episode"
            drift = drift._replace(before=before, after=after)
            return [_lead(history, drift, [term], subject, change, name)]
    return []


def _takes_over(drift: _Drift) -> bool:
    return drift.after >= max(0.5, drift.before + _LEAST_GAIN)


def _flat_share(rows: list[Row]) -> float | None:
    return mean([g.verdict != "mixed" for g in groups_of(rows) if g.verdict != "single"])


def _variance(history: History) -> Steps[list[Lead]]:
    drift = _drift((yield from _by_step(history.train, _flat_share)))
    if not (drift and _takes_over(drift)):
        return []
    change = f"{drift.before:.0%} → {drift.after:.0%} of groups have none, and give no gradient"
    terms = [Term("group", ":", "flat")]
    return [_lead(history, drift, terms, "Variance in reward collapses", change, "no_variance")]


def _parts(sample: Sample, history: History, sampled: ByStep) -> Steps[list[Lead]]:
    """By each part's share of the weighted rewards, whatever their signs."""
    scope = sample.subjects[0].scope
    weights: dict[tuple[str, str], float] = {}
    examples = {
        row.measurements.shape: row for r in sampled.values() for row in r if row.measurements
    }
    for _, detail in scope.contents.reader.details(list(examples.values())[:20]):
        for trace in detail.traces.values():
            parts = trace.outcome.rewards if trace.outcome and trace.start.trainable else {}
            weights |= {(trace.agent, name): part.weight for name, part in parts.items() if part}
        yield
    shares: dict[tuple[str, str], dict[int, float]] = {part: {} for part in weights}
    for step, rows in sampled.items():
        sizes = dict.fromkeys(weights, 0.0)
        for part, score in _part_scores(rows):
            if part in weights:
                sizes[part] += abs(score * weights[part])
        for part, size in sizes.items() if (total := sum(sizes.values())) else ():
            shares[part][step] = size / total
        yield
    measures = [each for each in scope.measures if each.kind != "phase"]
    names = {
        m[1:]: n for m, n in zip(measures, measure_names(scope), strict=True) if m[0] == "reward"
    }
    leads = []
    for part, by_step in shares.items():
        if part in names and (drift := _drift(by_step)) and _takes_over(drift):
            subject = f"The reward's part {names[part]} takes over"
            change = f"{drift.before:.0%} → {drift.after:.0%} of the reward"
            terms = [Term(names[part], "!=", "0")]
            leads.append(_lead(history, drift, terms, subject, change, str(Term(names[part]))))
        yield
    return leads


def _part_scores(rows: list[Row]) -> Iterator[tuple[tuple[str, str], float]]:
    for measured in (row.measurements for row in rows if row.measurements):
        for (kind, agent, name), value in zip(
            measured.shape.measures, measured.values, strict=True
        ):
            if kind == "reward":
                yield (agent, name), value


def eval_gap_leads(history: History) -> Steps[list[Lead]]:
    """Each env's evals against its own training, or if it has none, against all."""
    leads = []
    for env, evals in history.evals.items():

        def own_score(row: Row, env: str = env) -> float | None:
            return row.score if row.cohort and row.cohort.env == env else None

        rewards = yield from _by_step(history.train, _mean_of(own_score))
        rewards = rewards or (yield from _by_step(history.train, _mean_of(lambda row: row.score)))
        if not (drift := _drift(rewards)) or (gain := drift.after - drift.before) <= 0:
            continue
        middle = (drift.onset + drift.settled) / 2
        # Where training rose from the start, its first eval is all there is of before.
        early = [step for step in evals if step <= drift.onset] or [*evals][:1]
        late = [step for step in evals if step >= drift.settled] or [*evals][-1:]
        before, after = (_task_means(evals, steps) for steps in (early, late))
        if not (early[-1] < middle <= late[0] and before[1:] and after[1:]):
            continue
        error = sqrt(pvariance(before) / (len(before) - 1) + pvariance(after) / (len(after) - 1))
        moved = fmean(after) - fmean(before)
        if moved < gain / 3 and gain - moved > 3 * error:
            change = (
                f"train {figure(drift.before)} → {figure(drift.after)}, "
                f"eval {figure(fmean(before))} → {figure(fmean(after))}"
            )
            terms = [Term("kind", ":", "eval"), Term("env", ":", env)]
            subject = f"Train reward rises, and eval on {env} doesn't,"
            leads.append(_lead(history, drift, terms, subject, change, "reward"))
    return leads


def _task_means(evals: ByStep, steps: list[int]) -> list[float]:
    groups = groups_of(row for step in steps for row in evals[step])
    return [group.mean for group in groups if group.mean is not None]
