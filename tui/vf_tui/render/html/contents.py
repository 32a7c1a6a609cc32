"""What a page holds, from the analyses that the screens show."""

from dataclasses import dataclass, field, replace
from itertools import chain, repeat

from vf_engine.read.analysis import filters
from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import Chart, RunCurves, default_curves, overlaid
from vf_engine.read.analysis.examples import examples
from vf_engine.read.analysis.figures import Overview
from vf_engine.read.analysis.findings.inquiry import Inquiry
from vf_engine.read.analysis.findings.leads import Finding, Subject
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS, overview_of
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.terms import Term, parse
from vf_engine.read.store.rows import Row
from vf_tui.render.export_choice import MOST_ON_A_PAGE, ExportChoice
from vf_tui.render.findings import Side, basis_text, sides_of

_AXES = {"step", "kind", "env", "task"}
"""A filter on these alone picks a part of the chart, and has no curve worth drawing."""


@dataclass(eq=False)
class Found:
    finding: Finding
    terms: list[Term]
    sides: list[Side]
    rows: list[Row]
    """Those of the chosen episodes that it finds. A trend's are since its onset."""


@dataclass
class Contents:
    choice: ExportChoice
    scope: Scope
    terms: list[Term]
    begun: list[Row]
    """The chosen episodes that have something to show."""
    marked: list[Row]
    """Those of them with a star or a note."""
    examples: list[Row] = field(default_factory=list)
    overview: Overview | None = None
    found: list[Found] = field(default_factory=list)
    basis: str = ""
    """What the findings rest on."""
    charts: list[Chart] = field(default_factory=list)
    own_curve: str | None = None
    """The name of the chart that shows what the filter finds."""

    def hidden(self, text: str) -> str:
        """For what a user typed, or kept beside the run, which its redaction has never seen."""
        hidden: str = self.scope.contents.reader.redactor.values(text)
        return hidden

    @property
    def subject(self) -> Found | None:
        """The finding whose filter is the page's."""
        return next((each for each in self.found if {*each.terms} == {*self.terms}), None)


def gathered(choice: ExportChoice, scope: Scope) -> Steps[Contents]:
    """Findings and curves are of the whole run, since a filter's episodes stand out only against
    the rest. Raises InputError or OSError."""
    begun = [row for row in choice.rows if row.status != "queued"]
    marked = [row for row in begun if (note := scope.notes.of(row)) and (note.starred or note.text)]
    contents = Contents(choice, scope, parse(choice.where), begun, marked)
    contents.choice = replace(choice, where=contents.hidden(choice.where))
    yield
    if not choice.is_named:
        yield from OVERVIEW_NEEDS.meet(scope)
        contents.overview = yield from overview_of(choice.rows, scope)
        yield from _find(contents)
        if scope.store.has_steps:
            contents.charts = yield from _curves(contents)
    most = choice.most or (len(begun) if choice.is_named else MOST_ON_A_PAGE)
    contents.examples = yield from examples(begun, most, marked, (f.rows for f in contents.found))
    return contents


def _find(contents: Contents) -> Steps[None]:
    scope, sides = contents.scope, [*contents.choice.sides]
    if contents.choice.findings:
        findings, contents.basis = contents.choice.findings
    else:
        subject = Subject(scope, [*scope.store.rows])
        inquiry = Inquiry([subject])
        findings = yield from inquiry.steps()
        contents.basis = basis_text(inquiry.sample, len(findings))
        for finding in findings:
            sides.append((yield from sides_of(finding, subject)))
    for finding, its_sides in zip(findings, chain(sides, repeat([])), strict=False):
        terms = parse(finding.filter)
        since = [] if finding.onset is None else [Term("step", ">=", str(finding.onset))]
        yield from filters.needs(terms).meet(scope)
        rows = [*filters.select(contents.begun, [*since, *terms], scope)]
        contents.found.append(Found(finding, terms, its_sides, rows))
        yield


def _curves(contents: Contents) -> Steps[list[Chart]]:
    """The filter's own, the usual ones, and those that show a trend."""
    scope, reader = contents.scope, contents.scope.contents.reader
    yield from reader.trainer.read_metrics()
    if contents.subject:
        contents.own_curve = contents.subject.finding.curve
    if not contents.own_curve and {term.name for term in contents.terms} - _AXES:
        contents.own_curve = contents.choice.where
    names = [contents.own_curve]
    names += contents.choice.curves or default_curves([reader])
    names += (each.finding.curve for each in contents.found)
    runs, axis, charts = [(RunCurves(reader, ""), scope)], Axis.of([scope.store]), []
    for name in dict.fromkeys(filter(None, names)):
        charts.append((yield from overlaid(runs, name, axis, ())))
    return [chart for chart in charts if chart.series]
