"""Every feature of a sample, in families."""

from itertools import chain
from typing import NamedTuple

from vf_engine.read.analysis.findings.features import Family, behaviour, task_fields
from vf_engine.read.analysis.findings.phrases import phrases
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.results import Steps


class Catalogue(NamedTuple):
    """The allowances add up to under 5%."""

    of_rollouts: list[Family]
    of_tasks: list[Family]
    prompts: Family
    """A prompt may be the task's, or the env's answer to what a rollout did."""


def catalogue_of(sample: Sample) -> Steps[Catalogue]:
    said = yield from phrases(sample, "said")
    thought = yield from phrases(sample, "thought")
    results = yield from phrases(sample, "result")
    prompts = yield from phrases(sample, "prompt")
    of_rollouts = [
        Family((yield from behaviour(sample)), 0.009),
        Family(said.fixed + thought.fixed, 0.012),
        Family(said.words, 0.008),
        Family(said.longer, 0.003),
        Family([*thought.words, *thought.longer, *chain(*results)], 0.005),
    ]
    of_tasks = [Family((yield from task_fields(sample)), 0.006)]
    return Catalogue(of_rollouts, of_tasks, Family([*chain(*prompts)], 0.001))
