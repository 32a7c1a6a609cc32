"""Findings, as sentences with their filters."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from vf_engine.read.analysis.findings.leads import Finding
from vf_tui.render.frames import meter
from vf_tui.render.lines import Line, plain
from vf_tui.render.numbers import counted, score
from vf_tui.render.tracks import Track

if TYPE_CHECKING:
    from vf_engine.read.analysis.findings.sample import Sample

_FEW = 40
_WIDEST_BAR = 60
_HEADLINE = re.compile(r'(?:[^":`]|"[^"]*"|`[^`]*`)*')
"""Up to the first colon that isn't quoted."""


class Side(NamedTuple):
    """The episodes that a finding is about, or the others."""

    name: str
    reward: float | None
    basis: str


def finding_line(finding: Finding) -> Line:
    headline = _HEADLINE.match(finding.text)
    end = headline.end() if headline else 0
    return [(finding.text[:end], "strong"), (finding.text[end:], "")]


def side_lines(sides: Iterable[Side], width: int) -> list[Line]:
    """Their mean rewards, as bars on one scale."""
    known = [(side, side.reward) for side in sides if side.reward is not None]
    track, cells = Track(reward for _, reward in known), max(4, min(_WIDEST_BAR, width - 44))
    return [
        [
            (f"{side.name:<11}", "dim"),
            *meter(track.share(reward), cells, "dim" if place else "live"),
            (f" {score(reward):>5}", ""),
            (f" reward, {side.basis}", "dim"),
        ]
        for place, (side, reward) in enumerate(known if known[1:] else ())
    ]


def findings_text(findings: Iterable[Finding]) -> str:
    return "\n".join(f"{each.text}\n    {plain(filter_line(each))}" for each in findings)


def filter_line(finding: Finding, *, names_run: bool = False) -> Line:
    where = f" of {finding.run}" if names_run else ""
    line: Line = [
        (finding.filter, "accent"),
        (f" · {counted(finding.episodes, 'episode')}{where}", "dim"),
    ]
    if finding.first:
        line.append((f" · first {finding.first}", "dim"))
    if finding.also:
        line.append((f" · much the same: {'  '.join(finding.also)}", "dim"))
    return line


def basis_text(sample: "Sample", findings: int) -> str:
    """What was looked at, and what finding nothing means."""
    read = len(sample.episodes)
    if not read:
        return "No episode here has finished."
    where = counted(read, "episode")
    if not sample.is_whole:
        where = f"a sample of {read:,} of {sample.finished:,} episodes"
    if findings:
        counts = "" if sample.is_whole else ", and counted in all"
        return f"Found in {where}{counts}. What goes with an outcome need not cause it."
    why = " With so few, only a very strong pattern could." if read < _FEW else ""
    if len(sample.subjects) == 1 and sample.has_only_flat_tasks:
        why = " Each task's rollouts all got the same reward."
    return f"Nothing stands out from chance in {where}.{why}"
