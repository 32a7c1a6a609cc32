"""Findings of what goes with high or low reward."""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from math import fsum

from vf_engine.read.analysis.findings.catalogue import Catalogue
from vf_engine.read.analysis.findings.design import Design, Unit
from vf_engine.read.analysis.findings.leads import Lead, figure
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.findings.screening import Standout, standing_out
from vf_engine.read.analysis.groups import Group, groups_of
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.results import Steps
from vf_engine.read.store.rows import Row


def reward_leads(sample: Sample, catalogue: Catalogue) -> Steps[list[Lead]]:
    """A rollout is held against the others of its task, so that hard tasks don't pass for bad
    habits. What a task has is held against other tasks."""
    (subject,) = sample.subjects
    place = {each.row: at for at, each in enumerate(sample.episodes) if each.row.score is not None}
    rollouts = [*catalogue.of_rollouts, catalogue.prompts]
    tasks = groups_of(place, across_steps=True)
    if len(tasks) == len(place):
        trials = [(_by_rollout(place), [*rollouts, *catalogue.of_tasks], False)]
    else:
        trials = [
            (_by_rollout(place), rollouts, True),
            (_by_task(tasks, place), [*catalogue.of_tasks, catalogue.prompts], False),
        ]
    yield
    groups = groups_of([row for row in subject.rows if row.score is not None])
    leads = []
    for design, families, is_within in trials:
        for found in (yield from standing_out(design, families, len(sample.episodes))):
            if is_within or len(trials) == 1 or _is_of_whole_tasks(found, tasks, place):
                describe = partial(_describe, found, design, sample, groups, is_within)
                leads.append(
                    Lead("reward", [found.wording.term], abs(found.z), describe, found.also)
                )
    return leads


def _by_rollout(place: dict[Row, int]) -> Design:
    units = []
    for number, group in enumerate(groups_of(place)):
        stratum: Hashable = number if len(group.rows) > 1 else group.rows[0].cohort
        pairs = zip(group.rows, group.rewards, strict=True)
        units += [Unit([place[row]], reward, stratum) for row, reward in pairs]
    return Design(units)


def _by_task(tasks: list[Group], place: dict[Row, int]) -> Design:
    return Design(
        [
            Unit(
                [place[row] for row in task.rows],
                fsum(task.rewards) / len(task.rewards),
                (cohort := task.rows[0].cohort) and (cohort.env, cohort.kind),
            )
            for task in tasks
        ]
    )


def _is_of_whole_tasks(found: Standout, tasks: list[Group], place: dict[Row, int]) -> bool:
    """False of a prompt that only answers what some rollouts did."""
    having = set(found.feature.episodes)
    shares = [sum([place[row] in having for row in t.rows]) / len(t.rows) for t in tasks]
    return (mean([each for each in shares if each]) or 0) > 0.9


def _describe(
    found: Standout,
    design: Design,
    sample: Sample,
    groups: list[Group],
    is_within: bool,
    rows: set[Row],
) -> str | None:
    if not found.holds(design, sample, rows):
        return None
    overall: dict[bool, list[float]] = defaultdict(list)
    gap = weights = 0.0
    for group in groups:
        having = [r for row, r in zip(group.rows, group.rewards, strict=False) if row in rows]
        others = [r for row, r in zip(group.rows, group.rewards, strict=False) if row not in rows]
        overall[True] += having
        overall[False] += others
        if having and others:
            weight = len(having) * len(others) / len(group.rewards)
            gap += weight * (sum(having) / len(having) - sum(others) / len(others))
            weights += weight
    own, rest = mean(overall[True]), mean(overall[False])
    if own is None or rest is None:
        return None
    direction = "higher" if found.is_higher else "lower"
    text = (
        f"{found.wording.words} goes with {direction} reward: {figure(own)} against {figure(rest)}"
    )
    if is_within and weights:
        gap /= weights
        text += f", and {figure(abs(gap))} {direction} than other rollouts of the same task"
    else:
        gap = own - rest
    # The test is of ranks, which a few huge rewards can set against the means.
    return f"{text}." if (gap > 0) == found.is_higher else None
