"""Looking for every kind of trend."""

from vf_engine.read.analysis.findings.catalogue import Catalogue, catalogue_of
from vf_engine.read.analysis.findings.leads import Lead, Subject
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.findings.trends.drifts import drift_leads
from vf_engine.read.analysis.findings.trends.habits import habit_leads
from vf_engine.read.analysis.findings.trends.history import FEWEST_STEPS, History
from vf_engine.read.analysis.results import Steps

_SAMPLED = 3000


def trend_leads(
    subject: Subject, whole: tuple[Sample, Catalogue] | None = None
) -> Steps[list[Lead]]:
    """`whole` spares reading again a run that has been read in full."""
    if not subject.scope.store.has_steps:
        return []
    history = History()
    yield from history.read(subject.rows)
    if len(history.train) < FEWEST_STEPS:
        return []
    if whole:
        sample, catalogue = whole
    else:
        sample = Sample([Subject(subject.scope, (yield from history.sample(_SAMPLED)))])
        yield from sample.steps()
        catalogue = yield from catalogue_of(sample)
    habits = yield from habit_leads(sample, catalogue, history)
    return habits + (yield from drift_leads(sample, history))
