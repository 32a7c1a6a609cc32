"""What a user chose to export."""

from collections.abc import Sequence
from dataclasses import dataclass

from vf_engine.read.analysis.columns import Column
from vf_engine.read.analysis.findings.leads import Finding
from vf_engine.read.outline.turn_range import ALL_TURNS, TurnRange
from vf_engine.read.store.rows import Row
from vf_tui.render.findings import Side

MOST_ON_A_PAGE = 200
"""Transcripts, unless the user asks for another number."""


@dataclass(frozen=True)
class ExportChoice:
    rows: Sequence[Row]
    where: str = ""
    """The filter that chose them."""
    is_named: bool = False
    """They were picked one by one, so a page leaves out the run's analysis."""
    most: int | None = None
    turns: TurnRange = ALL_TURNS
    columns: Sequence[Column] = ()
    """For a table. Their needs must have been met."""
    curves: Sequence[str] = ()
    """For a page, in place of the usual ones."""
    findings: tuple[Sequence[Finding], str] | None = None
    """For a page, those that are on screen, with what they rest on."""
    sides: Sequence[list[Side]] = ()
    """Of each of those."""
