"""An episode in full, as plain text or as Markdown."""

import re
from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import NamedTuple

from vf_engine.read.outline.episodes import Outline
from vf_engine.read.outline.turn_range import ALL_TURNS, TurnRange
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.episode_parts import Part, Passage, Remark, episode_parts, task_parts
from vf_tui.render.numbers import score

# An underscore within a word marks nothing, and names are easier to find without its escape.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~!#$@]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/|(?<=www)\.")
_LEVELS = {"attempt": 2, "trace": 3}


class _Paragraph(NamedTuple):
    label: str
    text: str | None = None
    """A message's. Without one, the label is a heading or a sentence of ours."""
    level: int = 0
    """A heading's, from 1."""
    depth: int = 0
    """How many sub-agents down it is."""


def episode_text(
    store: RunStore, row: Row, detail: EpisodeDetail, turns: TurnRange = ALL_TURNS
) -> str:
    """Messages are indented, so that nothing a model writes can pass for one of our lines."""
    pieces, parts = [], episode_parts(Outline(store, row, detail), turns)
    for label, text, level, depth in (_title(row), *_paragraphs(parts)):
        if text is None:
            piece = f"{'#' * level} {label}".lstrip().replace("\n", "\n  ")
        else:
            piece = f"[{' '.join(label.split())}]\n{indent(text, '  ')}".rstrip()
        pieces.append(indent(piece, "    " * depth) if depth else piece)
    return "\n\n".join(pieces) + "\n"


def episode_markdown(
    store: RunStore, row: Row, detail: EpisodeDetail, note: str = "", turns: TurnRange = ALL_TURNS
) -> str:
    """Messages are fenced, so that no link, image or HTML in them comes alive."""
    pieces, outline = [], Outline(store, row, detail)
    notes = [Passage("note", note)] if note else []
    parts = [*task_parts(outline), *notes, *episode_parts(outline, turns)]
    for label, text, level, depth in (_title(row), *_paragraphs(parts)):
        words = _MARKUP.sub(r"\\\g<0>", " ".join(label.split()))
        if text is None:
            piece = f"{'#' * level} {words}".lstrip()
        elif text:
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            piece = f"**{words}**\n\n{fence}text\n{text}\n{fence}"
        else:
            piece = f"**{words}**"
        pieces.append("> " * depth + piece.replace("\n", "\n" + "> " * depth))
    return "\n\n".join(pieces) + "\n"


def _title(row: Row) -> _Paragraph:
    return _Paragraph(f"{row.id}: {row.status}, reward {score(row.reward)}", level=1)


def _paragraphs(parts: Iterable[Part], depth: int = 0) -> Iterator[_Paragraph]:
    for part in parts:
        if isinstance(part, Remark):
            yield _Paragraph(part.text, depth=depth)
        elif isinstance(part, Passage):
            yield _Paragraph(part.label, part.text, depth=depth)
        else:
            inner = depth + 1 if part.kind == "subagent" else depth
            # A turn needs no title, since its reply's label names it.
            if part.kind != "turn":
                yield _Paragraph(part.title, level=_LEVELS.get(part.kind, 0), depth=inner)
            yield from _paragraphs(part.parts, inner)
