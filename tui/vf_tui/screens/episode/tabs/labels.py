"""A model's answers about the episode, which stand above its transcript."""

from collections.abc import Iterator

from vf_engine.read.analysis.labels import Label, Labels, LabelSet
from vf_engine.read.store.rows import Row
from vf_tui.render.blocks import Block, Prose, Run
from vf_tui.render.labels import agreement_text, answer_text
from vf_tui.render.lines import Line, joined
from vf_tui.render.turn_lines import start_of


def label_blocks(labels: Labels, row: Row) -> Iterator[Block]:
    for answers, label in labels.of(row):
        runs = [Run(answers.question.text, "dim"), *([Run(label.reason)] if label.reason else [])]
        yield Block(
            ("label", label.name), _head(answers, label), Prose(*runs), "accent", about=label
        )
        for place, quote in enumerate(label.quotes):
            head: Line = [(f"“{start_of(quote.text)}”", "")]
            if quote.message is None:
                head.insert(0, ("✗ not in the transcript: ", "bad"))
            opens = None if quote.message is None else quote
            yield Block(("quote", label.name, place), head, gap=False, about=label, opens=opens)


def _head(answers: LabelSet, label: Label) -> Line:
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
