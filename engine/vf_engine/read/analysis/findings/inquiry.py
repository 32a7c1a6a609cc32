"""Looking for findings, from the sample to the sentences."""

from collections.abc import Sequence
from contextlib import suppress

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.findings.catalogue import catalogue_of
from vf_engine.read.analysis.findings.env import env_leads
from vf_engine.read.analysis.findings.leads import Finding, Lead, Slice, Subject
from vf_engine.read.analysis.findings.reward import reward_leads
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.findings.screening import are_same
from vf_engine.read.analysis.findings.slices import slice_leads
from vf_engine.read.analysis.findings.trends.finder import trend_leads
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.terms import Term, spelled
from vf_engine.read.store.rows import Row


class Inquiry:
    """Into one run. With `slices`, into how those differ; with two runs, into how they do."""

    def __init__(
        self, subjects: Sequence[Subject], slices: tuple[Slice, Slice] | None = None
    ) -> None:
        self._subjects = subjects
        if len(subjects) == 2:
            names = [each.scope.store.started.name for each in subjects]
            if names[0] == names[1]:
                names = [each.scope.contents.reader.shown for each in subjects]
            slices = (
                Slice(names[0], _finished(subjects[0].rows)),
                Slice(names[1], _finished(subjects[1].rows)),
            )
        self._slices = slices
        if slices:
            either = slices[0].rows | slices[1].rows
            subjects = [
                Subject(each.scope, [row for row in each.rows if row in either], each.terms)
                for each in subjects
            ]
        self.sample = Sample(subjects)
        self._trends: list[set[Row]] = []
        self._stage = "Reading episodes"
        self._reading: Scope | None = subjects[0].scope

    @classmethod
    def into_slices(
        cls, subject: Subject, a: Sequence[Term], b: Sequence[Term] | None = None
    ) -> "Inquiry":
        """Without `b`, the rest. The terms' needs must have been met. Raises InputError."""
        rows = _finished(filters.select(subject.rows, a, subject.scope))
        first = Slice(f"`{spelled(a)}`", rows, a)
        second = Slice("the rest", _finished(subject.rows) - rows)
        if b is not None:
            second = Slice(
                f"`{spelled(b)}`", _finished(filters.select(subject.rows, b, subject.scope)), b
            )
        for one, other in ((first, second), (second, first)):
            if not one.rows - other.rows:
                own = "only " if one.rows else ""
                raise InputError(f"no finished episode is {own}in {one.name}")
        return cls([subject], (first, second))

    @property
    def progress(self) -> str:
        if self._reading is None:
            return f"{self._stage}…"
        return f"{self._stage}… {self._reading.contents.progress:.0%}"

    def steps(self) -> Steps[list[Finding]]:
        """Trends, and then the rest, strongest first. Raises InputError or OSError."""
        sample = self.sample
        yield from sample.steps()
        if not sample.episodes:
            return []
        self._stage, self._reading = "Gathering phrases", None
        catalogue = yield from catalogue_of(sample)
        self._stage = "Testing them"
        if self._slices:
            leads = yield from slice_leads(sample, catalogue, *self._slices)
        else:
            leads = (yield from reward_leads(sample, catalogue)) + (yield from env_leads(sample))
            whole = (sample, catalogue) if sample.is_whole else None
            leads += yield from trend_leads(self._subjects[0], whole)
        return (yield from self._findings(leads))

    def trends(self) -> Steps[list[Finding]]:
        """Only those, of one run. Raises InputError or OSError."""
        return (yield from self._findings((yield from trend_leads(self._subjects[0]))))

    def _findings(self, leads: list[Lead]) -> Steps[list[Finding]]:
        self._stage = "Counting over the whole run"
        needs = filters.needs(term for lead in leads for term in lead.terms)
        for subject in self._subjects:
            self._reading, is_all = (
                subject.scope,
                len(subject.rows) == len(subject.scope.store.rows),
            )
            rows = None if is_all else sorted(subject.rows, key=lambda row: row.number)
            yield from needs.meet(subject.scope, rows)
        findings: dict[tuple[str, str], Finding] = {}
        for lead in sorted(leads, key=lambda lead: (lead.kind != "trend", -lead.strength)):
            if finding := (yield from self._counted(lead)):
                findings.setdefault((finding.filter, finding.text), finding)
        return list(findings.values())

    def _counted(self, lead: Lead) -> Steps[Finding | None]:
        found: dict[Scope, Sequence[Row]] = {}
        for each in self._subjects:
            # One of two runs may have no such field.
            with suppress(InputError):
                found[each.scope] = filters.select(each.rows, lead.terms, each.scope)
            yield
        every = {row for rows in found.values() for row in rows}
        size = len(self._subjects[0].rows)
        # A trend that also goes with reward stays a trend.
        is_a_trend = lead.kind == "reward" and any(are_same(every, t, size) for t in self._trends)
        if is_a_trend or (text := lead.describe(every)) is None:
            return None
        yield
        subject = lead.subject or self._subjects[0]
        filter = spelled(dict.fromkeys([*subject.terms, *lead.terms]))
        episodes, run = len(found.get(subject.scope, ())), subject.scope.contents.reader.shown
        if not isinstance(text, str):
            self._trends.append(every)
            return Finding(lead.kind, text.text, filter, episodes, lead.also, run, *text[1:])
        return Finding(lead.kind, text, filter, episodes, lead.also, run)


def _finished(rows: Sequence[Row]) -> set[Row]:
    return {row for row in rows if row.is_finished}
