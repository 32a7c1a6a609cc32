"""A model's answers, in words. They are always called model-labelled."""

from vf_engine.read.analysis.content.paths import scalar_text
from vf_engine.read.analysis.labels import Answer, LabelSet
from vf_engine.read.analysis.numbers import mean
from vf_tui.render.numbers import compact, counted, score


def answer_text(answer: Answer) -> str:
    return "unknown" if answer is None else scalar_text(answer)


def counts_text(labels: LabelSet) -> str:
    counts = labels.counts
    if choices := labels.question.choices:
        parts = [f"{choice} {counts[choice]:,}" for choice in choices]
    else:
        numbers = [each for each in counts.elements() if isinstance(each, int | float)]
        parts = [f"mean {score(mean(numbers))} of {len(numbers):,}"]
    return " · ".join([*parts, f"unknown {counts[None]:,}"])


def agreement_text(labels: LabelSet) -> str:
    agreed, reviewed = labels.agreement
    return f"the model agrees with you on {agreed:,} of {reviewed:,}" if reviewed else ""


def estimate_text(host: str, key_var: str | None, episodes: int, calls: int, tokens: int) -> str:
    key = f"with the key in ${key_var}" if key_var else "with no key"
    size = f"about {compact(tokens)} tokens in {counted(calls, 'call')}"
    return f"{counted(episodes, 'transcript')} to {host}, {key}: {size}"
