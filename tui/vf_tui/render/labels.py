"""A model's answers, in words. They are always called model-labelled."""

from vf_engine.read.analysis.content.paths import scalar_text
from vf_engine.read.analysis.labels import Answer, Label, LabelSet
from vf_engine.read.analysis.numbers import mean
from vf_tui.render.lines import Line, joined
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


def label_line(answers: LabelSet, label: Label) -> Line:
    answer, source = answers.answer(label.episode), f"model-labelled by {label.model}"
    review: Line = []
    if label.episode in answers.reviews and answer == label.answer:
        review = [("✓ you confirmed it", "ok")]
    elif label.episode in answers.reviews:
        review = [("✎ your answer", "warn")]
        source = f"{label.model} said {answer_text(label.answer)}"
    parts = f"read in {label.parts} parts" if label.parts > 1 else ""
    remarks: list[Line] = [
        [(text, "dim")] for text in (source, parts, agreement_text(answers)) if text
    ]
    return joined([[(f"{label.name}: {answer_text(answer)}", "strong")], review, *remarks])
