"""Panels: what a dashboard says, as plain data that any renderer can lay out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Choice(NamedTuple):
    """The episodes that an entry leads to."""

    filter: str
    sort: str | None = None
    descending: bool = True


@dataclass(frozen=True)
class Entry:
    """A row of a table, or a bar of a chart. One with no cells is a sentence."""

    name: str
    cells: Sequence[str] = ()
    bar: float | None = None
    """How much of a whole bar it fills, from 0 to 1."""
    choice: Choice | None = None
    ink: str = "live"
    """Of its bar, or of its words if it has no bar."""
    tick: str = ""
    """What stands under it in a chart, where its name would be too long."""


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    entries: Sequence[Entry]
    remark: str = ""
    figure: str = ""
    """The one number that sums it up."""
    heads: Sequence[str] = ()
    """The titles of its entries' cells."""
    scale: tuple[str, str] | None = None
    """In a chart, what an empty bar and a whole one stand for. Its bars are upright, and each
    stands for its first cell."""
    is_wide: bool = False
    """It makes good use of more than one column."""

    @property
    def rows(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.cells]

    @property
    def sentences(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.cells]


def sentence(text: str, ink: str = "dim", choice: Choice | None = None) -> Entry:
    return Entry(text, ink=ink, choice=choice)
