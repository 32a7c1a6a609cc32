"""A model's answers about the episode, which stand above its transcript."""

from collections.abc import Iterator

from vf_engine.read.analysis.labels import Labels
from vf_engine.read.store.rows import Row
from vf_tui.render.blocks import Block, Prose, Run
from vf_tui.render.labels import label_line
from vf_tui.render.lines import Line
from vf_tui.render.turn_lines import start_of


def label_blocks(labels: Labels, row: Row) -> Iterator[Block]:
    for answers, label in labels.of(row):
        runs = [Run(answers.question.text, "dim"), *([Run(label.reason)] if label.reason else [])]
        yield Block(
            ("label", label.name), label_line(answers, label), Prose(*runs), "accent", about=label
        )
        for place, quote in enumerate(label.quotes):
            head: Line = [(f"“{start_of(quote.text)}”", "")]
            if quote.message is None:
                head.insert(0, ("✗ not in the transcript: ", "bad"))
            opens = None if quote.message is None else quote
            yield Block(("quote", label.name, place), head, gap=False, about=label, opens=opens)
