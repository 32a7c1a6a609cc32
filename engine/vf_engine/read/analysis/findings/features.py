"""Things that some episodes have and others lack, each with the filter that finds them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import floor, log10
from typing import NamedTuple

from vf_engine.errors import InputError
from vf_engine.read.analysis.columns import Column, Values
from vf_engine.read.analysis.content.paths import Scalar, paths_in, scalar_text, values_at
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.terms import Term
from vf_engine.read.store.task_data import own_fields


class Wording(NamedTuple):
    term: Term
    words: str
    """What such episodes do or have, as in `Calling search`."""
    opposite: str | None = None
    """The same for all the others, where that can be said."""


@dataclass(eq=False, slots=True)
class Feature:
    episodes: Sequence[int]
    """Their places in the sample, in order."""
    field: str
    wording: Callable[[], Wording]
    """Worked out only for the few that stand out."""
    preference: float = 1.0
    """Of features that name the same episodes, the plainest is shown."""
    is_threshold: bool = False


class Family(NamedTuple):
    """Features that share an allowance of false findings. A few tools are so not drowned by
    thousands of phrases."""

    features: Sequence[Feature]
    allowance: float


_VALUES = {
    "called": ("Calling {}", "Not calling {}"),
    "toolerror": ("A tool raising {}", None),
    "stop": ("Stopping on {}", "Stopping otherwise than on {}"),
    "error": ("Meeting the error {}", None),
}
_FLAGS = {
    "looped": ("Repeating itself", "Not repeating itself"),
    "truncated": ("Being cut off by a limit", "Not being cut off"),
    "toolerror": ("A tool error", "Having no tool error"),
    "called": ("Calling a tool", "Calling no tool"),
    "retried": ("Being retried", "Not being retried"),
    "compacted": ("Being compacted", "Not being compacted"),
}
_AMOUNTS = {
    "turns": "Taking {} turns",
    "toolcalls": "Making {} tool calls",
    "reply_chars": "Replying in {} characters",
    "thought_chars": "Reasoning for {} characters",
}
_CUTS = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
_NOT_TASK_FIELDS = ("idx", "prompt", "system_prompt")
_LONGEST_VALUE = 60
_MOST_PATHS = 60
_ACTION, _AMOUNT = 1.1, 0.9


def values_in(sample: Sample, name: str) -> list[Values]:
    """For each episode. One whose run has no such field has none."""
    readers = {}
    for subject in sample.subjects:
        with suppress(InputError):
            readers[subject] = Column.named(name).reader(subject.scope)
    return [
        readers[each.subject](each.row) if each.subject in readers else ()
        for each in sample.episodes
    ]


def behaviour(sample: Sample) -> Steps[list[Feature]]:
    """Tools, stops, errors, loops, lengths and labels."""
    features: list[Feature] = []
    for name, (words, opposite) in _VALUES.items():
        features += categories(name, values_in(sample, name), words, opposite)
        yield
    for name, (words, opposite) in _FLAGS.items():
        having = [place for place, values in enumerate(values_in(sample, name)) if any(values)]
        wording = _fixed(Wording(Term(name), words, opposite))
        features.append(Feature(having, name, wording, _ACTION - 0.01))
        yield
    for name, words in _AMOUNTS.items():
        features += thresholds(name, values_in(sample, name), words)
        yield
    for label in {name for each in sample.subjects for name in each.scope.labels.sets}:
        name = f"label.{label}"
        features += _by_type(name, values_in(sample, name), f"The model-labelled {label}")
        yield
    return features


def task_fields(sample: Sample) -> Steps[list[Feature]]:
    tasks = [own_fields(each.task) for each in sample.episodes]
    paths = dict.fromkeys(
        path for task in tasks[:: len(tasks) // 50 + 1] for path in paths_in(task)
    )
    features: list[Feature] = []
    for path in [path for path in paths if path not in _NOT_TASK_FIELDS][:_MOST_PATHS]:
        values = [values_at(task, path) for task in tasks]
        name = path.removeprefix("info.")
        if name.rpartition(".")[2].rpartition("_")[2] not in ("id", "idx", "index"):
            features += _by_type(f"data.{path}", values, f"A task's {name}")
        yield
    return features


def _by_type(name: str, values: list[Values], whose: str) -> Iterable[Feature]:
    words = whose.replace("{", "{{").replace("}", "}}") + " being {}"
    is_numeric = all(type(value) in (int, float) for some in values for value in some)
    return thresholds(name, values, words) if is_numeric else categories(name, values, words)


def _fixed(wording: Wording) -> Callable[[], Wording]:
    return lambda: wording


def categories(
    name: str, values: list[Values], words: str, opposite: str | None = None
) -> Iterator[Feature]:
    having: dict[Scalar, list[int]] = defaultdict(list)
    for place, some in enumerate(values):
        for value in set(some):
            having[value].append(place)
    for value, places in having.items():
        if len(places) > 1 and 0 < len(text := scalar_text(value)) <= _LONGEST_VALUE:
            term = Term(name, "=" if "," in text or text.startswith("/") else ":", text)
            wording = Wording(term, words.format(text), opposite and opposite.format(text))
            yield Feature(places, name, _fixed(wording), _ACTION)


def thresholds(name: str, values: list[Values], words: str) -> Iterator[Feature]:
    """Those above, or below, each of a few round numbers: whichever are fewer."""
    known = [(place, float(some[0])) for place, some in enumerate(values) if some]
    ordered = sorted(value for _, value in known)
    if len(distinct := set(ordered)) > len(_CUTS) + 1:
        distinct = {_round(ordered[int(cut * len(ordered))]) for cut in _CUTS}
    for limit in sorted(distinct):
        above = [place for place, value in known if value >= limit]
        below = [place for place, value in known if value < limit]
        if above and below:
            text = scalar_text(limit)
            shown = f"{limit:,.6g}"
            wording = Wording(Term(name, ">=", text), words.format(f"{shown} or more"))
            if len(below) < len(above):
                wording = Wording(Term(name, "<", text), words.format(f"under {shown}"))
            fewer = min(above, below, key=len)
            yield Feature(fewer, name, _fixed(wording), _AMOUNT, is_threshold=True)


def _round(value: float) -> float:
    return round(value, 1 - floor(log10(abs(value)))) if value else 0.0


def negated(wording: Wording) -> Wording:
    assert wording.opposite
    return Wording(replace(wording.term, negated=True), wording.opposite)
