"""Findings of what differs between two slices of a run, or two runs."""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial

from vf_engine.read.analysis.fields import STATUSES, measure_names
from vf_engine.read.analysis.findings.catalogue import Catalogue
from vf_engine.read.analysis.findings.design import Design, Unit
from vf_engine.read.analysis.findings.features import (
    Family,
    Feature,
    categories,
    thresholds,
    values_in,
)
from vf_engine.read.analysis.findings.leads import Lead, Slice
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.findings.screening import Standout, standing_out
from vf_engine.read.analysis.numbers import share
from vf_engine.read.analysis.pairing import Pairing
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.task_content import Side
from vf_engine.read.analysis.terms import Term
from vf_engine.read.store.rows import Row

_MOST_MEASURES = 40
_TELLS_APART = 0.8
"""A feature that alone tells the slices apart, such as another prompt, would hide all others."""


def slice_leads(sample: Sample, catalogue: Catalogue, a: Slice, b: Slice) -> Steps[list[Lead]]:
    units = _units(sample, (yield from _task_keys(sample)), a, b)
    defining = {term.name.lower() for term in (*a.terms, *b.terms)}
    if defining & set(STATUSES):
        defining.add("status")
    outcomes = [
        *categories("status", values_in(sample, "status"), "Ending as {}"),
        *thresholds("reward", values_in(sample, "reward"), "A reward of {}"),
    ]
    measures = Family((yield from _measures(sample)), 0.002)
    leads = []
    # Apart, so that a difference in reward is never put down to a phrase, nor hides one.
    for families in (
        [*catalogue.of_rollouts, *catalogue.of_tasks, catalogue.prompts, measures],
        [Family(outcomes, 0.003)],
    ):
        design = Design(units)
        families = [
            Family([each for each in features if not _defines(each, defining)], allowance)
            for features, allowance in families
        ]
        size = len(sample.episodes)
        for found in (
            yield from standing_out(design, families, size, explains_at_most=_TELLS_APART)
        ):
            describe = partial(_describe, found, design, sample, a, b)
            subject = sample.subjects[0 if found.is_higher else -1]
            terms = [found.wording.term]
            leads.append(Lead("slices", terms, abs(found.z), describe, found.also, subject))
    return leads


def _defines(feature: Feature, names: set[str]) -> bool:
    """That slices differ in what they were chosen by is no news."""
    is_measure = feature.is_threshold or feature.field.startswith(("data.", "label.", "status"))
    return is_measure and feature.field.lower() in names


def _measures(sample: Sample) -> Steps[list[Feature]]:
    features = []
    measures = {name: None for each in sample.subjects for name in measure_names(each.scope)}
    for name in list(measures)[:_MOST_MEASURES]:
        words = "Having " + name.replace("{", "{{").replace("}", "}}") + " at {}"
        for feature in thresholds(name, values_in(sample, str(Term(name))), words):
            feature.preference = 0.85
            features.append(feature)
        yield
    return features


def _task_keys(sample: Sample) -> Steps[list[Hashable]]:
    """For each episode. Those of two runs are paired as `compare` pairs them."""
    paired: dict[Row, Row] = {}
    if len(sample.subjects) == 2:
        sides = [
            Side(each.scope.contents.reader, [e.row for e in sample.episodes if e.subject is each])
            for each in sample.subjects
        ]
        for side in sides:
            yield from side.steps()
        pairing = Pairing(*sides)
        yield from pairing.steps()
        for match in pairing.matches:
            rows = [*match.a.group.rows, *match.b.group.rows]
            paired |= dict.fromkeys(rows, rows[0])
    return [
        paired.get(e.row) or (e.subject, e.row.task, e.row.cohort and e.row.cohort.env)
        for e in sample.episodes
    ]


def _units(sample: Sample, keys: list[Hashable], a: Slice, b: Slice) -> list[Unit]:
    """A task that is in both slices is held against itself. Any other counts once, since its
    rollouts share their topic."""
    tasks: dict[Hashable, dict[bool, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, (episode, key) in enumerate(zip(sample.episodes, keys, strict=True)):
        if (episode.row in a.rows) != (episode.row in b.rows):
            tasks[key][episode.row in a.rows].append(place)
    units: list[Unit] = []
    alone: list[tuple[bool, list[int]]] = []
    for key, sides in tasks.items():
        if len(sides) == 2:
            units += [Unit([at], is_a, key) for is_a, places in sides.items() for at in places]
        else:
            alone += sides.items()
    if alone:
        # More rollouts would have more of everything, so each task gives about as many.
        taken = sorted(len(places) for _, places in alone)[len(alone) // 20]
        units += [Unit(places[:taken], is_a, None) for is_a, places in alone]
    return units


def _describe(
    found: Standout, design: Design, sample: Sample, a: Slice, b: Slice, rows: set[Row]
) -> str | None:
    if not found.holds(design, sample, rows):
        return None
    more, less = (a, b) if found.is_higher else (b, a)
    (some, total), (fewer, others) = ((len(s.rows & rows), len(s.rows)) for s in (more, less))
    if some / total <= fewer / others:
        return None
    return (
        f"{found.wording.words} is commoner in {more.name}: {share(some, total)} of {total:,}, "
        f"against {share(fewer, others)} of {others:,} in {less.name}."
    )
