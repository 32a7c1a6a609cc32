"""Findings, as sentences with their filters."""

import re
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, NamedTuple

from vf_engine.read.analysis import filters
from vf_engine.read.analysis.findings.leads import Finding, Subject
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.terms import parse
from vf_engine.read.store.rows import Row
from vf_tui.render.frames import meter
from vf_tui.render.lines import Line, plain
from vf_tui.render.numbers import counted, score
from vf_tui.render.tracks import Track

if TYPE_CHECKING:
    from vf_engine.read.analysis.findings.sample import Sample

_FEW = 40
_ROWS_A_STEP = 5000
_WITH, _WITHOUT = "with it", "without it"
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


def sides_of(finding: Finding, subject: Subject) -> Steps[list[Side]]:
    """Empty for a finding that doesn't set rewards against each other."""
    if finding.kind == "trend":
        since = f"from step {finding.onset}"
        return [Side(_WITH, finding.reward, since), Side(_WITHOUT, finding.other_reward, since)]
    if finding.kind != "reward":
        return []
    is_found, found = filters.test_of(parse(finding.filter), subject.scope), set[Row]()
    for start in range(0, len(subject.rows), _ROWS_A_STEP):
        found.update(filter(is_found, subject.rows[start : start + _ROWS_A_STEP]))
        yield
    return reward_sides(subject.rows, found)


def reward_sides(rows: Iterable[Row], found: Container[Row]) -> list[Side]:
    scores: dict[str, list[float]] = {_WITH: [], _WITHOUT: []}
    for row in rows:
        if row.score is not None:
            scores[_WITH if row in found else _WITHOUT].append(row.score)
    return [Side(name, mean(some), f"of {len(some):,} scored") for name, some in scores.items()]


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
