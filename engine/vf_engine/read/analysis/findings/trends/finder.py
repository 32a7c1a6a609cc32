"""Looking for every kind of trend."""

from dataclasses import replace

from vf_engine.read.analysis.findings.catalogue import Catalogue, catalogue_of
from vf_engine.read.analysis.findings.leads import Lead, Subject, Trend
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.findings.trends.drifts import drift_leads, eval_gap_leads
from vf_engine.read.analysis.findings.trends.habits import habit_leads
from vf_engine.read.analysis.findings.trends.history import FEWEST_STEPS, History
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.terms import Term
from vf_engine.read.store.rows import Row

_SAMPLED = 3000
_LEAST_SAMPLED = 750


def trend_leads(
    subject: Subject, whole: tuple[Sample, Catalogue] | None = None
) -> Steps[list[Lead]]:
    """`whole` spares reading again a run that has been read in full."""
    if not subject.scope.store.has_steps:
        return []
    history = History()
    yield from history.read(subject.rows)
    cohorts = subject.scope.store.cohorts
    envs = sorted({cohort.env for cohort in cohorts if cohort.kind == history.kind})
    if not envs[1:]:
        return (yield from _leads(subject, history, whole, _SAMPLED))
    # Pooled, a habit of one env would be diluted, and a shift in the mix would pass for a trend.
    leads = []
    for env in envs:
        own = History()
        yield from own.read([row for row in subject.rows if row.cohort and row.cohort.env == env])
        size = max(_LEAST_SAMPLED, _SAMPLED // len(envs))
        leads += [_within(env, lead) for lead in (yield from _leads(subject, own, None, size))]
    history.evals = {env: evals for env, evals in history.evals.items() if env not in envs}
    return leads + (yield from eval_gap_leads(history))


def _within(env: str, lead: Lead) -> Lead:
    if (term := Term("env", ":", env)) in lead.terms:
        return lead

    def describe(found: set[Row]) -> str | Trend | None:
        trend = lead.describe(found)
        return trend._replace(text=f"[{env}] {trend.text}") if isinstance(trend, Trend) else trend

    return replace(lead, terms=[term, *lead.terms], describe=describe)


def _leads(
    subject: Subject, history: History, whole: tuple[Sample, Catalogue] | None, size: int
) -> Steps[list[Lead]]:
    if len(history.train) < FEWEST_STEPS:
        return []
    if whole:
        sample, catalogue = whole
    else:
        sample = Sample([Subject(subject.scope, (yield from history.sample(size)))])
        yield from sample.steps()
        catalogue = yield from catalogue_of(sample)
    habits = yield from habit_leads(sample, catalogue, history)
    return habits + (yield from drift_leads(sample, history))
